"""Reads a ledger's database, beside its writer or with it stopped, from any thread."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from deedlog.answers.log import Rejection
from deedlog.errors import Unavailable
from deedlog.events import RESERVED_PREFIX
from deedlog.format.records import Record
from deedlog.log import Selection
from deedlog_ledger.packing import unpacked_page
from deedlog_ledger.sqlite import schema
from deedlog_ledger.store import SignedLog


class Reader(SignedLog):
    """A `SignedLog` on a SQLite file, with one read-only connection for each thread."""

    def __init__(self, database: Path) -> None:
        super().__init__()
        self._path = database
        self._local = threading.local()

    @property
    def db(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            if not self._path.exists():
                raise self._absent()
            self._local.db = schema.open_for_reading(self._path)
        db: sqlite3.Connection = self._local.db
        return db

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self._rows("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def checkpoint(self) -> str:
        [[has_tables]] = self._rows("PRAGMA user_version")
        if not (rows := has_tables and self._rows("SELECT note FROM checkpoint")):
            raise self._absent()
        return str(rows[0][0])

    def select(self, selection: Selection) -> list[Record]:
        with self._using() as db, closing(db.execute(*_query(selection))) as rows:
            return unpacked_page(rows, self._pieces_of)

    def _pieces_of(self, indexes: Sequence[int]) -> list[tuple[int, int, bytes | None]]:
        query = """SELECT idx, piece, bytes FROM pieced LEFT JOIN pieces ON id = piece
            WHERE idx IN (SELECT value FROM json_each(?)) ORDER BY idx, place"""
        return self._rows(query, [json.dumps(indexes)])

    def _completed(self, indexes: Sequence[int]) -> dict[int, bytes]:
        marks = ",".join("?" * len(indexes))
        return dict(self._rows(f"SELECT idx, hashes FROM tree WHERE idx IN ({marks})", indexes))

    def rejections(self, after: int, limit: int) -> list[Rejection]:
        has_codes = self._rows("PRAGMA table_info(rejection_codes)")
        codes = "rejection_codes" if has_codes else "(SELECT 0 AS number, NULL AS code)"
        rows = self._rows(
            "SELECT number, at, source, episode, id, reason, code FROM rejections"
            f" LEFT JOIN {codes} USING (number) WHERE number > ? ORDER BY number LIMIT ?",
            (after, limit),
        )
        return [
            cast(Rejection, dict(zip(Rejection.__annotations__, row, strict=True))) for row in rows
        ]

    def count_rejections(self) -> int:
        return int(self._rows("SELECT max(number) FROM rejections")[0][0] or 0)

    def spared(self) -> list[int]:
        return [index for [index] in self._rows("SELECT idx FROM spared ORDER BY idx")]

    def close(self) -> None:
        """Closes this thread's connection."""
        if db := vars(self._local).pop("db", None):
            db.close()

    def _rows(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._using() as db:
            return db.execute(sql, values).fetchall()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self.db
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> Unavailable:
        return Unavailable(f"{self._path} cannot be read: {schema.cause_of(error)}")

    def _absent(self) -> Unavailable:
        return Unavailable(f"there is no ledger in {self._path.parent} yet; `deedlog up` makes one")


def _query(selection: Selection) -> tuple[str, dict[str, object]]:
    tables, index = "records", "records.idx"
    conditions = []
    if selection.tag is not None:
        tables, index = "tags CROSS JOIN records ON records.idx = tags.idx", "tags.idx"
        conditions.append("tag = :tag")
    elif selection.firsts:
        tables, index = "episodes CROSS JOIN records ON records.idx = first", "first"
    if selection.firsts:
        conditions.append("records.episode NOT GLOB :reserved")
        conditions.append(
            "records.idx = (SELECT first FROM episodes WHERE episode = records.episode)"
        )
    if selection.episode is not None:
        conditions.append("records.episode = :episode")
    if selection.id is not None:
        conditions.append("records.episode = :episode AND id = :id")
    conditions.append(f"{index} >= :start")
    if selection.stop is not None:
        conditions.append(f"{index} < :stop")
    sql = (
        f"SELECT records.idx, leaf{', salt, content' if selection.content else ''} FROM {tables}"
        f" WHERE {' AND '.join(conditions)}"
        f" ORDER BY {index} {'DESC' if selection.reverse else 'ASC'} LIMIT :limit"
    )
    return sql, vars(selection) | {"reserved": f"{RESERVED_PREFIX}*"}
