"""Runs the summaries: keeps the rows, answers from them, and tells people."""

import asyncio
import logging
import time
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from deedlog.errors import Unavailable
from deedlog.log import Log
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.following.tables import is_sound
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.summaries.answering import NAME, answering
from deedlog_services.summaries.keeper import Keeper
from deedlog_services.summaries.settings import SummariesSettings as Settings

VERSION = f"4 {version('genai-prices')}"  # rows hold what its table gave
_LEAST_PAUSE, _LONGEST_PAUSE, _LULL = 0.5, 10.0, 0.1
logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    log, targets = settings.open_log(), None
    if settings.notify:  # httpx is 7 MB
        from deedlog_services.summaries.notify.targets import targets_of
        from deedlog_services.summaries.notify.telling import Notifier

        targets = targets_of(settings)
    async with connect(settings, NAME) as bus:
        await wait_for_charter(log, bus, settings)
        bookmark = await asyncio.to_thread(
            Bookmark, settings, NAME, log, VERSION, {"rows.db": is_sound}
        )
        keeper, hurry = await asyncio.to_thread(Keeper, log, bookmark), asyncio.Event()
        notifier = Notifier(settings, bus, keeper, targets) if targets else None

        def status() -> dict[str, Any]:
            hurry.set()  # whoever asks may be waiting for it
            return keeper.status() | {"unsent": notifier.unsent if notifier else 0}

        async with answering(bus, keeper), kept_running(notifier.jobs() if notifier else {}):
            await bus.report(NAME, status)
            await _follow(keeper, bookmark, hurry)


async def _follow(keeper: Keeper, bookmark: Bookmark, hurry: asyncio.Event) -> None:
    """It rests for twice as long as it worked, so that a run that comes in parts, with its
    conclusions after it, is not summed up for each of them."""
    trouble = ""
    while True:
        hurry.clear()
        bookmark.check()
        began = time.monotonic()
        try:
            await keeper.read(lambda _: None, patience=None)
            trouble = ""
        except Unavailable as error:
            if trouble != (trouble := str(error)):
                logger.warning("at record %d, will try again: %s", keeper.position, trouble)
        pause = min(max(_LEAST_PAUSE, 2 * (time.monotonic() - began)), _LONGEST_PAUSE)
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(pause):
                await hurry.wait()
                await _lull(keeper.log)


async def _lull(log: Log) -> None:
    size = None
    while size != (size := await asyncio.to_thread(log.size)):
        await asyncio.sleep(_LULL)
