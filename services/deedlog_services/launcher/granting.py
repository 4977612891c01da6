"""Changes who is let in, from the ledger's folder, whether or not the services are running."""

import contextlib
import getpass
import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from deedlog.bus.subjects import Subjects
from deedlog.connection import read_secret
from deedlog.errors import InvalidInput, Misconfigured, Refused, Unavailable
from deedlog.events import check_name
from deedlog.format import b64, strictjson, times
from deedlog.format.acts import ServiceKey
from deedlog.format.charter import Charter
from deedlog.format.statements import sign_event
from deedlog.format.subjects import normalise_subject
from deedlog.io.files import write_atomically
from deedlog.keys import SigningKey
from deedlog_ledger.access.grants import Grants, Role, TokenScope, new_token
from deedlog_ledger.folder import Folder
from deedlog_ledger.opening import storage_of
from deedlog_ledger.writing.genesis import SERVICE_TYPES
from deedlog_ledger.writing.writer import Writer
from deedlog_services.launcher import accounts
from deedlog_services.launcher.private_nats import wait_until_applied
from deedlog_services.runtime import periods
from deedlog_services.runtime.output import warn
from deedlog_services.runtime.settings import FOLLOWERS, Settings, nkey_file, token_file


def operator() -> str:
    """The name of the user who runs this process, to be recorded as the author of a change."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def expiry(text: str) -> str:
    """Turn a period such as `90d`, or a date or time, into a timestamp in the future."""
    try:
        if seconds := periods.seconds_in(text):
            stamp = times.stamp(datetime.now(UTC) + timedelta(seconds=seconds))
        else:
            stamp = times.bound(text)
    except (ValueError, OverflowError):
        stamp = ""
    if stamp <= times.stamp():
        raise Misconfigured(f"--expires takes a time to come, or {periods.FORM}, not {text!r}")
    return stamp


def scope_of(
    role: Role, token: str, episodes: list[str], subject: str | None, opens_all: bool = False
) -> TokenScope | None:
    """The scope that limits a new token, if any. A viewer's token opens every episode only if
    `opens_all` asks for that.
    """
    chosen = bool(episodes) + (subject is not None) + opens_all
    if role is not Role.VIEWER and chosen:
        raise Misconfigured("--episode, --subject and --all go only with --role viewer")
    if role is Role.VIEWER and chosen != 1:
        raise Misconfigured(
            "say what a viewer's token opens, with one of --subject (one customer's episodes), "
            "--episode (those named) and --all (every customer's)"
        )
    if opens_all or not chosen:
        return None
    if subject is None:
        return TokenScope.of("episodes", list(dict.fromkeys(map(_episode, episodes))), token)
    if not (subject := normalise_subject(subject)):
        raise Misconfigured("--subject is empty")
    return TokenScope.of("subject", [subject], token)


def _episode(name: str) -> str:
    try:
        return check_name(name)
    except InvalidInput as error:
        raise Misconfigured(f"--episode {error}") from None


@contextlib.contextmanager
def changing(settings: Settings, *, on_the_bus: bool = False) -> Iterator[Grants]:
    """Save what the block changes, and return once a private NATS server has taken it too."""
    folder, grants = settings.folder, Grants(settings.folder)
    with grants.changing():
        was_locked = grants.locked
        yield grants
        grants.save()
        accounts.write_accounts(folder, _subjects(settings), grants)
    if not was_locked:
        warn(f"The ledger in {settings.dir} is locked from now on.")
    if not wait_until_applied(folder, grants.revision) and on_the_bus:
        warn(
            f"A NATS server of your own must reload {accounts.accounts_file(folder)}; "
            "those of `deedlog up` and deploy/nats do so by themselves."
        )


def enrol(grants: Grants, settings: Settings, service: str, into: Path) -> bool:
    """Give a follower's own folder what it needs. False if that has been done before."""
    if service not in FOLLOWERS:
        raise InvalidInput(f"there is no follower {service!r}; there are {', '.join(FOLLOWERS)}")
    if into.resolve() == settings.dir.resolve():
        raise InvalidInput("a follower in the ledger's own folder needs no enrolling")
    own = Folder(into)
    # A revoked follower stays revoked. One whose grant was never saved is enrolled again.
    if token_file(own).exists() and grants.of_token(read_secret(token_file(own))):
        return False
    own.part("access")
    if service in SERVICE_TYPES and not own.key_file(service).exists():
        _register_key(settings, service, own)
    token, seed = new_token(), accounts.new_seed()
    write_atomically(nkey_file(own), f"{seed}\n".encode())
    write_atomically(token_file(own), f"{token}\n".encode())
    name = f"{service}-{os.urandom(3).hex()}"
    grants.add(Role.FOLLOWER, name, operator(), token=token, nkey=accounts.public_key(seed))
    return True


def _register_key(settings: Settings, service: str, own: Folder) -> None:
    folder, file = settings.folder, own.key_file(service)
    try:
        writer = Writer(folder, _subjects(settings).ledger)
    except Misconfigured as error:  # as when the ledger is running
        warn(f"The {service} has no key yet: {error}")
        warn(f"Give it one with `deedlog keys create {file} --service {service}`.")
        return
    with writer:
        key = SigningKey()
        act = ServiceKey(name=service, key=b64.encode(key.public), types=SERVICE_TYPES[service])
        signed = sign_event(act.event(operator()), folder.key("operator"), writer.charter.origin)
        [[receipt]] = writer.append([("operator", strictjson.dumps(signed))])
    if receipt.status == "rejected":
        raise Refused(f"the {service}'s key is not registered: {receipt.reason}")
    own.part("keys")
    key.save(file)


def _subjects(settings: Settings) -> Subjects:
    try:
        return Subjects(Charter.read(storage_of(settings.folder).reader()).name)
    except Unavailable:
        return settings.subjects
