"""Stores cosignatures in their own SQLite file, so that adding one never waits for an append."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from deedlog.errors import Unavailable
from deedlog_ledger.folder import Folder
from deedlog_ledger.storage import CosignedRow

_TABLES = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    CREATE TABLE IF NOT EXISTS witnesses (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS cosignatures (
        origin TEXT, key TEXT, size INTEGER, note TEXT NOT NULL, PRIMARY KEY (origin, key, size)
    ) WITHOUT ROWID;
"""
_EACH_WITNESS = """
    SELECT key, (
        SELECT note FROM cosignatures AS c
        WHERE origin = ? AND c.key = w.key AND size >= ? AND size < ? ORDER BY size {} LIMIT 1
    ) FROM witnesses AS w ORDER BY w.key
"""


def database(folder: Folder) -> Path:
    return folder.root / "cosignatures.db"


def add(folder: Folder, rows: Iterable[CosignedRow]) -> None:
    database(folder).touch(mode=0o600)
    with closing(sqlite3.connect(database(folder), timeout=30)) as db, db:
        db.executescript(_TABLES)
        for row in rows:
            db.execute("INSERT OR IGNORE INTO witnesses VALUES (?)", (row.key,))
            db.execute("INSERT OR IGNORE INTO cosignatures VALUES (?, ?, ?, ?)", row)


def find(folder: Folder, origin: str, sizes: range, *, last: bool) -> dict[str, str]:
    """For each witness's key, its first or last cosigned checkpoint with one of these sizes."""
    sql = _EACH_WITNESS.format("DESC" if last else "ASC")
    rows = _rows(database(folder), sql, (origin, sizes.start, sizes.stop))
    return {key: str(note) for key, note in rows if note}


def every(folder: Folder) -> Iterator[CosignedRow]:
    return map(CosignedRow._make, _rows(database(folder), "SELECT * FROM cosignatures"))


def _rows(path: Path, sql: str, values: Sequence[object] = ()) -> Iterator[Any]:
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=30)) as db:
            if db.execute("PRAGMA table_info(cosignatures)").fetchone():
                yield from db.execute(sql, values)
    except sqlite3.Error as error:
        raise Unavailable(f"cannot read {path}: {error}") from None
