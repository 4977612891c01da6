"""Follows the log for all that the explainer records by itself."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog.log import Log, Selection
from deedlog_models.episodes.content import CALLS
from deedlog_services.explainer.aside import Aside
from deedlog_services.explainer.links import LinkIndex
from deedlog_services.explainer.recollection import Recollection
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import Conclusions
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.runtime.following.tables import is_sound

VERSION = "1"
LINKS_VERSION = "2"
LINKS_PARTS = {"links.db": is_sound, "recollection.db": is_sound}
_PATIENCE_SECONDS = 10  # of a question, for the links among the records that it is about
# Given each page of envelopes, perhaps twice. It returns once what it makes of them is recorded.
Maker = Callable[[list[Record]], Awaitable[None]]


class Linker(Follower):
    """Keeps the side tables. It has a position of its own, so that no wait for a precedent holds
    a link back."""

    name = "linker"
    reads_content = False

    def __init__(self, log: Log, bookmark: Bookmark, conclusions: Conclusions) -> None:
        super().__init__(log, bookmark)
        self._index = LinkIndex(log, bookmark.folder / "links.db")
        self.recollection = Recollection(log, bookmark.folder / "recollection.db")
        self._conclusions = conclusions

    async def apply(self, records: list[Record]) -> None:
        await self._conclusions.record(await asyncio.to_thread(self._take, records))

    def _take(self, records: list[Record]) -> list[dict[str, Any]]:
        self.recollection.take(records)
        calls = [each.index for each in records if each.event.type in CALLS]
        read = self.log.scan(Selection(calls[0], calls[-1] + 1)) if calls else ()
        wanted = set(calls)
        whole = {each.index: each for each in read if each.index in wanted}
        return self._index.take([whole.get(each.index, each) for each in records])

    async def is_current(self) -> bool:
        """Wait a little for the links among all that the log now holds."""
        with suppress(Unavailable):
            await self.catch_up(await asyncio.to_thread(self.log.size), _PATIENCE_SECONDS)
            return True
        return False


class Explainer(Follower):
    """It keeps only its position: the log says what has been concluded already."""

    name = "explainer"
    reads_content = False

    def __init__(
        self, log: Log, bookmark: Bookmark, linker: Linker, makers: Sequence[Maker], aside: Aside
    ) -> None:
        super().__init__(log, bookmark)
        self._linker = linker
        self._makers = makers
        self._aside = aside

    def status(self) -> dict[str, Any]:
        own, links = super().status(), self._linker.status()
        position, failures = (
            min(own["position"], links["position"]),
            own["failures"] + links["failures"],
        )
        return links | own | {"position": position, "failures": failures}

    async def advance(self, position: int) -> None:
        """What is set aside holds the position, so that a restart takes it up again."""
        if (held := self._aside.first) is None or held != self.bookmark.position:
            await super().advance(position if held is None else held)

    async def apply(self, records: list[Record]) -> None:
        await self._linker.catch_up(records[-1].index + 1)  # a packet's fault follows the links
        for maker in self._makers:
            await maker(records)


async def check_size(log: Log, size: int | None) -> None:
    """Refuse a question about records that this reader of the log cannot see yet."""
    if size and await asyncio.to_thread(log.size) < size:
        raise Unavailable(f"the log does not have {size:,} records yet")
