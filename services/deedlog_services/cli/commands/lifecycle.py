"""Retention, legal holds and retirement."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from deedlog.answers.administration import LegalHold
from deedlog.errors import Misconfigured
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import OPERATE, Dir, Since, Until
from deedlog_services.cli.prompts import Yes, confirm, failing_for_leftovers
from deedlog_services.runtime import periods
from deedlog_services.runtime.output import print_rows, say, warn

app = typer.Typer()
hold = typer.Typer(no_args_is_help=True, help="Add, list and release legal holds.")
app.add_typer(hold, name="hold", rich_help_panel=OPERATE)

Reason = Annotated[str, typer.Option(help="Why. It is recorded.")]
AnyReason = Annotated[str | None, typer.Option(help="Why. It is recorded.")]
Fate = Literal["keep", "erase"]


@app.command(rich_help_panel=OPERATE)
@asking
def retention(
    cli: GatewayOptions,
    period: Annotated[
        str | None,
        typer.Argument(help="Such as 180d, 6mo or 7y; or off. Without it, show the period."),
    ] = None,
    reason: AnyReason = None,
    yes: Yes = False,
) -> None:
    """Show or set the period after which content is erased."""
    if period is None:
        found = cli.ledger.retention()
    else:
        seconds = parse_period(period)
        if not yes and (old := cli.ledger.set_retention(seconds, dry_run=True)["expired"]):
            confirm(f"{old:,} records are older than that. Erase their content now?", yes=False)
        found = cli.ledger.set_retention(seconds, reason=reason)
    cli.answer(found)
    if not (seconds := found["seconds"]):
        return say("Content is kept until it is erased.")
    say(f"Content is erased {periods.in_words(seconds)} after it was recorded.")


def parse_period(text: str) -> int | None:
    """The seconds in a retention period, or None if retention is to be off."""
    if text.strip().lower() in ("off", "none", "forever"):
        return None
    if not (seconds := periods.seconds_in(text)):
        raise Misconfigured(f"{text!r} is not a period; give {periods.FORM}, or off")
    return seconds


@hold.command()
@asking
def add(
    cli: GatewayOptions,
    reason: Reason,
    episode: Annotated[str | None, typer.Option(help="Hold this episode.")] = None,
    subject: Annotated[str | None, typer.Option(help="Hold this data subject's content.")] = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Stop any erasure of an episode, a subject or a period."""
    if [bool(episode), bool(subject), bool(since or until)].count(True) != 1:
        raise Misconfigured("give exactly one of --episode, --subject and a period (--from, --to)")
    asked = {"episode": episode, "subject": subject, "since": since, "until": until}
    done = cli.ledger.add_hold(**asked, reason=reason)
    if done["known"] is False:
        warn(f"deedlog: there is no episode {episode!r} yet; the hold covers it if it comes")
    say(f"{cli.answer(done)['id']} holds {_covered(done)}.")


@hold.command("list")
@asking
def list_holds(
    cli: GatewayOptions,
    released: Annotated[bool, typer.Option("--all", help="Also those released.")] = False,
) -> None:
    """List the holds in force."""
    if not (holds := cli.answer(cli.ledger.holds(released=released))["holds"]):
        return say("No holds.")
    rows = ({**legal_hold, "covers": _covered(legal_hold)} for legal_hold in holds)
    columns = "id covers at by released reason"
    print_rows(rows, columns, id="hold", at="placed", released="released by record")


@hold.command()
@asking
def release(
    cli: GatewayOptions,
    id: Annotated[str, typer.Argument(help="The hold, as `hold list` names it.")],
    reason: AnyReason = None,
) -> None:
    """End a hold. Erasures and retention that it put off then take their course."""
    done = cli.ledger.release_hold(id, reason=reason)
    say(f"Record {cli.answer(done)['index']} releases {id}.")


@app.command(rich_help_panel=OPERATE)
@asking
def retire(
    cli: GatewayOptions,
    reason: Reason,
    archive: Annotated[Path, typer.Option(help="A new or empty folder for the archive.")],
    successor: Annotated[
        str | None, typer.Option(help="The name of what takes over. It is permanent.")
    ] = None,
    data: Annotated[Fate, typer.Option(help="What becomes of the content.")] = "keep",
    dir: Dir = None,
    yes: Yes = False,
) -> None:
    """Close the running ledger for good, and write an archive that `audit` verifies."""
    from deedlog_ledger.custody.backup import check_destination, copy_ledger, look_at
    from deedlog_ledger.folder import Folder
    from deedlog_ledger.opening import storage_of
    from deedlog_ledger.sqlite.audit import audit_folder
    from deedlog_services.runtime.settings import Settings

    ledger, folder = cli.patient, Settings.load(dir=dir).folder
    key = ledger.key()
    if not storage_of(folder).exists() or str(look_at(folder).key) != key:
        raise Misconfigured(
            f"{folder.root} is not the data folder of the ledger at {ledger.url}; "
            "the archive is made from that, so name it with --dir"
        )
    check_destination(folder, archive)
    fate = ", and erase all content that no hold covers" if data == "erase" else ""
    confirm(f"Close {key.partition('+')[0]} to new events for good{fate}?", yes=yes)
    done = ledger.retire(reason=reason, successor=successor, data=data)
    copy_ledger(folder, archive, secrets=False)
    size = audit_folder(Folder(archive), key).size
    with failing_for_leftovers(done["pending"]):
        cli.answer(done | {"archive": str(archive), "size": size, "key": key})
        totals = (f"{name} {done['totals'][name]:,}" for name in ("episodes", "steps", "agents"))
        say(f"Record {done['index']} retires the ledger. Lifetime totals: {', '.join(totals)}.")
        if data == "erase":
            say(f"Erased the content of {done['erased']:,} records; holds keep {done['held']:,}.")
        say(f"The archive holds {size:,} records, and passes its audit. Anyone can repeat that:")
        say(f"  {shlex.join(['deedlog', 'audit', '--dir', str(archive), '--key', key])}")


def _covered(hold: LegalHold) -> str:
    if hold["kind"] == "episode":
        return f"the episode {hold['episode']}"
    if hold["kind"] == "subject":
        return f"the subject {', '.join(map(str, hold.get('subjects', ['(erased)'])))}"
    since, until = hold.get("since", "the start"), hold.get("until", "any time")
    return f"what is recorded from {since} to {until}"
