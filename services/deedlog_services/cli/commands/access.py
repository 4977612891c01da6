"""Letting people, publishers and followers in. These work on the ledger's folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from deedlog.errors import Misconfigured
from deedlog_services.cli.options import OPERATE, AsJson, Dir, Store
from deedlog_services.runtime.output import print_json, print_rows, say, warn

if TYPE_CHECKING:
    from deedlog_ledger.access.grants import Grant
    from deedlog_services.runtime.settings import Settings

app = typer.Typer()
tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke tokens for HTTP.")
credentials = typer.Typer(no_args_is_help=True, help="Issue publishers' credentials for NATS.")
app.add_typer(tokens, name="token", rich_help_panel=OPERATE)
app.add_typer(credentials, name="credentials", rich_help_panel=OPERATE)

Ledger = Annotated[str | None, typer.Option(help="The ledger's name, if it is not made yet.")]
RoleName = Literal["publisher", "developer", "auditor", "reviewer", "viewer", "admin"]


@tokens.command("create")
def create_token(
    role: Annotated[RoleName, typer.Option(help="What it may do.")],
    name: Annotated[
        str | None,
        typer.Option(help="Its holder: the source of its events, and a reviewer's `agent`."),
    ] = None,
    expires: Annotated[
        str | None, typer.Option(help="A period such as 12h or 90d, or a date; by default never.")
    ] = None,
    episode: Annotated[
        list[str] | None, typer.Option(help="For a viewer: open only this episode. Repeatable.")
    ] = None,
    subject: Annotated[
        str | None,
        typer.Option(help="For a viewer: open only episodes that start with this subject."),
    ] = None,
    opens_all: Annotated[
        bool, typer.Option("--all", help="For a viewer: open every episode, whoever it is about.")
    ] = False,
    dir: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token, which is not kept. The first one locks the ledger."""
    from deedlog_ledger.access.grants import Role, new_token
    from deedlog_services.gateway.settings import GatewaySettings
    from deedlog_services.launcher import granting

    settings, token = GatewaySettings.load(dir=dir), new_token()
    until = granting.expiry(expires) if expires else None
    scope = granting.scope_of(Role(role), token, episode or [], subject, opens_all)
    with granting.changing(settings) as grants:
        by = granting.operator()
        grant = grants.add(Role(role), name, by, token=token, expires=until, scope=scope)
    link = f"{(settings.public_url or settings.url).rstrip('/')}/shared/{token}" if scope else None
    if as_json:
        print_json(_row(grant) | {"token": token, "link": link})
    else:
        say(token)
    if link:
        warn(f"It opens only {_opens(grant)}, as does this link, with no login:\n{link}")
        if not settings.public_url:
            warn("If customers reach the gateway at another address, set DEEDLOG_PUBLIC_URL.")
    elif opens_all:
        warn("This token opens the user view of every episode, whoever it is about.")


@credentials.command("create")
def create_credentials(
    name: Annotated[str, typer.Argument(help="The publisher's source.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new file for its nkey seed.")],
    dir: Dir = None,
    ledger: Ledger = None,
    as_json: AsJson = False,
) -> None:
    """Give a publisher a NATS account of its own. This locks the ledger."""
    from deedlog.io.files import write_atomically
    from deedlog_ledger.access.grants import Role
    from deedlog_services.launcher import accounts, granting
    from deedlog_services.runtime.settings import Settings

    if output.exists():
        raise Misconfigured(f"{output} exists, and may hold a secret in use; name a new file")
    if not output.parent.is_dir():
        raise Misconfigured(f"there is no folder {output.parent}")
    seed = accounts.new_seed()
    nkey = accounts.public_key(seed)
    with granting.changing(Settings.load(dir=dir, ledger=ledger), on_the_bus=True) as grants:
        grant = grants.add(Role.PUBLISHER, name, granting.operator(), nkey=nkey)
        write_atomically(output, f"{seed}\n".encode())
    if as_json:
        print_json(_row(grant) | {"file": str(output)})
    else:
        say(f'Recorder("{name}") can publish with DEEDLOG_NATS_NKEY={output.resolve()}')


