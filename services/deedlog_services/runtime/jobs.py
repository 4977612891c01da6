"""Background work that outlives its own failures."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

from deedlog.errors import Unavailable

Job = Callable[[], Awaitable[None]]
_LONGEST_PAUSE = 30.0
logger = logging.getLogger(__name__)


@asynccontextmanager
async def kept_running(jobs: Mapping[str, Job]) -> AsyncIterator[None]:
    """Run jobs beside the block. One that fails is started again; one that returns is done."""
    tasks = [asyncio.create_task(_restart_on_failure(name, job)) for name, job in jobs.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class CallersWork:
    """A block of work for one caller, which can be cancelled when that caller leaves.

    If `end_with_caller` has been called and the caller leaves, the block is cancelled and ends
    without an error.
    """

    def __init__(self) -> None:
        self._ending = asyncio.timeout(None)
        self._may_end = self._has_left = self._is_over = False

    async def __aenter__(self) -> Self:
        await self._ending.__aenter__()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *error: Any) -> bool:
        was_ended, self._is_over = self._is_over, True
        try:
            await self._ending.__aexit__(kind, *error)
        except TimeoutError:
            return True
        return was_ended and kind is not None and issubclass(kind, Exception)

    def end_with_caller(self) -> None:
        """Allow the block to be cancelled when its caller leaves, or at once if it has left."""
        self._may_end = True
        self._end_if_due()

    def caller_has_left(self) -> None:
        """Note that the caller has left, which cancels the block if that is allowed."""
        self._has_left = True
        self._end_if_due()

    def _end_if_due(self) -> None:
        if self._may_end and self._has_left and not self._is_over:
            self._is_over = True
            self._ending.reschedule(0)


async def until_one_ends(*works: Coroutine[Any, Any, None]) -> None:
    """Run coroutines together. The first to end cancels the others, and its error is raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def _restart_on_failure(name: str, job: Job) -> None:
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
