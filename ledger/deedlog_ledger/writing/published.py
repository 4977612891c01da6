"""What a ledger has told the world, kept apart from its database so that it outlives a restore.

`published/checkpoint` is the last checkpoint. It is written after the commit and before any
receipt, and is not fsynced, so a power cut can leave it older than the database but never newer.
`published/acts` lists the facts of every act, one JSON line each, and is fsynced.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.events import Count, Value
from deedlog.format import acts, b64, strictjson
from deedlog.format.charter import Charter
from deedlog.format.erasures import Ranges
from deedlog.io.files import sync, sync_folder
from deedlog.log import LEDGER_EPISODE, Selection, Tag
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.store import SignedLog

_DIGITS = 20  # of a checkpoint's size, at most


class PublishedAct(Value):
    """One line of `published/acts`: an operator's act, and its place in the log."""

    origin: str  # of the ledger that took the act
    index: Count
    type: str
    facts: dict[str, Any]

    @property
    def next_origin(self) -> str:
        """The ledger's origin after this act. Only a continuation changes it."""
        if self.type != acts.Continuation.type:
            return self.origin
        return VerifierKey.parse(self.facts["log_key"]).name


class PublishedFiles:
    """Reads and writes the `published` folder, and checks a log against what it holds."""

    def __init__(self, path: Path, *, is_shared: bool = False) -> None:
        self._is_shared = is_shared
        self.checkpoint_file = path / "checkpoint"
        self.acts_file = path / "acts"
        self._listed: int | None = None  # the index of the last act in the file

    def checkpoint(self) -> Checkpoint | None:
        note = _read(self.checkpoint_file).rstrip(b"\0")
        try:
            return Checkpoint.unverified(note.decode(errors="replace")) if note else None
        except InvalidInput as error:
            raise VerificationFailed(
                f"{self.checkpoint_file} is damaged ({error}); put the last checkpoint that the "
                "ledger published there"
            ) from None

    def shortfall(self, log: SignedLog, heard: Iterable[str] = ()) -> str | None:
        """Why signing this log would contradict what was published, if it would.

        `heard` are checkpoints that others know of. One that contradicts the log is kept.
        """
        last, own = self.checkpoint(), Checkpoint.unverified(log.checkpoint())
        reached = max(own.size, last.size if last else 0)
        for entry in self.entries():
            if entry.origin == own.origin and entry.index >= reached:
                return f"it is behind what it published: it lacks the act at record {entry.index:,}"
        if last and (fault := _contradiction(log, own, last)):
            return fault
        for note in heard:
            if (other := _parsed(note, own.origin)) and (fault := _contradiction(log, own, other)):
                self.note(note)
                return fault
        return None

    def keep_up(self, log: SignedLog) -> None:
        """On a standby, copy the log's checkpoint and acts here, unless it has a `shortfall`."""
        note = log.checkpoint()
        own = Checkpoint.unverified(note)
        if own != self.checkpoint() and not self.shortfall(log):
            self.note(note)
            self.list_acts(log, own.origin)

    def note(self, checkpoint: str) -> None:
        """Write a checkpoint to `published/checkpoint`."""
        # In place: one small write cannot be torn, and a rename would slow every commit.
        encoded = checkpoint.encode()
        if self._is_shared:  # of one length, so that a writer that wakes cuts no newer one short
            encoded += bytes(_DIGITS - len(encoded.split(b"\n", 2)[1]))
        descriptor = os.open(self.checkpoint_file, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            _write(descriptor, encoded)
            os.ftruncate(descriptor, len(encoded))
        finally:
            os.close(descriptor)

    def list_acts(self, log: SignedLog, origin: str) -> None:
        """Add the log's acts that the file lacks."""
        if self._listed is None:
            own = (act.index for act in self.entries() if act.next_origin == origin)
            self._listed = max(own, default=0)
            if not (whole := _read(self.acts_file)).endswith(b"\n") and whole:
                os.truncate(self.acts_file, whole.rfind(b"\n") + 1)
        descriptor = os.open(self.acts_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            known = None
            for record in log.scan(Selection(self._listed + 1, episode=LEDGER_EPISODE)):
                event = record.event
                entry = PublishedAct(
                    origin=record.statement["log"],
                    index=record.index,
                    type=event.type,
                    facts=event.facts or {},
                )
                if entry.origin != origin and known is None:
                    known = {(act.origin, act.index) for act in self.entries()}
                if (entry.origin, entry.index) not in (known or ()):
                    _write(descriptor, strictjson.dumps(entry.model_dump()) + b"\n")
                self._listed = record.index
            sync(descriptor)
        finally:
            os.close(descriptor)
        sync_folder(self.acts_file.parent)

    def entries(self) -> Iterator[PublishedAct]:
        # What follows the last line feed was cut off by a crash, and is written again.
        seen = set()  # two processes in one folder may each list an act
        for number, line in enumerate(_read(self.acts_file).split(b"\n")[:-1], 1):
            try:
                if line not in seen:
                    seen.add(line)
                    yield PublishedAct.model_validate_json(line)
            except ValidationError:
                raise VerificationFailed(f"line {number} of {self.acts_file} is damaged") from None

    def missing_from(self, own: Checkpoint) -> Iterator[tuple[PublishedAct, int]]:
        """The acts that a log lacks, each with how many records its history shares with it."""
        entries = list(self.entries())
        forks = [entry for entry in entries if entry.next_origin != entry.origin]
        shared = {own.origin: own.size}
        for _ in forks:
            for fork in forks:
                for near, far in ((fork.origin, fork.next_origin), (fork.next_origin, fork.origin)):
                    if near in shared and far not in shared:
                        shared[far] = min(shared[near], fork.index)
        for entry in entries:
            if entry.origin in shared and entry.index >= shared[entry.origin]:
                yield entry, shared[entry.origin]

    def erased_since(self, own: Checkpoint) -> tuple[Ranges, set[str]]:
        """The records and episodes of a log that were erased after it was copied."""
        ranges = []
        episodes: set[str] = set()
        for entry, shared in self.missing_from(own):
            if entry.type == acts.Erasure.type:
                act = acts.Erasure.model_validate(entry.facts)
                ranges += [
                    (first, min(last, shared - 1)) for first, last in act.indexes if first < shared
                ]
                episodes.update(act.episodes)
        return Ranges(ranges), episodes

    def safeguards(self, own: Checkpoint, charter: Charter) -> list[acts.Act]:
        """The acts that a restored log must record before it runs.

        They revoke again the agent keys whose revocation was lost, and turn retention off if a hold
        or a change of retention may have been lost.
        """
        lost = [entry for entry, _ in self.missing_from(own)]
        revoked = (entry.facts for entry in lost if entry.type == acts.Revocation.type)
        agents = {b64.encode(key) for key in charter.agents}
        by_key = {
            facts["key"]: acts.Revocation(**facts) for facts in revoked if facts["key"] in agents
        }
        # Retention would at once erase what a lost hold, or a longer period, was keeping.
        in_doubt = self.checkpoint() is None or any(
            entry.type in (acts.Hold.type, acts.Retention.type) for entry in lost
        )
        return [*by_key.values(), *([acts.Retention()] if charter.retention and in_doubt else [])]


def _parsed(note: str, origin: str) -> Checkpoint | None:
    with suppress(InvalidInput):
        if (checkpoint := Checkpoint.unverified(note)).origin == origin:
            return checkpoint
    return None


def _contradiction(log: SignedLog, own: Checkpoint, last: Checkpoint) -> str | None:
    if last.origin != own.origin:
        newest = Selection(tag=Tag.type(acts.Continuation.type), reverse=True, content=False)
        continued = log.first(newest)
        if continued and (continued.event.facts or {}).get("previous") == last.origin:
            return None
        return f"it is {own.origin}, but the last published checkpoint is of {last.origin}"
    if own.size < last.size:
        return f"it is behind its last published checkpoint: {own.size:,} records of {last.size:,}"
    if not log.extends(last):
        return f"its first {last.size:,} records are not those of its last published checkpoint"
    return None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _write(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]
