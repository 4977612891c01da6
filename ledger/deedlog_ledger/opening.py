"""Chooses the storage of a data folder's ledger: SQLite or PostgreSQL."""

from deedlog.errors import Misconfigured
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.storage import SqliteStorage
from deedlog_ledger.storage import Storage


def storage_of(folder: Folder) -> Storage:
    """The storage that holds this folder's ledger. No database is opened yet."""
    if not (server := folder.server):
        return SqliteStorage(folder)
    try:
        from deedlog_ledger.postgres.storage import PostgresStorage
    except ImportError:
        raise Misconfigured("PostgreSQL needs psycopg: pip install 'deedlog[postgres]'") from None
    return PostgresStorage(server)


def prepared(folder: Folder) -> Storage:
    """The folder's storage, made ready for writing.

    It raises `Misconfigured` if the folder belongs to a ledger that is stored somewhere else.
    """
    storage, own = storage_of(folder), SqliteStorage(folder)
    if storage.server and own.exists() and not own.seal():
        raise Misconfigured(
            f"{folder.root} keeps its ledger in SQLite; bring it to {storage.name} with "
            "`deedlog move`, or choose another folder with --dir"
        )
    known = Folder(folder.root).server
    if (
        known
        and known != storage.server
        and folder.key_file("log").exists()
        and not storage.exists()
    ):
        raise Misconfigured(
            f"{storage.name} holds no ledger, and {folder.root} belongs to the one in "
            f"{storage_of(Folder(folder.root)).name}; leave out the setting `store`, or use "
            "`deedlog move`"
        )
    storage.prepare()
    if storage.server and not folder.server_file.exists():
        folder.remember(storage.server)
    return storage
