"""Reads the log in order and hands it to a projection, woken by checkpoint announcements."""

import asyncio
import contextlib
import itertools
import logging
import time
from abc import ABC, abstractmethod
from typing import Any

from nats.aio.msg import Msg

from deedlog.errors import Unavailable
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log, Selection
from deedlog.proofs import Checkpoint
from deedlog_models.analysis.cache import AnalysedLog
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.bookmark import NOT_A_RECORDS_FAULT, Bookmark
from deedlog_services.runtime.following.heavy_queue import HeavyEpisodeQueue
from deedlog_services.runtime.mark import guard_reads
from deedlog_services.runtime.settings import Settings

_POLL_SECONDS = 0.5  # in case an announcement is lost
logger = logging.getLogger(__name__)


async def wait_for_charter(log: Log, bus: Bus, settings: Settings) -> Charter:
    """Wait until the ledger can be read and holds all that was published, and return its
    charter.
    """
    await guard_reads(bus, settings, log)
    attempts = itertools.count()
    while True:
        try:
            return await asyncio.to_thread(lambda: Charter.read(log.at()))
        except Unavailable as error:
            if next(attempts) % 300 == 100:
                logger.warning("waiting for the ledger: %s", error)
            await asyncio.sleep(0.1)


async def wait_for_follower(bus: Bus, name: str, size: int, timeout: float) -> None:
    """Wait until the named follower has reached `size`, unless it is down or the time runs out."""
    deadline = time.monotonic() + timeout
    while (
        (status := await bus.status(name))
        and status["position"] < size
        and time.monotonic() <= deadline
    ):
        await asyncio.sleep(0.05)


class Follower(ABC):
    """The base class of a service that reads the log page by page and applies it to a projection.

    Any record may be given to `apply` twice.
    """

    name: str
    # A follower that reads no content is also spared the spans, which are nothing but content.
    reads_content = True

    def __init__(self, log: Log, bookmark: Bookmark) -> None:
        self.log = log
        self.bookmark = bookmark
        self.heavy_episodes = HeavyEpisodeQueue(bookmark)
        self._wake = asyncio.Event()
        self._hurried = asyncio.Event()
        self._applied = bookmark.position
        self._wanted_size = 0
        self._rest_seconds = 0.0

    @abstractmethod
    async def apply(self, records: list[Record]) -> None:
        """Take in the next records. After `Unavailable` it is given the same ones again."""

    async def advance(self, position: int) -> None:
        """Save the position after a page, and then rest if `rest_after` asked for that.

        Everything before `position` has been applied. This is also called while the log is quiet.
        """
        # Work that is set aside holds the position, so that a restart takes it up again.
        held = self.heavy_episodes.first_index
        done = position if held is None else max(min(held, position), self.bookmark.position)
        if done != self.bookmark.position:
            await asyncio.to_thread(self.bookmark.save, done)
        self._applied = position
        self.bookmark.note_progress()
        rest, self._rest_seconds = self._rest_seconds, 0
        self._hurried.clear()
        if rest and self._wanted_size <= position:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await self._hurried.wait()

    def rest_after(self, records: list[Record], seconds: float) -> None:
        """Let more records gather after these, unless there is a backlog or somebody waits."""
        if records[-1].index + 1 - self._applied < PAGE_RECORDS:
            self._rest_seconds = seconds

    def status(self) -> dict[str, Any]:
        return self.bookmark.status()

    def hurry_to(self, size: int) -> None:
        """Somebody waits for the records before `size`, so take no rest until they are applied."""
        self._wake.set()
        if size > self._applied:
            self._wanted_size = max(self._wanted_size, size)
            self._hurried.set()

    def has_reached(self, size: int, episode: str | None) -> bool:
        """Whether an answer, about this episode if one is named, would reflect `size` records."""
        return self.bookmark.position >= size

    async def catch_up(
        self, size: int, timeout: float | None = 45, episode: str | None = None
    ) -> None:
        """Wait until `has_reached` is true."""
        self.hurry_to(size)
        try:
            async with asyncio.timeout(timeout):
                while not self.has_reached(size, episode):
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise Unavailable(
                f"the {self.name} has reached record {self.bookmark.position:,} of {size:,}; "
                "try again when `deedlog status` shows that it has caught up"
            ) from None

    async def follow(self, bus: Bus) -> None:
        """Report this follower's status on the bus, and follow the log until cancelled."""

        async def wake(announcement: Msg) -> None:
            self._wake.set()
            size = Checkpoint.unverified(announcement.data.decode()).size
            if size - self._applied >= PAGE_RECORDS:  # a full page has gathered, so rest no more
                self.hurry_to(self._applied + 1)

        await bus.listen(bus.subjects.checkpoints, wake)
        await bus.report(self.name, self.status)
        cursor, trouble = self.bookmark.position, ""
        while True:
            self._wake.clear()
            self.bookmark.check()
            try:
                before, cursor = cursor, await self.take_page(cursor)
                await self.advance(cursor)
            except Unavailable as error:
                if trouble != (trouble := str(error)):
                    logger.warning("at record %d, will try again: %s", cursor, trouble)
                await asyncio.sleep(_POLL_SECONDS)
                continue
            trouble = ""
            if cursor == before:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._wake.wait()

    async def next_page(self, cursor: int) -> list[Record]:
        return await asyncio.to_thread(
            self.log.select, Selection(cursor, content=self.reads_content)
        )

    async def take_page(self, cursor: int) -> int:
        """Apply the next records, if there are any, and return the index that follows them."""
        page = await self.next_page(cursor)
        if page:
            # The page's last record is always kept, since followers take their position from it.
            taken = [record for record in page[:-1] if self.reads_content or not record.is_span]
            await self._apply_or_isolate([*taken, page[-1]])
            if isinstance(self.log, AnalysedLog):  # so that it lets go of what has been erased
                await asyncio.to_thread(self.log.cache.catch_up, page[-1].index + 1)
        return page[-1].index + 1 if page else cursor

    async def _apply_or_isolate(self, records: list[Record]) -> None:
        """Halve a page that fails until the record at fault stands alone, and pass over that."""
        try:
            await self.apply(records)
        except NOT_A_RECORDS_FAULT:
            raise
        except Exception:
            if half := len(records) // 2:
                await self._apply_or_isolate(records[:half])
                await self._apply_or_isolate(records[half:])
            else:
                logger.exception("record %d is passed over", records[0].index)
                self.bookmark.pass_over(records[0].index)


async def check_size(log: Log, size: int | None) -> None:
    """Refuse a question about records that this reader of the log cannot see yet."""
    if size and await asyncio.to_thread(log.size) < size:
        raise Unavailable(f"the log does not have {size:,} records yet")
