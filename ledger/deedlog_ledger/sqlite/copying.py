"""Copies of a SQLite file that stand alone."""

import sqlite3
from contextlib import closing
from pathlib import Path

from deedlog.errors import InvalidInput, Unavailable
from deedlog.io.files import sync
from deedlog_ledger.sqlite import schema


def copy_database(source: Path, target: Path) -> None:
    """Copy one snapshot of a database to a single fsynced file. A missing source is skipped."""
    if not source.exists():
        return
    target.touch(mode=0o600)
    try:
        with (
            closing(schema.open_for_reading(source)) as old,
            closing(sqlite3.connect(target)) as new,
        ):
            old.backup(new)  # in one step, so from one snapshot
            new.execute("PRAGMA journal_mode = DELETE")  # one file, readable on read-only media
    except sqlite3.Error as error:
        kind = Unavailable if isinstance(error, sqlite3.OperationalError) else InvalidInput
        raise kind(f"cannot copy {source} to {target.parent}: {error}") from None
    with target.open("rb") as file:
        sync(file.fileno())


def make_single(database: Path) -> None:
    """Merge the write-ahead log into the database, so that one file holds everything."""
    with closing(schema.open_for_writing(database)) as db:
        db.execute("PRAGMA journal_mode = DELETE")
