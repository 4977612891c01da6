"""Follows the log for all that the explainer records by itself."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog.log import Log
from services.runtime.follower import Bookmark, Follower

VERSION = "1"
# Given each page of envelopes, perhaps twice. It returns once what it makes of them is recorded.
Maker = Callable[[list[Record]], Awaitable[None]]


class Explainer(Follower):
    """It keeps no files but its position: the log says what has been concluded already."""

    name = "explainer"
    reads_content = False

    def __init__(self, log: Log, bookmark: Bookmark, makers: Sequence[Maker]) -> None:
        super().__init__(log, bookmark)
        self._makers = makers

    async def apply(self, records: list[Record]) -> None:
        for maker in self._makers:
            await maker(records)


async def check_size(log: Log, size: int | None) -> None:
    """Refuse a question about records that this reader of the log cannot see yet."""
    if size and await asyncio.to_thread(log.size) < size:
        raise Unavailable(f"the log does not have {size:,} records yet")
