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
_LOOK_EVERY = 0.25
logger = logging.getLogger(__name__)


class Election:
    def __init__(
        self,
        bus: Bus,
        roll: InstanceRegistry,
        service: str,
        is_rival: Callable[[dict[str, Any]], bool] = lambda _: True,
    ) -> None:
        self.position = 0  # that the leader has reached, as last heard by a standby
        self._bus = bus
        self._roll = roll
        self._service = service
        self._is_rival = is_rival
        self._name = instance(service, os.getpid())

    @property
    def leads(self) -> bool:
        return not self._bus.is_standby

    async def left_to_the_leader(self, size: int) -> bool:
        """Wait until the leader has passed `size`, or this instance leads. True for the first."""
        while not self.leads and self.position < size:
            await asyncio.sleep(0.05)
        return not self.leads

    @asynccontextmanager
    async def held(self, duty: Duty = nullcontext) -> AsyncIterator[None]:
        """Do the duty whenever this instance leads. Enter it before reporting on the bus."""
        async with AsyncExitStack() as doing:

            async def keep() -> None:
                while True:
                    await asyncio.sleep(_LOOK_EVERY)
                    if (leads := await self._should_lead()) and not self.leads:
                        logger.info("this %s takes over", self._service)
                        await doing.enter_async_context(duty())
                    elif self.leads and not leads:
                        await doing.aclose()
                    self._bus.is_standby = not leads

            first = await self._bus.status(self._service)
            self._bus.is_standby = bool(first and self._is_rival(first))
            if self.leads:
                await doing.enter_async_context(duty())
            async with kept_running({"the election": keep}):
                yield

    async def _should_lead(self) -> bool:
        """Whoever leads goes on. Among several that do, or none, the first by name prevails."""
        heard = await self._roll.hear(self._service, but=self._name)
        rivals = {name: it for name, it in heard.items() if it and self._is_rival(it)}
        leaders = {name: it for name, it in rivals.items() if not it.get("standby")}
        self.position = max([self.position, *(it.get("position", 0) for it in leaders.values())])
        if leaders and not self.leads:
            return False
        return all(self._name < name for name in (leaders if self.leads else rivals))


async def wait_for_folder(settings: Settings, service: str) -> None:
    """If the ledger is on a server, a second follower in one folder waits for the first's files."""
    has_said = False
    while settings.folder.server:
        try:
            return settings.folder.lock(service).close()
        except Misconfigured:
            if not has_said:
                logger.info("another %s is using %s, so this one waits", service, settings.dir)
            has_said = True
            await asyncio.sleep(_LOOK_EVERY)
