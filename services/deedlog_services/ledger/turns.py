"""Lets several ledger processes on one database server take turns at writing."""

import asyncio
import logging
from contextlib import AsyncExitStack, closing, suppress

from deedlog.errors import Misconfigured, Unavailable, VerificationFailed
from deedlog.format.charters import Charters
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.opening import prepared, storage_of
from deedlog_ledger.store import Store
from deedlog_ledger.writing.published import PublishedFiles
from deedlog_ledger.writing.writer import Writer
from deedlog_services.ledger.appending import TROUBLES, AppendLoop, trouble_in
from deedlog_services.ledger.figures import LedgerMetrics
from deedlog_services.ledger.settings import LedgerSettings
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.instances import InstanceRegistry
from deedlog_services.runtime.mark import PublishedMark

_POLL_SECONDS = 0.25
logger = logging.getLogger(__name__)


class WritingTurns:
    """Runs a ledger process that stands by until it can be the writer, writes for as long as it
    may, and then stands by again.
    """

    def __init__(self, settings: LedgerSettings, bus: Bus, instances: InstanceRegistry) -> None:
        self._settings = settings
        self._bus = bus
        self._instances = instances
        self._storage = storage_of(settings.folder)
        self._log = self._storage.reader()
        self._charters = Charters()
        self._grants = Grants(settings.folder)
        self._metrics = LedgerMetrics()
        self._trouble = ""

    async def take(self) -> None:
        """Alternate between standing by and writing, until cancelled."""
        while True:
            try:
                with closing(await self._stand_by()) as store:
                    await self._write(store)
            except TROUBLES as error:
                if self._trouble != trouble_in(error):
                    self._trouble = trouble_in(error)
                    logger.warning("not writing, will try again: %s", self._trouble)
            await asyncio.sleep(2 * _POLL_SECONDS)  # so that a rival in better health comes first

    async def _stand_by(self) -> Store:
        settings, bus = self._settings, self._bus
        published = PublishedFiles(settings.folder.part("published"), is_shared=True)
        await asyncio.to_thread(self._prepare)
        async with AsyncExitStack() as stack:
            stack.callback(setattr, bus, "is_standby", False)
            while True:
                if not bus.connection.is_connected:
                    raise Unavailable("NATS is not connected")
                if store := await asyncio.to_thread(self._storage.contend):
                    return store
                if await asyncio.to_thread(self._keep_up, published) and not bus.is_standby:
                    logger.info("another process writes %s; standing by", self._storage.name)
                    bus.is_standby, self._trouble = True, ""
                    stack.push_async_callback(
                        await bus.report(
                            "ledger", lambda: {"consuming": False}, only_by_instance=True
                        )
                    )
                await asyncio.sleep(_POLL_SECONDS)

    def _prepare(self) -> None:
        if (seal := self._storage.seal()) and not seal.is_done:
            raise Unavailable(
                f"the ledger is being moved to {seal.destination}; "
                "if `deedlog move` was cut short, run it again"
            )
        prepared(self._settings.folder)

    def _keep_up(self, published: PublishedFiles) -> bool:
        """Check that this standby has the log's key, and update its copies of the grants and the
        published files. Returns False while there is no ledger.

        A standby that could not take over must fail now, and not when it is needed.
        """
        if not self._storage.exists():
            return False
        key = self._charters.read(self._log).log_key
        try:
            self._settings.folder.log_key(key.public)
        except Misconfigured:
            if self._charters.read(self._log).log_key == key:  # else it was rotated meanwhile
                raise
        self._grants.refresh()  # for the folder's copy
        with suppress(VerificationFailed):  # the writer may be in the middle of the same file
            published.keep_up(self._log)
        return True

    async def _write(self, store: Store) -> None:
        """Open the writer and run the append loop.

        The last published checkpoints are collected only now, when no earlier writer can add to
        them.
        """
        settings = self._settings
        mark = PublishedMark(self._bus, settings.ledger, settings.stream_replicas)
        gateways = (await self._instances.hear("gateway", timeout=1)).values()
        heard = [await mark.read(), *(status and status.get("checkpoint") for status in gateways)]
        opening = asyncio.to_thread(
            Writer,
            settings.folder,
            settings.ledger,
            settings.thresholds,
            store=store,
            heard=[note for note in heard if isinstance(note, str)],
        )
        with await opening as writer:
            await asyncio.to_thread(self._grants.mend)
            logger.info("writing %s from record %d on", self._storage.name, writer.size)
            size = writer.size
            try:
                await AppendLoop(settings, writer, self._bus, self._metrics, mark).run()
            finally:
                self._trouble = "" if writer.size > size else self._trouble
