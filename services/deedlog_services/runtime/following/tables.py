"""A follower's side tables: a SQLite file that can be made again from the log."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from deedlog.errors import Unavailable
from deedlog_services.runtime.following.bookmark import condemn

_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Tables:
    """Safe from any thread, and durable at each commit. What is deleted is left in no file, unless
    `SCHEMA` turns on the write-ahead log."""

    SCHEMA = ""

    def __init__(self, path: Path = Path(":memory:")) -> None:
        self.path = path
        self.lock = threading.RLock()
        with self._using():
            self._db = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._db.executescript(
                f"PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; {self.SCHEMA}"
            )

    def rows(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with self._using():
            return self._db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, values)]

    def one(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(f"{sql} LIMIT 1", *values)), None)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """One within another is a part of that."""
        with self._using():
            if self._db.in_transaction:
                yield self._db
            else:
                with self._db:
                    self._db.execute("BEGIN")
                    yield self._db

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise condemn(self.path) from None
            raise Unavailable(
                f"cannot use {self.path} ({error}); if that lasts, `deedlog rebuild` makes it anew"
            ) from None


def is_sound(path: Path) -> bool:
    """Whether the file holds tables, and all of them can be read."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
        has_tables = db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        return bool(has_tables) and db.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    return False
