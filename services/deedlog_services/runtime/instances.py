"""Collects the status of every instance of a service. A plain request hears only the quickest."""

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

# The status is None for an instance that is connected but does not answer.
StatusByInstance = dict[str, dict[str, Any] | None]
# An instance also announces itself as it starts, so a roll call only makes up for a lost
# announcement.
_ROLL_CALL_SECONDS = 5


class InstanceRegistry:
    """The names of the service instances on the bus, learnt from their announcements."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._names: set[str] = set()

    async def hear(self, service: str, timeout: float = 3, but: str = "") -> StatusByInstance:
        """Ask each instance of a service for its status, except the instance named `but`.

        An instance that has left the bus is forgotten.
        """
        names = sorted(
            name for name in self._names if name.startswith(f"{service}-") and name != but
        )
        replies = await asyncio.gather(*(self._ask(name, timeout) for name in names))
        heard = {
            name: status for name, status in zip(names, replies, strict=True) if name in self._names
        }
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

    async def _note_announcement(self, message: Msg) -> None:
        if TOKEN.fullmatch(name := message.data.decode(errors="replace")):
            self._names.add(name)

    async def _keep_calling_roll(self) -> None:
        while True:
            with suppress(nats.errors.Error):
                await self._bus.connection.publish(self._bus.subjects.status(ROLL_CALL))
            await asyncio.sleep(_ROLL_CALL_SECONDS)


@asynccontextmanager
async def tracking_instances(bus: Bus) -> AsyncIterator[InstanceRegistry]:
    """Provide an `InstanceRegistry` that is kept up to date while the block runs."""
    registry = InstanceRegistry(bus)
    await bus.listen(bus.subjects.status(PRESENT), registry._note_announcement)
    async with kept_running({"calling the roll": registry._keep_calling_roll}):
        yield registry
