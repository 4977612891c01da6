"""Work on one long episode, done beside the follower so that it holds up no other episode."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import NOT_A_RECORDS_FAULT

logger = logging.getLogger(__name__)


class Aside:
    def __init__(self, bookmark: Bookmark) -> None:
        self._bookmark = bookmark
        self._waiting: dict[str, int] = {}  # by episode: the first record that called for the work
        self._in_hand: list[int] = []
        self._news = asyncio.Event()

    @property
    def first(self) -> int | None:
        return min((*self._in_hand, *self._waiting.values()), default=None)

    def add(self, episode: str, index: int) -> None:
        self._waiting.setdefault(episode, index)
        self._news.set()

    async def work(self, make: Callable[[str], Awaitable[None]]) -> None:
        while True:
            while not self._waiting:
                self._news.clear()
                await self._news.wait()
            episode = next(iter(self._waiting))
            self._in_hand = [index := self._waiting.pop(episode)]
            try:
                await make(episode)
            except NOT_A_RECORDS_FAULT:
                self._waiting[episode] = index
                raise
            except Exception:
                logger.exception("record %d is passed over", index)
                self._bookmark.pass_over(index)
            self._in_hand = []
