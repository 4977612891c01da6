"""Removes the copies of a ledger's content that a move makes, which no erasure would reach.

Those are the store that the ledger has left, and the unfinished copy of a move that was killed. A
move notes its servers in the data folder before it begins, so that they are still known afterwards.
"""

from collections.abc import Iterable
from dataclasses import asdict

from deedlog.errors import Misconfigured, Unavailable
from deedlog.format import strictjson
from deedlog.io.files import write_atomically
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.sqlite.storage import SqliteStorage


def note_servers(folder: Folder, servers: Iterable[Server | None]) -> None:
    """Add these servers to the folder's list of those on which a move may leave a copy."""
    known = dict.fromkeys([*_noted(folder), *filter(None, servers)])
    write_atomically(folder.moving_file, strictjson.dumps(list(map(asdict, known))))


def remove_copies(folder: Folder) -> list[str]:
    """Delete the copies that moves left behind, and return a message for each that remains.

    The caller must hold the folder's `move` lock.
    """
    current, left, kept = storage_of(Folder(folder.root)), [], list[Server]()
    for server in (None, *_noted(folder)):
        storage = storage_of(Folder(folder.root, server)) if server else SqliteStorage(folder)
        try:
            storage.drop_stage()
            if storage.name != current.name and (seal := storage.seal()):
                storage.drop_content(seal._replace(is_done=True))
        except (Unavailable, Misconfigured) as error:
            left.append(f"a move left a copy that could not be removed ({error})")
            kept += filter(None, [server])
    if kept:
        write_atomically(folder.moving_file, strictjson.dumps(list(map(asdict, kept))))
    else:
        folder.moving_file.unlink(missing_ok=True)
    return left


def _noted(folder: Folder) -> list[Server]:
    if not folder.moving_file.exists():
        return []
    return [Server(**fields) for fields in strictjson.loads(folder.moving_file.read_bytes())]
