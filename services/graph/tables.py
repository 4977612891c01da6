"""An SQLite file beside the store, durable at each commit."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Tables:
    """For one thread at a time."""

    SCHEMA: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;{self.SCHEMA}"
        )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db:
                yield self._db
        except sqlite3.Error as error:
            # A follower passes over a record that raises anything else, and this is not its fault.
            raise OSError(f"{self.path}: {error}") from error
