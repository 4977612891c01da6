"""Finds where a folder's ledger lies."""

from deedlog.errors import Misconfigured
from ledger.folder import Folder
from ledger.sqlite.storage import SqliteStorage
from ledger.storage import Storage


def storage_of(folder: Folder) -> Storage:
    """It opens nothing yet."""
    own = SqliteStorage(folder)
    if not (server := folder.server):
        return own
    try:
        from ledger.postgres.storage import PostgresStorage
    except ImportError:
        raise Misconfigured("PostgreSQL needs psycopg: pip install 'deedlog[postgres]'") from None
    return PostgresStorage(server)


def prepared(folder: Folder) -> Storage:
    """The same, ready for writes."""
    storage, own = storage_of(folder), SqliteStorage(folder)
    if storage.server and own.exists() and not own.seal():
        raise Misconfigured(
            f"{folder.root} keeps its ledger in SQLite; bring it to {storage.name} with "
            "`deedlog move`, or choose another folder with --dir"
        )
    storage.prepare()
    if storage.server and not folder.server_file.exists():
        folder.remember(storage.server)
    return storage
