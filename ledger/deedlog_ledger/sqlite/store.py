"""The writer's store, in a SQLite file of the data folder."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from deedlog.errors import Unavailable
from deedlog.events import Citation, Head
from deedlog.format.statements import Submission
from deedlog.log import tags
from deedlog.receipts import Receipt
from deedlog.verify.replay import Chain
from deedlog_ledger.folder import Folder
from deedlog_ledger.packing import Packer
from deedlog_ledger.sqlite import schema
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.sqlite.scrubber import Scrubber
from deedlog_ledger.store import Store

# A piece stays for as long as it is a part of some record that is not erased.
_WIPE_PIECES = """
    UPDATE pieces SET bytes = NULL
    WHERE id IN (SELECT piece FROM pieced WHERE idx BETWEEN ?1 AND ?2) AND NOT EXISTS (
        SELECT 1 FROM pieced WHERE piece = pieces.id AND idx NOT BETWEEN ?1 AND ?2)
"""


class SqliteStore(Reader, Store):
    """The `Store` on SQLite. It reads and writes through one connection."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder.database)
        self._db: schema.Database | None = None
        self._scrubber = Scrubber(folder, lambda: self.db, self.lock)
        self._has_wiped = False
        self._packer = Packer(lambda: self._rows("SELECT max(id) FROM pieces")[0][0] or 0)

    @property
    def db(self) -> schema.Database:
        self._db = self._db or schema.open_for_writing(self._path)
        return self._db

    def is_empty(self) -> bool:
        anything = "SELECT 1 FROM leaves UNION ALL SELECT 1 FROM tree LIMIT 1"
        return not (self._path.exists() and self._rows(anything))

    def begin(self) -> None:
        self._rows("BEGIN IMMEDIATE")

    def commit(self, chains: Mapping[str, Chain], checkpoint: str | None) -> None:
        with self._using() as db:
            db.executemany(
                "INSERT INTO episodes (episode, first, length, head_hash) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (first)"
                " DO UPDATE SET length = excluded.length, head_hash = excluded.head_hash",
                [(name, *chain) for name, chain in chains.items()],
            )
            if checkpoint:
                db.execute("REPLACE INTO checkpoint VALUES (1, ?)", (checkpoint,))
            if self._has_wiped:
                self._scrubber.expect()
            db.execute("COMMIT")
        self._has_wiped = False

    def chain(self, episode: str) -> Chain:
        query = "SELECT first, length, head_hash FROM episodes WHERE episode = ?"
        return Chain(*self._peek(query, episode) or ())

    def holds(self, episode: str, id: str) -> bool:
        return bool(self._peek("SELECT 1 FROM leaves WHERE episode = ? AND id = ?", episode, id))

    def add(self, index: int, submission: Submission, leaf: bytes, hashes: list[bytes]) -> None:
        # sqlite3 binds a bytearray at once, but first looks for an adapter for bytes.
        event, rows, blob = submission.event, self.db.deferred, bytearray
        content, pieces, pieced = self._packer.pack(index, submission.content)
        if pieced:
            rows["pieced"] += pieced
        for id, piece in pieces:
            rows["pieces"].append((id, blob(piece)))
        rows["leaves"].append((index, event.episode, event.id, blob(leaf)))
        rows["contents"].append((index, blob(submission.salt), blob(content)))
        rows["tree"].append((index, blob().join(hashes)))
        for tag in tags(event):
            rows["tags"].append((tag, index))

    def reject(self, at: str, source: str, receipt: Receipt) -> None:
        row = (at, source, receipt.episode, receipt.id, receipt.reason)
        self._rows("INSERT INTO rejections VALUES (NULL, ?, ?, ?, ?, ?)", row)
        self._rows("REPLACE INTO rejection_codes VALUES (last_insert_rowid(), ?)", [receipt.code])

    def wipe(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._has_wiped = True
        for index_range in ranges:
            for statement in (
                "INSERT OR IGNORE INTO erased SELECT idx, episode FROM leaves WHERE",
                "UPDATE contents SET salt = NULL, content = NULL WHERE salt NOT NULL AND",
            ):
                self._rows(f"{statement} idx BETWEEN ? AND ?", index_range)
            self._rows(_WIPE_PIECES, index_range)
            self._rows("DELETE FROM pieced WHERE idx BETWEEN ? AND ?", index_range)
        self._packer.forget()

    def is_erased(self, cited: Citation) -> bool:
        query = "SELECT 1 FROM erased WHERE {} LIMIT 1".format
        if isinstance(cited, Head):
            return bool(self._rows(query("episode = ? AND idx <= ?"), (cited.episode, cited.head)))
        return bool(self._rows(query("idx BETWEEN ? AND ?"), cited))

    def spare(self, indexes: Iterable[int]) -> None:
        with self._using() as db:
            db.executemany("REPLACE INTO spared VALUES (?)", zip(indexes))

    def take_spared(self) -> list[int]:
        return sorted(index for [index] in self._rows("DELETE FROM spared RETURNING idx"))

    def scrub(self) -> None:
        with self._using():
            self._scrubber.scrub()

    def close(self) -> None:
        self._scrubber.stop()
        self._packer.forget()
        if self._db:
            self._db.close()

    def _peek(self, sql: str, *values: object) -> Any:
        try:
            return self.db.peek(sql, values)
        except sqlite3.Error as error:  # as `_using`, which is too slow for each event
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> Unavailable:
        return Unavailable(f"the ledger cannot write to its database: {schema.cause_of(error)}")