@tokens.command("list")
@credentials.command("list")
def list_grants(dir: Dir = None, as_json: AsJson = False) -> None:
    """List every token and credential, without their secrets."""
    from deedlog_ledger.access.grants import Grants

    grants = Grants(_existing(dir).folder).refresh()
    rows = [_row(grant) for grant in grants.all]
    if as_json:
        print_json({"locked": grants.locked, "grants": rows})
    elif rows:
        print_rows(rows, " ".join(rows[0]))
    else:
        say("No tokens or credentials.")


@tokens.command("revoke")
@credentials.command("revoke")
def revoke(
    which: Annotated[str, typer.Argument(help="An id from `list`, or a name for all that it has.")],
    dir: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Shut a token or credential out, at once. The ledger stays locked."""
    from deedlog_ledger.access.grants import Grants
    from deedlog_services.launcher import granting

    settings = _existing(dir)
    held = Grants(settings.folder).refresh().all
    on_the_bus = any(grant.nkey for grant in held if which in (grant.id, grant.name))
    with granting.changing(settings, on_the_bus=on_the_bus) as grants:
        rows = [_row(grant) for grant in grants.revoke(which, granting.operator())]
    if as_json:
        print_json({"revoked": rows})
    else:
        say(
            "\n".join(f"Revoked {row['id']} of {row['name']}." for row in rows)
            or "Already revoked."
        )


@app.command(rich_help_panel=OPERATE)
def init(
    enrol: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLLOWER=DIR", help="Put a follower's secrets in its own folder."),
    ] = None,
    dir: Dir = None,
    ledger: Ledger = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Make a locked ledger and its NATS accounts, without starting it. Safe to run again."""
    from deedlog_ledger.opening import storage_of
    from deedlog_ledger.writing.writer import Writer
    from deedlog_services.gateway.settings import GatewaySettings
    from deedlog_services.launcher import accounts, granting
    from deedlog_services.ledger.settings import LedgerSettings

    wanted = [argument.partition("=")[::2] for argument in enrol or ()]
    if not all(into for _, into in wanted):
        raise Misconfigured("--enrol takes FOLLOWER=DIR, such as explainer=./explainer-data")
    settings = LedgerSettings.load(dir=dir, ledger=ledger, store=store)
    if not storage_of(settings.folder).exists():
        Writer(settings.folder, settings.ledger, settings.thresholds).close()
    GatewaySettings.load(dir=dir).redactor()  # makes its key, before `keys` is copied to a standby
    with granting.changing(settings) as grants:
        enrolled = [
            {"follower": service, "dir": into}
            for service, into in wanted
            if granting.enrol(grants, settings, service, Path(into).expanduser())
        ]
    file = accounts.accounts_file(settings.folder)
    if as_json:
        return print_json({"accounts": str(file), "enrolled": enrolled})
    for enrolment in enrolled:
        say(f"The {enrolment['follower']}'s secrets are in {enrolment['dir']}")
    return say(f"The NATS accounts are in {file}")


def _existing(dir: Path | None) -> "Settings":
    """Load the settings of a data folder that must exist.

    A mistyped folder must not pass for a ledger that lets nobody in.
    """
    from deedlog_services.runtime.settings import Settings

    settings = Settings.load(dir=dir)
    if not settings.dir.is_dir():
        raise Misconfigured(f"there is no data folder {settings.dir}; name one with --dir")
    return settings


def _row(grant: "Grant") -> dict[str, Any]:
    return {
        "id": grant.id,
        "name": grant.name,
        "role": grant.role.value,
        "for": [way for way, has in (("http", grant.digest), ("nats", grant.nkey)) if has],
        "state": grant.state,
        "created": grant.created.at,
        "expires": grant.expires,
        "opens": _opens(grant),
    }


def _opens(grant: "Grant") -> str | None:
    if not (scope := grant.scope):
        return "every episode" if grant.role == "viewer" else None
    return "one subject's episodes" if scope.kind == "subject" else "named episodes"
