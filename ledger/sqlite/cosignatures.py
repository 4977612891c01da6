"""The cosigned checkpoints that witnesses gave.

They have a database of their own, so that keeping one never waits for an append, nor the reverse.
They prove age and cannot be made again, so a backup must hold them.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from deedlog.errors import Unavailable
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from ledger.folder import Folder

_TABLES = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    CREATE TABLE IF NOT EXISTS witnesses (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS cosignatures (
        origin TEXT, key TEXT, size INTEGER, note TEXT NOT NULL, PRIMARY KEY (origin, key, size)
    ) WITHOUT ROWID;
"""
_EACH_WITNESS = """
    SELECT (
        SELECT note FROM cosignatures AS c
        WHERE origin = ? AND c.key = w.key AND size BETWEEN ? AND ? ORDER BY size {} LIMIT 1
    ) FROM witnesses AS w WHERE coalesce(? = w.key, true) ORDER BY w.key
"""
_ANY_SIZE = 2**62


def database(folder: Folder) -> Path:
    return folder.root / "cosignatures.db"


class Cosignatures:
    def __init__(self, folder: Folder, origin: str) -> None:
        self._path = database(folder)
        self._origin = origin

    def add(self, witness: VerifierKey, note: str) -> None:
        """Keep a checkpoint that bears this witness's cosignature. The first for a size stays."""
        row = (self._origin, str(witness), Checkpoint.unverified(note).size, note)
        self._path.touch(mode=0o600)
        with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            db.executescript(_TABLES)
            db.execute("INSERT OR IGNORE INTO witnesses VALUES (?)", (str(witness),))
            db.execute("INSERT OR IGNORE INTO cosignatures VALUES (?, ?, ?, ?)", row)

    def earliest(self, indexes: Iterable[int], size: int) -> list[str]:
        """Each witness's first checkpoint, up to `size`, that covers each of these records."""
        found = (note for index in indexes for note in self._find("ASC", index + 1, size, None))
        return list(dict.fromkeys(found))

    def latest(self, witness: VerifierKey | None = None) -> list[str]:
        """The last checkpoint of each witness, or of this one."""
        return self._find("DESC", 0, _ANY_SIZE, str(witness) if witness else None)

    def _find(self, order: str, smallest: int, largest: int, key: str | None) -> list[str]:
        if not self._path.exists():
            return []
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as db:
                if not db.execute("PRAGMA table_info(cosignatures)").fetchone():
                    return []
                sql = _EACH_WITNESS.format(order)
                rows = db.execute(sql, (self._origin, smallest, largest, key))
                return [str(note) for (note,) in rows if note]
        except sqlite3.Error as error:
            raise Unavailable(f"cannot read {self._path}: {error}") from None
