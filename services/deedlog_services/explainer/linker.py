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
# How long a question waits for the links among the records that it is about.
_PATIENCE_SECONDS = 10


class Linker(Follower):
    """The follower that infers and records links between calls of different episodes.

    It has a position of its own, so that no wait for a precedent holds a link back.
    """

    name = "linker"
    reads_content = False

    def __init__(self, log: Log, bookmark: Bookmark, conclusions: ConclusionRecorder) -> None:
        super().__init__(log, bookmark)
        self._index = LinkIndex(log, bookmark.folder / "links.db")
        self.tables = ExplainerTables(log, bookmark.folder / "recollection.db")
        self._conclusions = conclusions

    async def apply(self, records: list[Record]) -> None:
        await self._conclusions.record(await asyncio.to_thread(self._take, records))

    def _take(self, records: list[Record]) -> list[dict[str, Any]]:
        self.tables.take(records)
        calls = [record.index for record in records if record.event.type in CALLS]
        read = self.log.scan(Selection(calls[0], calls[-1] + 1)) if calls else ()
        wanted = set(calls)
        with_content = {record.index: record for record in read if record.index in wanted}
        return self._index.take([with_content.get(record.index, record) for record in records])

    async def is_current(self) -> bool:
        """Wait a little for the links among all that the log now holds. False if they are late."""
        with suppress(Unavailable):
            await self.catch_up(await asyncio.to_thread(self.log.size), _PATIENCE_SECONDS)
            return True
        return False
