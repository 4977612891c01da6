"""Feeds the projection from the log."""

import asyncio
import contextlib
import time
from typing import Any

from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log
from services.graph.projection import Projection, is_damage
from services.runtime.following.bookmark import Bookmark, condemn
from services.runtime.following.follower import Follower

_REST = 4  # times as long as the work took
_MAX_REST_SECONDS = 5


class GraphFollower(Follower):
    """Rests between rounds, unless it has a backlog or a query is waiting.

    A round describes each episode that has grown as a whole. Resting gathers the events of a long
    one that arrive singly, so that following it takes a bounded share of a core.
    """

    name = "graph"
    reads_content = False

    def __init__(self, log: Log, bookmark: Bookmark, endpoint: dict[str, str]) -> None:
        super().__init__(log, bookmark)
        self.projection = Projection(bookmark.folder, log)
        self._endpoint = endpoint
        self._rest = 0.0
        self._wanted = 0
        self._asked = asyncio.Event()

    async def apply(self, records: list[Record]) -> None:
        began = time.process_time()
        try:
            await asyncio.to_thread(self.projection.apply, records)
        except (OSError, RuntimeError) as error:
            if is_damage(str(error)):
                raise condemn(self.bookmark.folder / "store") from None
            raise
        if len(records) < PAGE_RECORDS:
            self._rest = min(_REST * (time.process_time() - began), _MAX_REST_SECONDS)

    async def advance(self, position: int) -> None:
        await super().advance(position)
        rest, self._rest = self._rest, 0
        self._asked.clear()
        if rest and self._wanted <= position:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await self._asked.wait()

    async def catch_up(self, size: int, timeout: float = 45) -> None:
        if size > self.bookmark.position:
            self._wanted = max(self._wanted, size)
            self._asked.set()
            await super().catch_up(size, timeout)

    def status(self) -> dict[str, Any]:
        return super().status() | self._endpoint
