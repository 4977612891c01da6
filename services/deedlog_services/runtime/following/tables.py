"""A follower's side tables: a SQLite file that can be made again from the log."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deedlog.errors import Unavailable
from deedlog_services.runtime.following.bookmark import condemn

_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


# A column of this type keeps each value as it was given, so that 12 does not become 12.0.
AS_GIVEN = bytes


@dataclass(frozen=True)
class SideTable:
    """A table's declaration, from which sqlite-utils makes it."""

    name: str
    columns: Mapping[str, type]
    # A tuple makes a table WITHOUT ROWID, whose rows are stored in the order of the key.
    key: str | tuple[str, ...] | None = None
    # Each index is given as its column names, with spaces between them.
    indexes: Sequence[str] = ()
    unique: Sequence[str] = ()
    reuses_keys: bool = True  # whether the number of a deleted row may be given out again


class Tables:
    """A SQLite file with the tables that a subclass declares in `TABLES`.

    It is safe to use from any thread, and durable at each commit. Deleted data is left in no file,
    unless `JOURNAL` is the write-ahead log.
    """

    TABLES: Sequence[SideTable] = ()
    JOURNAL = "DELETE"
    SQL = ""  # what sqlite-utils cannot declare, such as an index of some rows only

    def __init__(self, path: Path = Path(":memory:")) -> None:
        self.path = path
        self.lock = threading.RLock()
        with self._using():
            self._db = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;")
            if self.JOURNAL != Tables.JOURNAL:
                self._db.execute(f"PRAGMA journal_mode = {self.JOURNAL}")
            existing = self.column("SELECT name FROM sqlite_master WHERE type = 'table'")
            missing = [table for table in self.TABLES if table.name not in existing]
            self._db.executescript(f"BEGIN; {_statements_for(missing)} {self.SQL} COMMIT;")

    def batch(self) -> AbstractContextManager[object]:
        """All that is written within the block is kept together, or not at all."""
        return self._transaction()

    def rows(self, sql: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with self._using():
            return self._db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        """Run a query and return the first column of every row."""
        return [row[0] for row in self.rows(sql, values)]

    def one(self, sql: str, *values: object) -> Any:
        """Run a query and return the first value of its first row, or None if there is no row."""
        return next(iter(self.column(f"{sql} LIMIT 1", *values)), None)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction, or join the one that is already open."""
        with self._using():
            if self._db.in_transaction:
                yield self._db
            else:
                with self._db:
                    self._db.execute("BEGIN")
                    yield self._db

    @contextmanager
    def _using(self) -> Iterator[None]:
        """Hold the lock, and turn SQLite's errors into `Unavailable`. Damage leads to a rebuild."""
        try:
            with self.lock:
                yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise condemn(self.path) from None
            raise Unavailable(
                f"cannot use {self.path} ({error}); if that lasts, `deedlog rebuild` makes it anew"
            ) from None


def _statements_for(tables: Sequence[SideTable]) -> str:
    """The SQL that makes these tables and their indexes, to be run in one transaction."""
    if not tables:
        return ""
    import sqlite_utils  # it is slow to load, and needed only for a new file

    draft = sqlite_utils.Database(memory=True, execute_plugins=False)
    statements = []
    for table in tables:
        made = draft.create_table(table.name, dict(table.columns), pk=table.key)
        sql = made.schema + " WITHOUT ROWID" * isinstance(table.key, tuple)
        statements.append(
            sql if table.reuses_keys else sql.replace("PRIMARY KEY", "PRIMARY KEY AUTOINCREMENT")
        )
        for columns in (*table.indexes, *table.unique):
            made.create_index(columns.split(), unique=columns in table.unique)
    indexes = draft.query("SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOTNULL")
    statements += [index["sql"] for index in indexes]
    draft.close()
    return "".join(f"{statement};" for statement in statements)


def is_sound(path: Path) -> bool:
    """Whether the file holds tables, and all of them can be read."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
        has_tables = db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        return bool(has_tables) and db.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    return False
