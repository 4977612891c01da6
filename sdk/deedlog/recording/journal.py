"""One process's part of an outbox: a folder that is locked for as long as its owner lives.

    lock        the agents whose events must be signed, as a JSON list
    N.events    a segment, in lines. `B<call> <event>` says that a call began, and holds the event
                to send if it never ends; `E<call> <event>` is an event to send, which ends that
                call if there is a number.
    N.call      the `B` event of a call that outlasted its segment

Segments are sent oldest first and deleted only after their receipts, so a crash at any point
leaves at worst a duplicate, which the ledger answers as such.
"""

import os
import re
import secrets
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.format import strictjson

BEGUN, ENDED = b"B", b"E"
_LINE = re.compile(rb"([BE])(\d{0,20}) ")


@dataclass
class Segment:
    """One file of an outbox as it was read: its events, and the calls that cross its ends."""

    path: Path
    size: int = 0
    events: list[bytes] = field(default_factory=list)
    begun: dict[int, bytes] = field(default_factory=dict)  # calls that do not end in it
    ended: list[int] = field(default_factory=list)  # calls that began before it
    damaged: int = 0


class Journal:
    """The locked folder in which one process keeps its segments."""

    def __init__(self, path: Path) -> None:
        """Take the folder's lock. Raises `OSError` if a living process holds it."""
        try:
            import fcntl
        except ImportError:
            raise Misconfigured(
                "the Recorder does not work on Windows, since its outbox needs POSIX file locks; "
                "use WSL, send OpenTelemetry traces, or publish events with `Client.publish`"
            ) from None
        self.path = path
        self._lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._lock)
            raise

    @classmethod
    def create(cls, outbox: Path, signers: Collection[str]) -> Self:
        # Others pass over a hidden folder, so none of them can take this one before it is locked.
        name = f"{time.time_ns()}-{secrets.token_hex(4)}"
        outbox.mkdir(mode=0o700, parents=True, exist_ok=True)
        (outbox / f".{name}").mkdir(mode=0o700)
        journal = cls(outbox / f".{name}")
        try:
            os.write(journal._lock, strictjson.dumps(sorted(signers)))
            journal.path = journal.path.rename(outbox / name)
        except OSError:
            journal.release()
            raise
        return journal

    def signers(self) -> set[str]:
        try:
            return set(strictjson.loads((self.path / "lock").read_bytes()))
        except (OSError, InvalidInput, TypeError):
            return set()

    def open_segment(self, number: int) -> tuple[Path, int]:
        path = self.path / f"{number:012}.events"
        return path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def segments(self) -> list[Path]:
        return sorted(self.path.glob("*.events"))

    def calls(self) -> list[Path]:
        return sorted(self.path.glob("*.call"))

    def release(self) -> None:
        """Give up the folder, and remove it if nothing in it waits."""
        if not (self.segments() or self.calls()):
            shutil.rmtree(self.path, ignore_errors=True)
        self.disown()

    def disown(self) -> None:
        """Close this process's hold on the lock. After a fork, the parent's hold stays."""
        os.close(self._lock)


def read(path: Path, *, check: bool) -> Segment:
    """Read a segment's or a call's file.

    With `check`, a line that is not JSON counts as damaged.
    """
    content = path.read_bytes()
    segment = Segment(path, len(content))
    # What follows the last line feed is a write that never finished.
    for line in content.split(b"\n")[:-1]:
        found = _LINE.match(line)
        event = line[found.end() :] if found else b""
        if not found or (check and not _is_event(event)):
            segment.damaged += 1
        elif found[1] == BEGUN:
            segment.begun[int(found[2] or 0)] = event
        else:
            segment.events.append(event)
            if found[2] and segment.begun.pop(int(found[2]), None) is None:
                segment.ended.append(int(found[2]))
    return segment


def retire(segment: Segment) -> int:
    """Delete a segment whose events have their receipts. Returns the bytes that it frees."""
    freed = segment.size
    for call, event in segment.begun.items():
        freed -= _call(segment, call).write_bytes(b"%b %b\n" % (ENDED, event))
    for path in (_call(segment, call) for call in segment.ended):
        with suppress(FileNotFoundError):
            freed += path.stat().st_size
            path.unlink()
    segment.path.unlink(missing_ok=True)
    return freed


def _call(segment: Segment, number: int) -> Path:
    return segment.path.with_name(f"{number:012}.call")


def _is_event(line: bytes) -> bool:
    try:
        return isinstance(strictjson.loads(line), dict)
    except InvalidInput:
        return False
