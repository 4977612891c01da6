"""Work on heavy episodes, done beside a follower's loop so that it holds up no other episode."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from deedlog_services.runtime.following.bookmark import NOT_A_RECORDS_FAULT, Bookmark

logger = logging.getLogger(__name__)


class HeavyEpisodeQueue:
    """Holds the heavy episodes that a follower has put off, and works on them one at a time.

    The queue is in memory. So the follower saves no position past `first_index`, and after a
    restart it reads the records again that called for the work.
    """

    def __init__(self, bookmark: Bookmark) -> None:
        self._bookmark = bookmark
        self._waiting: dict[str, int] = {}  # by episode: the first record that called for the work
        self._in_progress: dict[str, int] = {}
        self._has_work = asyncio.Event()

    def __len__(self) -> int:
        return len(self._in_progress) + len(self._waiting)

    def __contains__(self, episode: object) -> bool:
        return episode in self._in_progress or episode in self._waiting

    @property
    def first_index(self) -> int | None:
        """The earliest record whose work is not done yet."""
        return min((*self._in_progress.values(), *self._waiting.values()), default=None)

    def add(self, episode: str, index: int) -> None:
        self._waiting.setdefault(episode, index)
        self._has_work.set()

    async def work(self, work_on: Callable[[str], Awaitable[None]]) -> None:
        """Work on each episode in turn, until cancelled. One that fails is passed over."""
        while True:
            while not self._waiting:
                self._has_work.clear()
                await self._has_work.wait()
            episode = next(iter(self._waiting))
            self._in_progress[episode] = index = self._waiting.pop(episode)
            try:
                await work_on(episode)
            except NOT_A_RECORDS_FAULT:
                self._waiting[episode] = index
                raise
            except Exception:
                logger.exception("record %d is passed over", index)
                self._bookmark.pass_over(index)
            finally:
                self._in_progress.clear()
