"""Checks a whole log from its leaves, trusting no stored hash.

One page of records is in memory at a time. What must be remembered of all the others (ids, each
episode's head, what is missing) is in a temporary database on disk, and none of it is content.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from deedlog.errors import Unavailable, VerificationFailed
from deedlog.format.acts import Continuation
from deedlog.format.erasures import erased_by, is_erasure
from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, PAGE_RECORDS, Selection
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.notes import VerifierKey
from deedlog.tlog.witnessing import Witnessed, check_witnesses
from deedlog.verify.heads import HeadNote
from deedlog.verify.replay import KEY_ACTS, Chain, Replay, naming

_SCRATCH = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE ids (episode, id, PRIMARY KEY (episode, id)) WITHOUT ROWID;
    CREATE TABLE chains (episode PRIMARY KEY, first, length, head_hash) WITHOUT ROWID;
    CREATE TABLE missing (idx INTEGER PRIMARY KEY, explained);
    CREATE TABLE key_records (idx INTEGER PRIMARY KEY);
"""


class AuditedLog(Protocol):
    """A log under audit, which also checks whatever it keeps or serves beside its records."""

    def checkpoint(self) -> str: ...

    def cosigned(self) -> list[str]:
        """The last checkpoint that each witness cosigned."""

    def scan(self, selection: Selection) -> Iterator[Record]: ...

    def check_record(self, record: Record, hashes: Sequence[bytes]) -> None:
        """Check a record. `hashes` are of the subtrees that it completes, from level 0 up."""

    def check_rest(self, size: int, chains: Iterator[tuple[str, Chain]]) -> None: ...


@dataclass(frozen=True)
class Expectations:
    """What the auditor was told before, and the log must bear out."""

    checkpoint: Checkpoint | None = None  # from the last audit, or a receipt
    heads: Sequence[HeadNote] = ()  # from verified bundles


@dataclass(frozen=True)
class AuditReport:
    """What a successful audit of a whole log found."""

    key: VerifierKey  # the auditor's own, from which all else follows
    note: str  # the signed checkpoint up to which everything was checked
    episodes: int
    erased: int
    signed: dict[str, int]  # records by their kind of authorship
    witnessed: Witnessed
    continues: list[Continuation]
    expectations: Expectations = field(repr=False)

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.unverified(self.note)

    @property
    def size(self) -> int:
        return self.checkpoint.size

    def to_json(self) -> dict[str, Any]:
        earlier = self.expectations.checkpoint
        return {
            "verified": True,
            "origin": self.checkpoint.origin,
            "size": self.size,
            "key": str(self.key),
            "checkpoint": self.note,
            "episodes": self.episodes,
            "erased": self.erased,
            "signed": self.signed,
            "continues": [continuation.previous for continuation in self.continues],
            "extends": earlier.size if earlier else None,
            "bundles": [head.contents.heads[0].episode for head in self.expectations.heads],
            "witnesses": [asdict(sighting) for sighting in self.witnessed.sightings],
            "quorum_size": self.witnessed.quorum_size,
        }


Progress = Callable[[int, int], None]  # records checked, of how many


