"""Feeds the projection from the log."""

import asyncio
import time
from functools import partial
from typing import Any

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog.log import Log
from deedlog_services.graph.projection import PARTS, VERSION, GraphProjection, is_damage
from deedlog_services.runtime.following.bookmark import Bookmark, condemn
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.runtime.settings import Settings

_REST_FACTOR = 4  # times as long as the work took
_MAX_REST_SECONDS = 5


async def _project(projection: GraphProjection, records: list[Record]) -> float:
    """Apply the records, and return the seconds of a core that this took."""

    def apply() -> float:
        began = time.thread_time()
        projection.apply(records)
        return time.thread_time() - began

    try:
        return await asyncio.to_thread(apply)
    except (OSError, RuntimeError) as error:
        if is_damage(str(error)):
            raise condemn(projection.folder / "store") from None
        raise


class _NamedGraphsFollower(Follower):
    """The follower for the store of named graphs. `NamedGraphs` drives it on demand."""

    name = "store of named graphs"
    reads_content = False

    def __init__(self, log: Log, settings: Settings) -> None:
        super().__init__(log, Bookmark(settings, "graph/named", log, VERSION, PARTS))
        self.projection = GraphProjection(self.bookmark.folder, log, named=True)

    async def apply(self, records: list[Record]) -> None:
        await _project(self.projection, records)


class NamedGraphs:
    """The store of named graphs, which is built and updated only when a query needs it."""

    def __init__(self, log: Log, settings: Settings) -> None:
        self._open = partial(_NamedGraphsFollower, log, settings)
        self._graphs: _NamedGraphsFollower | None = None
        self._work: asyncio.Task[None] | None = None

    def check(self) -> None:
        if self._graphs:
            self._graphs.bookmark.check()

    async def reaching(self, size: int, timeout: float = 45) -> GraphProjection:
        """Return the projection once it has reached `size`. The work goes on if the caller gives
        up.
        """
        try:
            async with asyncio.timeout(timeout):
                while not (self._graphs and self._graphs.bookmark.position >= size):
                    if self._work is None or self._work.done():
                        self._work = asyncio.create_task(self._reach(size))
                    await asyncio.shield(self._work)
                return self._graphs.projection
        except TimeoutError:
            reached = self._graphs.bookmark.position if self._graphs else 0
            raise Unavailable(
                f"named graphs are made when a query asks for them, and have reached record "
                f"{reached:,} of {size:,}; try again soon"
            ) from None

    async def _reach(self, size: int) -> None:
        graphs = self._graphs = self._graphs or await asyncio.to_thread(self._open)
        while (position := graphs.bookmark.position) < size:
            await graphs.advance(await graphs.take_page(position))


class GraphFollower(Follower):
    """The follower that keeps the main graph store level with the log.

    It rests between rounds, unless it has a backlog or a query is waiting.

    Each round flushes the store. Resting gathers the events that arrive singly, so that following
    them takes a bounded share of a core.
    """

    name = "graph"
    reads_content = False

    def __init__(
        self, log: Log, bookmark: Bookmark, settings: Settings, endpoint: dict[str, str]
    ) -> None:
        super().__init__(log, bookmark)
        self.projection = GraphProjection(bookmark.folder, log)
        self.named = NamedGraphs(log, settings)
        self._endpoint = endpoint

    async def apply(self, records: list[Record]) -> None:
        seconds = await _project(self.projection, records)
        self.rest_after(records, min(_REST_FACTOR * seconds, _MAX_REST_SECONDS))

    async def advance(self, position: int) -> None:
        await super().advance(position)
        self.named.check()

    def status(self) -> dict[str, Any]:
        return super().status() | self._endpoint
