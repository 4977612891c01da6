"""Ends a service once the ledger that it reads has moved, or taken a new origin, under it."""

import asyncio
from contextlib import suppress

from deedlog.errors import Misconfigured, Unavailable
from deedlog.proofs import Checkpoint
from ledger.folder import Folder
from ledger.opening import storage_of
from ledger.storage import Storage

_LOOK_EVERY = 1.0


async def watch(folder: Folder) -> None:
    """It never returns. The service would go on answering from a log that no longer grows."""
    storage, origin = storage_of(folder), None
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        if (now := storage_of(folder).name) != storage.name:
            raise Misconfigured(f"the ledger has moved to {now}; start this service again")
        with suppress(Unavailable):
            if storage.server:
                found = await asyncio.to_thread(_origin, storage)
                if found != (origin := origin or found):
                    raise Misconfigured(f"the ledger is now {found}; start this service again")


def _origin(storage: Storage) -> str:
    if (seal := storage.seal()) and seal.is_done:
        storage.prepare()  # which refuses, and says where it went
    return Checkpoint.unverified(storage.reader().checkpoint()).origin
