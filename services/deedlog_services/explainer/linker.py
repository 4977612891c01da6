"""Follows the log to record links between episodes, and to keep the explainer's side tables."""

import asyncio
from contextlib import suppress
from typing import Any

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog.log import Log, Selection
from deedlog_models.episodes.content import CALLS
from deedlog_services.explainer.links import LinkIndex
from deedlog_services.explainer.tables import ExplainerTables
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.runtime.following.tables import is_sound

LINKS_VERSION = "3"
LINKS_PARTS = {"links.db": is_sound, "recollection.db": is_sound}
_PATIENCE_SECONDS = 10  # of a question, for the links among the records that it is about


class Linker(Follower):
    """It has a position of its own, so that no wait for a precedent holds a link back."""

    name = "linker"
    reads_content = False

    def __init__(self, log: Log, bookmark: Bookmark, conclusions: ConclusionRecorder) -> None:
        super().__init__(log, bookmark)
        self._index = LinkIndex(log, bookmark.folder / "links.db")
        self.recollection = ExplainerTables(log, bookmark.folder / "recollection.db")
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