def audit(
    subject: AuditedLog,
    trusted: Policy | VerifierKey | str,
    expectations: Expectations | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """Check the whole log, or raise `VerificationFailed` at the first thing that is wrong."""
    with closing(sqlite3.connect("")) as scratch:
        try:
            scratch.executescript(_SCRATCH)
            checks = _Audit(subject, Policy.of(trusted), expectations or Expectations(), scratch)
            return checks.run(progress or (lambda *_: None))
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_FULL:
                raise
            raise Unavailable("the audit's temporary folder is full; name one in TMPDIR") from None


class _Audit:
    """One audit in progress, which checks the records in order and rebuilds their tree."""

    def __init__(
        self, subject: AuditedLog, policy: Policy, expected: Expectations, db: sqlite3.Connection
    ) -> None:
        self._subject = subject
        self._policy = policy
        self._expected = expected
        self._db = db
        self._replay = Replay(policy)
        self._tree = merkle.Frontier()
        self._signed: Counter[str] = Counter()
        # Read before the checkpoint, so that none of them can be newer than it.
        self._cosigned = subject.cosigned() if policy.witnesses else []
        self._note = subject.checkpoint()
        self._first = self._replay.preview(self._note)
        self._earlier = self._earlier_checkpoints()
        self._roots = dict.fromkeys(
            (checkpoint.size for _, checkpoint in self._earlier), merkle.EMPTY_ROOT
        )

    def run(self, progress: Progress) -> AuditReport:
        key = self._advance(progress)
        while (index := self._unexplained()) is not None:
            # Content may have been erased while it was being read: then the log has grown.
            size, self._note = self._tree.size, self._subject.checkpoint()
            key = self._advance(progress)
            if (index := self._unexplained()) is not None and index < size:
                raise VerificationFailed(
                    f"the content of record {index} is missing, and no erasure record lists it"
                )
        for what, checkpoint in self._earlier:
            if self._roots[checkpoint.size] != checkpoint.root:
                raise VerificationFailed(
                    f"the log has forked: its first {checkpoint.size:,} records are not those of "
                    f"{what}, so its history was rewritten"
                )
        chains = self._db.execute("SELECT * FROM chains")
        self._subject.check_rest(self._tree.size, ((name, Chain(*rest)) for name, *rest in chains))
        return AuditReport(
            key,
            self._note,
            episodes=self._query_value(
                "SELECT count(*) FROM chains WHERE episode NOT GLOB 'deedlog:*'"
            ),
            erased=self._query_value("SELECT count(*) FROM missing"),
            signed=dict(self._signed),
            witnessed=check_witnesses(self._cosigned, self._policy, 1),
            continues=self._replay.continues,
            expectations=self._expected,
        )

    def _earlier_checkpoints(self) -> list[tuple[str, Checkpoint]]:
        with naming("a witnessed checkpoint"):
            found = [
                ("a witnessed checkpoint", Checkpoint.unverified(note)) for note in self._cosigned
            ]
        found += [("the bundle's checkpoint", head.checkpoint) for head in self._expected.heads]
        if self._expected.checkpoint:
            found.append(("the checkpoint that you remembered", self._expected.checkpoint))
        for what, checkpoint in found:
            if checkpoint.origin != self._first.origin:
                raise VerificationFailed(f"{what} is of another log, {checkpoint.origin!r}")
            if checkpoint.size > self._first.size:
                raise VerificationFailed(
                    f"the log was rolled back or its tail cut off: it has {self._first.size:,} "
                    f"records, and {what} has {checkpoint.size:,}"
                )
        return found

    def _advance(self, progress: Progress) -> VerifierKey:
        """Check all up to the present checkpoint, and then that checkpoint."""
        checkpoint = self._replay.preview(self._note)
        for record in self._subject.scan(Selection(self._tree.size, checkpoint.size)):
            if record.index != self._tree.size:
                break
            self._check(record)
            if self._tree.size % PAGE_RECORDS == 0:
                progress(self._tree.size, checkpoint.size)
        if self._tree.size < checkpoint.size:
            raise VerificationFailed(
                f"record {self._tree.size} is missing; the checkpoint covers {checkpoint.size:,}"
            )
        if (self._tree.size, self._tree.root) != (checkpoint.size, checkpoint.root):
            raise VerificationFailed(
                "the records do not give the root that the checkpoint signed; one was changed"
            )
        progress(checkpoint.size, checkpoint.size)
        return self._replay.check_checkpoint(self._note)

    def _check(self, record: Record) -> None:
        self._subject.check_record(record, self._tree.append(record.hash))
        self._signed[self._replay.step(record).kind] += 1
        event, index = record.event, record.index
        chain = self._chain(event.episode).extended(record)
        self._db.execute("REPLACE INTO chains VALUES (?, ?, ?, ?)", (event.episode, *chain))
        ids = (event.episode, event.id)
        if not self._db.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", ids).rowcount:
            raise VerificationFailed(f"record {index} repeats the id of another in its episode")
        if record.content is None:
            self._db.execute("INSERT INTO missing VALUES (?, false)", (index,))
        if is_erasure(event):
            self._check_erasure(record)
        elif event.episode == LEDGER_EPISODE and event.type in KEY_ACTS:
            self._db.execute("INSERT INTO key_records VALUES (?)", (index,))
        if self._tree.size in self._roots:
            self._roots[self._tree.size] = self._tree.root
            for head in self._expected.heads:
                if head.checkpoint == Checkpoint(self._first.origin, index + 1, self._tree.root):
                    self._check_head(head)

    def _check_erasure(self, record: Record) -> None:
        for first, last in erased_by(record.event):
            gone = self._db.execute(
                "UPDATE missing SET explained = true WHERE idx BETWEEN ? AND ?", (first, last)
            ).rowcount
            # What a later erasure lists may have been read before it went.
            if gone <= last - first and record.index < self._first.size:
                raise VerificationFailed(
                    f"record {record.index} says that the content of records {first} to {last} "
                    "was erased, but some of it is still there"
                )

    def _check_head(self, head: HeadNote) -> None:
        episode = head.contents.heads[0].episode
        lie = f"the ledger's signed word in the bundle of {episode!r} is false"
        for episode_head in head.contents.heads:
            if self._chain(episode_head.episode).head_hash != episode_head.leaf_hash:
                raise VerificationFailed(
                    f"{lie}: {episode_head.episode!r} then had another last record"
                )
        listed = set(head.contents.acts)
        for (index,) in self._db.execute("SELECT idx FROM key_records"):
            if index not in listed:
                raise VerificationFailed(f"{lie}: it leaves out the key record {index}")

    def _chain(self, episode: str) -> Chain:
        row = self._db.execute("SELECT * FROM chains WHERE episode = ?", (episode,)).fetchone()
        return Chain(*row[1:]) if row else Chain()

    def _unexplained(self) -> int | None:
        index: int | None = self._query_value("SELECT min(idx) FROM missing WHERE NOT explained")
        return index

    def _query_value(self, sql: str) -> Any:
        return self._db.execute(sql).fetchone()[0]
