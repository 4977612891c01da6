"""The commands `verify` and `audit` of the SDK alone. The full command line calls the same code.

Exit status: 0 verified; 1 the evidence failed a check; 2 wrong usage, or nothing to talk to.
"""

import argparse
import io
import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from deedlog import __version__
from deedlog.bundles import AgentKeys, verify_bundle
from deedlog.errors import (
    DeedlogError,
    InvalidInput,
    Misconfigured,
    NotFound,
    Refused,
    Unavailable,
    VerificationFailed,
)
from deedlog.format import b64
from deedlog.io.files import write_atomically
from deedlog.io.terminal import printable
from deedlog.io.text import decode_text
from deedlog.keys import KEY_BYTES
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey, saved_note
from deedlog.verify import flags
from deedlog.verify.audit import AuditReport, Expectations, Progress, audit
from deedlog.verify.manifests import verify_evidence
from deedlog.verify.packets import verify_packet
from deedlog.verify.wording import describe_audit, describe_bundle

Auditor = Callable[[Policy, Expectations, Progress], AuditReport]


def trust(key: str | None, policy_file: Path | None) -> Policy:
    """The policy that `--key` and `--policy` give. It always holds a log's key."""
    policy = Policy.load(policy_file) if policy_file else Policy()
    if key is not None:
        policy.logs.clear()
        try:
            policy.add_log(key_text(key))
        except InvalidInput as error:
            raise Misconfigured(f"--key: {error}") from None
    if not policy.logs:
        raise Misconfigured(
            "nothing was checked, since a key inside the evidence proves nothing; give the log's "
            "key, from a source that you trust, in --key or on a 'log' line of --policy"
        )
    return policy


def key_text(given: str) -> str:
    """The text of a verifier key, given either that text or the name of a file that holds it."""
    with suppress(InvalidInput):
        return str(VerifierKey.parse(given))
    if os.path.isfile(given):  # noqa: PTH113 - it says no to a name that is too long
        return decode_text(Path(given).read_bytes())
    if "+" not in given:
        raise InvalidInput(f"{given!r} is neither a file nor a key of the form name+id+base64")
    return given


def run_verify(file: Path, policy: Policy, agent_keys: Iterable[str], as_json: bool) -> None:
    pinned = _agent_keys(agent_keys)
    with _failure_as_json(as_json):
        if file.is_dir():
            evidence = verify_evidence(file, policy, pinned)
            return _print(_json(evidence.to_json()) if as_json else evidence.describe())
        bundle = verify_bundle(file.read_bytes(), policy, agent_keys=pinned)
        packet = verify_packet(bundle)
    for name in sorted(pinned.keys() - {entry.record.event.agent for entry in bundle.entries}):
        print(printable(f"deedlog: no record is in the name of {name!r}"), file=sys.stderr)
    found = bundle.to_json() | ({"packet": packet.to_json()} if packet else {})
    lines = describe_bundle(bundle, packet.describe() if packet else ())
    return _print(_json(found) if as_json else lines)


def run_audit(
    auditor: Auditor, policy: Policy, state: Path | None, bundles: Iterable[Path], as_json: bool
) -> None:
    with _failure_as_json(as_json):
        heads = [verify_bundle(path.read_bytes(), policy).head for path in bundles]
        expectations = Expectations(_remembered_checkpoint(state) if state else None, heads)
        with _progress() as progress:
            report = auditor(policy, expectations, progress)
    if state:
        write_atomically(state.resolve(), report.note.encode())
    _print(_json(report.to_json()) if as_json else describe_audit(report))


def over_http(url: str | None, token: str | None) -> Auditor:
    def auditor(policy: Policy, expectations: Expectations, progress: Progress) -> AuditReport:
        from deedlog.http.transport import Transport
        from deedlog.verify.served import ServedLog

        with Transport(url, token) as transport:
            try:
                return audit(ServedLog(transport), policy, expectations, progress)
            except (Refused, NotFound) as error:
                # Status 1 would tell whoever watches the audit that the log was tampered with.
                raise Misconfigured(f"{transport.url} was not audited: {error}") from None

    return auditor


