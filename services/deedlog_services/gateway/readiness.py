"""Tries whether the stream takes a message. A full one still looks sound to its consumer."""

import asyncio
import time

import nats.errors

from deedlog.errors import Unavailable
from deedlog_services.runtime.bus import Bus

_HOLDS_SECONDS = 1  # anyone may ask, and each try is a write


class StreamProbe:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._turn = asyncio.Lock()
        self._until, self._trouble = 0.0, ""

    async def check(self) -> None:
        async with self._turn:
            if time.monotonic() > self._until:
                try:
                    await self._bus.connection.jetstream(timeout=3).publish(
                        self._bus.subjects.probe
                    )
                    self._trouble = ""
                except nats.errors.Error as error:
                    self._trouble = getattr(error, "description", None) or str(error)
                self._until = time.monotonic() + _HOLDS_SECONDS
        if self._trouble:
            raise Unavailable(f"the stream takes no message: {self._trouble}")
