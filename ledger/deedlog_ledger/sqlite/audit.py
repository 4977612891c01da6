"""Audits a ledger from its files: the log, and every table that decides what a reader is shown."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from deedlog.errors import Unavailable, VerificationFailed
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.log import tags
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog.verify.audit import AuditReport, Expectations, Progress, audit
from deedlog.verify.replay import Chain, naming
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite import cosignatures, schema
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.storage import ANY_SIZE

_CANNOT_READ = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_DEFINITIONS = "SELECT name, type, sql FROM sqlite_master"
_MISTYPED = """
    SELECT idx FROM records WHERE typeof(leaf) != 'blob'
    OR typeof(salt) NOT IN ('blob', 'null') OR typeof(content) NOT IN ('blob', 'null')
"""
_STRAY_PIECE = """
    SELECT 1 FROM pieces WHERE bytes NOTNULL AND NOT EXISTS (
        SELECT 1 FROM pieced WHERE piece = pieces.id)
    UNION ALL SELECT 1 FROM pieced LEFT JOIN contents USING (idx)
    WHERE content IS NOT x'00' AND (substr(content, 1, 1) IS NOT x'01' OR length(content) != 5)
"""


def audit_folder(
    folder: Folder,
    trusted: Policy | VerifierKey | str,
    expectations: Expectations | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """Check the ledger in `folder`, or raise `VerificationFailed`. Nothing in it is changed."""
    files, policy = _AuditedTables(folder), Policy.of(trusted)
    try:
        with closing(files):
            if policy.witnesses:  # before the snapshot, so that none of a running ledger is newer
                files.read_cosigned()
            with files.snapshot():
                files.check_structure()
                return audit(files, policy, expectations, progress)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CANNOT_READ:
            raise Unavailable(
                f"cannot read {folder.database} ({error}); if its folder is read-only, audit a copy"
            ) from None
        raise VerificationFailed(
            f"{folder.database} is damaged: {schema.cause_of(error)}"
        ) from None


class _AuditedTables(Reader):
    """A reader that checks the SQLite schema and the derived tables against the records."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder.database)
        self._folder = folder
        self._cosigned: list[str] = []
        self._tags = self._erased = 0

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        yield self.db  # to an audit, damage is a finding

    def read_cosigned(self) -> None:
        with naming("the checkpoint"):
            origin = Checkpoint.unverified(self.checkpoint()).origin
        found = cosignatures.find(self._folder, origin, range(ANY_SIZE), last=True)
        self._cosigned = list(found.values())

    def cosigned(self) -> list[str]:
        return self._cosigned

    def check_structure(self) -> None:
        """Fail if the database is damaged, or its schema is not the one that Deedlog defines.

        A foreign view, trigger or index could hide a record from readers.
        """
        found = {
            definition
            for definition in self.db.execute(_DEFINITIONS)
            if definition[2] != schema.SEAL
        }
        version = self._one("PRAGMA user_version")
        if not version and not found:
            raise self._absent()
        with closing(sqlite3.connect(":memory:")) as blank:
            blank.executescript("".join(schema.MIGRATIONS[: version or None]))
            expected = set(blank.execute(_DEFINITIONS))
        for name, kind, _ in (expected - found) | {
            definition for definition in found - expected if definition[1] != "table"
        }:
            raise VerificationFailed(f"the {kind} {name!r} is not as Deedlog defines it")
        if (fault := self._one("PRAGMA integrity_check(1)")) != "ok":
            raise VerificationFailed(f"{self._path} is damaged: {fault}")
        if (index := self._one(_MISTYPED)) is not None:
            raise VerificationFailed(f"record {index} is not stored as bytes; it was rewritten")
        if version < 1 or self.db.execute("SELECT only FROM checkpoint").fetchall() != [(1,)]:
            raise VerificationFailed(f"{self._path} has lost its version or its checkpoint")

    def check_record(self, record: Record, hashes: Sequence[bytes]) -> None:
        index = record.index
        if self._one("SELECT hashes FROM tree WHERE idx = ?", index) != b"".join(hashes):
            raise VerificationFailed(
                f"record {index} does not match its hashes in the table 'tree'"
            )
        with naming(f"record {index}"):
            event = record.event
        rows: list[tuple[Any, ...]] = [
            ("leaves", "episode = ? AND id = ?", event.episode, event.id),
            *(("tags", "tag = ?", tag) for tag in tags(event)),
        ]
        self._tags += len(rows) - 1
        if record.content is None:
            self._erased += 1
            rows += [("erased", "episode = ?", event.episode), ("contents", "salt IS NULL")]
        for table, condition, *values in rows:
            sql = f"SELECT 1 FROM {table} WHERE {condition} AND idx = ?"
            if not self._one(sql, *values, index):
                raise VerificationFailed(f"the table {table!r} is wrong about record {index}")

    def check_rest(self, size: int, chains: Iterator[tuple[str, Chain]]) -> None:
        episodes = 0
        for name, chain in chains:
            sql = "SELECT first, length, head_hash FROM episodes WHERE episode = ?"
            if self.db.execute(sql, (name,)).fetchone() != chain:
                raise VerificationFailed(f"the table 'episodes' is wrong about {name!r}")
            episodes += 1
        counts = dict.fromkeys(("leaves", "contents", "tree"), size)
        counts |= {"episodes": episodes, "tags": self._tags, "erased": self._erased}
        for table, due in counts.items():
            if (found := self._one(f"SELECT count(*) FROM {table}")) != due:
                raise VerificationFailed(
                    f"the table {table!r} has {found:,} rows, and the signed records give {due:,}"
                )

        if self._one("PRAGMA user_version") > 1 and self._one(_STRAY_PIECE):
            raise VerificationFailed("the table 'pieces' or 'pieced' holds no record's content")
        if self._one("SELECT count(*) FROM spared") and not Charter.read(self).holds:
            raise VerificationFailed("the table 'spared' has rows, but no legal hold is in force")

    def _one(self, sql: str, *values: object) -> Any:
        row = self.db.execute(sql, values).fetchone()
        return row[0] if row else None
