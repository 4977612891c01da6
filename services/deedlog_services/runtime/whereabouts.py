"""Ends a service once the ledger that it reads has moved, or taken a new origin, under it."""

import asyncio
from contextlib import suppress

from deedlog.errors import InvalidInput, Misconfigured, Unavailable
from deedlog.proofs import Checkpoint
from deedlog_ledger.opening import storage_of
from deedlog_services.runtime.settings import Settings

_POLL_SECONDS = 1.0


async def watch(settings: Settings, *, is_remote: bool) -> None:
    """Raise `Misconfigured` once the ledger has moved or taken a new origin. This never returns.

    Without it the service would go on with a log that is no longer the ledger's.
    """
    storage = None if is_remote else storage_of(settings.folder)
    log = storage.reader() if storage else settings.open_log()

    def read_origin() -> str:
        if storage and (seal := storage.seal()) and seal.is_done:
            storage.check_unsealed()
        return Checkpoint.unverified(log.checkpoint()).origin

    origin = None
    while True:
        if storage and (now := storage_of(settings.folder).name) != storage.name:
            raise Misconfigured(f"the ledger has moved to {now}; start this service again")
        if not storage or storage.server:  # the folder's locks keep a restore from a SQLite file
            with suppress(Unavailable, InvalidInput):
                found = await asyncio.to_thread(read_origin)
                if found != (origin := origin or found):
                    raise Misconfigured(f"the ledger is now {found}; start this service again")
        await asyncio.sleep(_POLL_SECONDS)
