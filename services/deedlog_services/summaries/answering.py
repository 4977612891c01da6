"""Answers the bus's questions across episodes, in the follower or else in the gateway."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from deedlog_ledger.store import SignedLog
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.follower import wait_for_follower
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.queries import Answered, Asked, BusQuery
from deedlog_services.summaries.answers import lists, notices, parties, report, trends
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.keeper import Keeper

NAME = "summaries"
_LOOK_EVERY = 2
_SECONDS = {"linker": 10, "evaluator": 30}  # for which a question waits for their conclusions
logger = logging.getLogger(__name__)


@asynccontextmanager
async def answering(bus: Bus, keeper: Keeper) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:

        async def offer(
            query: BusQuery[Asked, Answered],
            answer: Callable[[RowsAt, Asked], Answered],
            after: str = "",
        ) -> None:
            async def handle(asked: Asked) -> Answered:
                if after:
                    size = await asyncio.to_thread(keeper.log.size)
                    await wait_for_follower(bus, after, size, _SECONDS[after])
                return await keeper.read(lambda rows: answer(rows, asked))

            stack.push_async_callback(await bus.answer(query, handle))

        await offer(queries.EPISODES, lists.episodes)
        await offer(queries.NAMES, lists.names)
        await offer(queries.INBOX, lists.inbox)
        await offer(queries.TEAMS, lists.by_team)
        await offer(queries.ACROSS, parties.across, after="linker")
        await offer(queries.RELIABILITY, parties.reliability, after="evaluator")
        await offer(queries.READINESS, parties.readiness)
        await offer(queries.FAILURES, trends.failures, after="linker")
        await offer(queries.COMPARE, trends.compare)
        await offer(queries.REPORT, report.figures)
        await offer(queries.TOTALS, report.totals)
        await offer(queries.NOTICES, notices.latest)
        yield


@asynccontextmanager
async def standing_in(bus: Bus, log: SignedLog) -> AsyncIterator[None]:
    """Answer whenever no follower does, from rows made in memory once they are asked for."""
    ready = asyncio.Event()

    async def until(is_running: bool) -> None:
        ready.set()
        while bool(await bus.status(NAME)) != is_running:
            await asyncio.sleep(_LOOK_EVERY)

    async def stand_in() -> None:
        while True:
            if await bus.status(NAME):
                await until(False)
            logger.info("no follower keeps the summaries, so they are kept here, in memory")
            async with answering(bus, Keeper(log)):
                await until(True)

    async with kept_running({"standing in for the summaries": stand_in}):
        await ready.wait()
        yield
