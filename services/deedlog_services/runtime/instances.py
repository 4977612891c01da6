"""Hears every instance of a service, where a plain request would hear only the quickest."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import nats.errors
from nats.aio.msg import Msg

from deedlog.bus.subjects import TOKEN
from deedlog.format import strictjson
from deedlog_services.runtime.bus import PRESENT, ROLL_CALL, Bus
from deedlog_services.runtime.jobs import kept_running

StatusByInstance = dict[
    str, dict[str, Any] | None
]  # by instance; None if it is connected and silent
_CALL_EVERY = 5  # an instance also speaks up as it starts, so this only makes up for a lost word


class InstanceRegistry:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._names: set[str] = set()

    async def hear(self, service: str, timeout: float = 3, but: str = "") -> StatusByInstance:
        """Each instance's status. One that has left the bus is forgotten."""
        names = sorted(it for it in self._names if it.startswith(f"{service}-") and it != but)
        replies = await asyncio.gather(*(self._ask(name, timeout) for name in names))
        heard = {name: it for name, it in zip(names, replies, strict=True) if name in self._names}
        if not (heard or but) and (reply := await self._bus.status(service, timeout)):
            return {service: reply}  # it has started, and not yet announced itself
        return heard

    async def _ask(self, name: str, timeout: float) -> dict[str, Any] | None:
        connection = self._bus.connection
        try:
            if connection.is_connected:
                reply = await connection.request(self._bus.subjects.status(name), b"{}", timeout)
                return dict(strictjson.loads(reply.data))
        except nats.errors.NoRespondersError:
            self._names.discard(name)
        except nats.errors.Error:
            pass
        return None

    async def _note(self, message: Msg) -> None:
        if TOKEN.fullmatch(name := message.data.decode(errors="replace")):
            self._names.add(name)

    async def _call(self) -> None:
        while True:
            with suppress(nats.errors.Error):
                await self._bus.connection.publish(self._bus.subjects.status(ROLL_CALL))
            await asyncio.sleep(_CALL_EVERY)


@asynccontextmanager
async def tracking_instances(bus: Bus) -> AsyncIterator[InstanceRegistry]:
    roll = InstanceRegistry(bus)
    await bus.listen(bus.subjects.status(PRESENT), roll._note)
    async with kept_running({"calling the roll": roll._call}):
        yield roll
