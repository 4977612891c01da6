"""Background work that outlives its own failures."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any

from deedlog.errors import Unavailable

Job = Callable[[], Awaitable[None]]
_LONGEST_PAUSE = 30.0
logger = logging.getLogger(__name__)


@asynccontextmanager
async def kept_running(jobs: Mapping[str, Job]) -> AsyncIterator[None]:
    """Run jobs beside the block. One that fails is started again; one that returns is done."""
    tasks = [asyncio.create_task(_keep(name, job)) for name, job in jobs.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def until_one_ends(*works: Coroutine[Any, Any, None]) -> None:
    """Run them together. The first to end cancels the others, and its error is raised."""
    tasks = [asyncio.create_task(each) for each in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def _keep(name: str, job: Job) -> None:
    pause = 0.0
    while True:
        started = time.monotonic()
        try:
            return await job()
        except Unavailable as error:
            logger.warning("%s failed, and will be started again: %s", name, error)
        except Exception:
            logger.exception("%s failed, and will be started again", name)
        steady = time.monotonic() - started > _LONGEST_PAUSE
        pause = min((0 if steady else pause) * 2 + 0.25, _LONGEST_PAUSE)
        await asyncio.sleep(pause)
