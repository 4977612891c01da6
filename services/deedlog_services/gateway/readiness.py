"""Checks that the stream accepts messages, by publishing one.

Asking the stream's consumer is not enough, since a full stream still looks healthy to it.
"""

import asyncio
import time

import nats.errors

from deedlog.errors import Unavailable
from deedlog_services.runtime.bus import Bus

_CACHE_SECONDS = 1  # a result is reused, since anyone may ask and each probe is a write


class StreamProbe:
    """Publishes a test message to the stream, at most once a second, and keeps the result."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._lock = asyncio.Lock()
        self._cached_until, self._trouble = 0.0, ""

    async def check(self) -> None:
        """Raise `Unavailable` if the stream did not accept the latest test message."""
        async with self._lock:
            if time.monotonic() > self._cached_until:
                try:
                    await self._bus.connection.jetstream(timeout=3).publish(
                        self._bus.subjects.probe
                    )
                    self._trouble = ""
                except nats.errors.Error as error:
                    self._trouble = getattr(error, "description", None) or str(error)
                self._cached_until = time.monotonic() + _CACHE_SECONDS
        if self._trouble:
            raise Unavailable(f"the stream takes no message: {self._trouble}")
