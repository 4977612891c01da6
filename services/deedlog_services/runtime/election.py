"""Lets one instance of a service do a duty, and another take it up when that one is gone.

Two may overlap for a moment, as when one wakes from a pause. So a duty must be safe to do twice;
the election only saves the waste. The ledger's writer, which may never overlap, is fenced instead.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from typing import Any

from deedlog.errors import Misconfigured
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.instances import InstanceRegistry
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.settings import Settings, instance

Duty = Callable[[], AbstractAsyncContextManager[object]]
_POLL_SECONDS = 0.25
logger = logging.getLogger(__name__)


class Election:
    """Chooses one leader among the instances of a service, by comparing their statuses.

    The other instances are standbys. `is_rival` says from its status whether an instance competes
    with this one.
    """

    def __init__(
        self,
        bus: Bus,
        roll: InstanceRegistry,
        service: str,
        is_rival: Callable[[dict[str, Any]], bool] = lambda _: True,
    ) -> None:
        # The log position that the leader has reached, as last heard by a standby.
        self.position = 0
        self._bus = bus
        self._instances = roll
        self._service = service
        self._is_rival = is_rival
        self._name = instance(service, os.getpid())

    @property
    def leads(self) -> bool:
        return not self._bus.is_standby

    async def left_to_the_leader(self, size: int) -> bool:
        """Wait until the leader has reached `size` (True), or until this instance leads (False)."""
        while not self.leads and self.position < size:
            await asyncio.sleep(0.05)
        return not self.leads

    @asynccontextmanager
    async def held(self, duty: Duty = nullcontext) -> AsyncIterator[None]:
        """Do the duty whenever this instance leads. Enter it before reporting on the bus."""
        async with AsyncExitStack() as active_duty:

            async def keep() -> None:
                while True:
                    await asyncio.sleep(_POLL_SECONDS)
                    if (leads := await self._should_lead()) and not self.leads:
                        logger.info("this %s takes over", self._service)
                        await active_duty.enter_async_context(duty())
                    elif self.leads and not leads:
                        await active_duty.aclose()
                    self._bus.is_standby = not leads

            other_status = await self._bus.status(self._service)
            self._bus.is_standby = bool(other_status and self._is_rival(other_status))
            if self.leads:
                await active_duty.enter_async_context(duty())
            async with kept_running({"the election": keep}):
                yield

    async def _should_lead(self) -> bool:
        """A leader keeps the lead. Among several leaders, or with none, the first by name wins."""
        statuses = await self._instances.hear(self._service, but=self._name)
        rivals = {
            name: status for name, status in statuses.items() if status and self._is_rival(status)
        }
        leaders = {name: status for name, status in rivals.items() if not status.get("standby")}
        self.position = max(
            [self.position, *(status.get("position", 0) for status in leaders.values())]
        )
        if leaders and not self.leads:
            return False
        return all(self._name < name for name in (leaders if self.leads else rivals))


async def wait_for_folder(settings: Settings, service: str) -> None:
    """Wait until no other process of this service is using the data folder.

    This applies only if the ledger is on a database server.
    """
    has_logged = False
    while settings.folder.server:
        try:
            return settings.folder.lock(service).close()
        except Misconfigured:
            if not has_logged:
                logger.info("another %s is using %s, so this one waits", service, settings.dir)
            has_logged = True
            await asyncio.sleep(_POLL_SECONDS)
