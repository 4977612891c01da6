"""The database's tables, and the migrations that bring any earlier version to this one.

`PRAGMA user_version` counts the migrations applied. A released migration is never edited.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from deedlog.errors import Misconfigured

MIGRATIONS: Sequence[str] = (
    """
    CREATE TABLE leaves (
        idx INTEGER PRIMARY KEY,
        episode TEXT NOT NULL,
        id TEXT NOT NULL,
        leaf BLOB NOT NULL,
        UNIQUE (episode, id)
    );
    CREATE INDEX leaves_by_episode ON leaves (episode);
    -- When SQLite moves rows between pages it leaves copies that secure_delete does not reach.
    -- Rows here are only appended, or set to NULL, which always fits where the row lay: so none is
    -- ever moved. Beside its leaf, a row could need more of its page once its content was gone.
    CREATE TABLE contents (idx INTEGER PRIMARY KEY, salt BLOB, content BLOB);
    CREATE VIEW records AS
        SELECT leaves.idx, episode, id, leaf, salt, content
        FROM leaves LEFT JOIN contents ON contents.idx = leaves.idx;
    -- The writer's look-ups: what has been erased, and what would be but for a hold.
    CREATE TABLE erased (idx INTEGER PRIMARY KEY, episode TEXT NOT NULL);
    CREATE INDEX erased_by_episode ON erased (episode);
    CREATE TABLE spared (idx INTEGER PRIMARY KEY);
    -- The hashes of the subtrees that leaf idx completes, from level 0 up, joined.
    CREATE TABLE tree (idx INTEGER PRIMARY KEY, hashes BLOB NOT NULL);
    CREATE TABLE checkpoint (only INTEGER PRIMARY KEY CHECK (only = 1), note TEXT NOT NULL);
    CREATE TABLE episodes (
        first INTEGER PRIMARY KEY,
        episode TEXT NOT NULL UNIQUE,
        length INTEGER NOT NULL,
        head_hash TEXT NOT NULL
    );
    CREATE TABLE tags (tag TEXT, idx INTEGER, PRIMARY KEY (tag, idx)) WITHOUT ROWID;
    CREATE TABLE rejections (
        number INTEGER PRIMARY KEY,
        at TEXT NOT NULL,
        source TEXT NOT NULL,
        episode TEXT,
        id TEXT,
        reason TEXT NOT NULL
    );
    """,
    """
    -- Long content is the one byte 0 in `contents`, and is made of pieces that records share.
    -- As there, these rows are only appended or set to NULL.
    CREATE TABLE pieces (id INTEGER PRIMARY KEY, bytes BLOB);
    CREATE TABLE pieced (
        idx INTEGER, place INTEGER, piece INTEGER NOT NULL, PRIMARY KEY (idx, place)
    ) WITHOUT ROWID;
    CREATE INDEX pieced_by_piece ON pieced (piece);
    DROP VIEW records;
    CREATE VIEW records AS
        SELECT leaves.idx, episode, id, leaf, salt, CASE content WHEN x'00' THEN (
            SELECT CAST(group_concat(bytes, '') AS BLOB) FROM (
                SELECT bytes FROM pieced CROSS JOIN pieces ON pieces.id = piece
                WHERE pieced.idx = leaves.idx ORDER BY place)
        ) ELSE content END AS content
        FROM leaves LEFT JOIN contents ON contents.idx = leaves.idx;
    """,
    """
    -- No table changes. New content is stored as `packing.py` says, which earlier releases cannot
    -- read. What they stored stays as it is, and the view still joins their pieces.
    """,
)


# A ledger of schema 1 may have this table or lack it.
_ADDITIONS = "CREATE TABLE IF NOT EXISTS rejection_codes (number INTEGER PRIMARY KEY, code TEXT)"
# Only in a ledger that has been moved. It stops a writer of any release, even one that is running.
SEAL = (
    "CREATE TRIGGER moved BEFORE INSERT ON leaves"
    " BEGIN SELECT RAISE(ABORT, 'the ledger has been moved by `deedlog move`'); END"
)

_WRITING = (
    "page_size = 8192",  # of a new database; rows of about 600 bytes waste less of it
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    "secure_delete = ON",
    "cache_size = -32768",  # KiB: a whole commit, and the upper pages of the indexes
    "wal_autocheckpoint = 4096",  # pages: one that many commits change is copied back once
)
# Many rows a statement are quicker than `executemany`. Few sizes, so that each stays prepared.
_ROWS_A_STATEMENT = (512, 64, 8, 1)


class Database(sqlite3.Connection):
    """The writer's connection. Rows in `deferred` are inserted together, before the next statement.

    So every query sees them, and a commit holds them.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, isolation_level=None, check_same_thread=False, timeout=30)
        self.deferred: dict[str, list[tuple[object, ...]]] = defaultdict(list)  # by table

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._flush()
        return super().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        self._flush()
        return super().executemany(sql, parameters)

    def peek(self, sql: str, parameters: Sequence[object]) -> Any:
        """The first row, or None, of a query that need not see the deferred rows."""
        return super().execute(sql, parameters).fetchone()

    def _flush(self) -> None:
        while self.deferred:
            table, rows = self.deferred.popitem()
            row, done = f"({','.join('?' * len(rows[0]))})", 0
            while left := len(rows) - done:
                count = next(batch_size for batch_size in _ROWS_A_STATEMENT if batch_size <= left)
                # The default, OR ABORT, would copy pages of content to a journal in /tmp.
                sql = f"INSERT OR FAIL INTO {table} VALUES {','.join([row] * count)}"
                super().execute(sql, list(chain.from_iterable(rows[done : done + count])))
                done += count


def open_for_writing(path: Path) -> Database:
    """Open or create the database, durable at each commit, and migrate it."""
    path.touch(mode=0o600)  # SQLite gives its WAL the same mode
    db = Database(path)
    for pragma in _WRITING:
        db.execute(f"PRAGMA {pragma}")
    for version in range(_version(db, path), len(MIGRATIONS)):
        db.executescript(
            f"BEGIN IMMEDIATE; {MIGRATIONS[version]} PRAGMA user_version = {version + 1}; COMMIT;"
        )
    db.execute(_ADDITIONS)
    return db


def open_for_reading(path: Path) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?mode=ro"
    db = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30)
    _version(db, path)
    return db


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise Misconfigured(
            f"{path} has schema version {version}, and this Deedlog knows {len(MIGRATIONS)}; "
            "upgrade Deedlog"
        )
    return version


def cause_of(error: sqlite3.Error) -> str:
    """The text of a SQLite error, without any stored value that it quotes."""
    # The text of an error in decoding is the stored value, which may be content.
    return "a value is not UTF-8" if str(error).startswith("Could not decode") else str(error)