def _agent_keys(given: Iterable[str]) -> AgentKeys:
    keys: dict[str, list[bytes]] = defaultdict(list)
    for argument in given:
        # A name may hold '=', and a key in base64 holds just one, at its end.
        name, _, key = argument.removesuffix("=").rpartition("=")
        try:
            if not name:
                raise InvalidInput("the name is missing")
            keys[name].append(b64.decode(f"{key}=", "the key", KEY_BYTES))
        except InvalidInput as error:
            raise Misconfigured(f"--agent-key takes NAME=BASE64, and {error}") from None
    return dict(keys)


def _remembered_checkpoint(state: Path) -> Checkpoint | None:
    if state.exists() and not state.is_file():
        raise Misconfigured(f"--state takes a regular file, and {state} is not one")
    state.parent.mkdir(parents=True, exist_ok=True)
    note = saved_note(state.read_bytes()) if state.exists() else ""
    try:
        return Checkpoint.unverified(note) if note else None
    except InvalidInput as error:
        raise Misconfigured(f"{state} is not the state of an audit: {error}") from None


@contextmanager
def _progress() -> Iterator[Progress]:
    """Shows progress: on a terminal in one rewritten line, elsewhere in a line now and then."""
    live, shown = sys.stderr.isatty(), time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= (0.1 if live else 5):
            shown = time.monotonic()
            line = f"checked {done:,} of {total:,} records"
            print(line, end="\r" if live else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def _failure_as_json(as_json: bool) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, VerificationFailed) as error:
        if as_json:
            _print(_json({"verified": False, "error": str(error)}))
        raise VerificationFailed(f"FAILED: {error}") from None


def _json(value: Any) -> list[str]:
    return [json.dumps(value, indent=2)]  # in ASCII, so whatever the terminal's encoding


def _print(lines: Iterable[str]) -> None:
    print(printable("\n".join(lines)), flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deedlog",
        description="Check Deedlog's evidence.",
        epilog="This is the light SDK. Every other command is in the full package, deedlog.",
    )
    parser.add_argument("--version", action="version", version=f"deedlog {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    verify = commands.add_parser("verify", help="Check a bundle, packet or folder of evidence.")
    verify.add_argument("file", type=Path, help=flags.EVIDENCE)
    verify.add_argument(
        "--agent-key", action="append", default=[], metavar="NAME=BASE64", help=flags.AGENT_KEY
    )
    audit_parser = commands.add_parser("audit", help="Check a whole log, over HTTP.")
    audit_parser.add_argument(
        "--url", help="The gateway; by default DEEDLOG_URL, or 127.0.0.1:4318."
    )
    audit_parser.add_argument("--token", help="For a locked ledger; by default DEEDLOG_TOKEN.")
    audit_parser.add_argument("--state", type=Path, metavar="FILE", help=flags.STATE)
    audit_parser.add_argument(
        "--bundle", type=Path, action="append", default=[], metavar="FILE", help=flags.BUNDLE
    )
    for command in (verify, audit_parser):
        command.add_argument("--key", metavar="VKEY", help=flags.KEY)
        command.add_argument("--policy", type=Path, metavar="FILE", help=flags.POLICY)
        command.add_argument("--json", action="store_true", help="Print JSON.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    given = _parser().parse_args(argv)
    try:
        policy = trust(given.key, given.policy)
        if given.command == "verify":
            run_verify(given.file, policy, given.agent_key, given.json)
        else:
            auditor = over_http(given.url, given.token)
            run_audit(auditor, policy, given.state, given.bundle, given.json)
    except (DeedlogError, OSError) as error:
        print(printable(f"deedlog: {error}"), file=sys.stderr)
        return 2 if isinstance(error, Unavailable | Misconfigured | OSError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
