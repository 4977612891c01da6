"""Answers the bus's questions across episodes, from the summaries' rows."""

import asyncio
from collections.abc import Callable

from deedlog_models.questions import ListQuestion
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.follower import wait_for_follower
from deedlog_services.runtime.queries import Answered, Asked, BusQuery
from deedlog_services.summaries.answers import lists, notices, parties, report, trends
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.projection import SummaryProjection

_FOLLOWER_WAIT_SECONDS = {
    "linker": 10,
    "evaluator": 30,
}  # for which a question waits for their conclusions
_QUERIES_NOT_NEEDING_FAULTS = (queries.NAMES, queries.INBOX, queries.TEAMS, queries.READINESS)


def _needs_faults(query: object, asked: object) -> bool:
    """Whether an answer would be wrong without the faults that a worker is still searching for."""
    if isinstance(asked, ListQuestion):
        return asked.failed is not None or bool(asked.failure or asked.fault or asked.counted)
    return query not in _QUERIES_NOT_NEEDING_FAULTS


async def answer_queries(bus: Bus, projection: SummaryProjection) -> None:
    """Subscribe to every query that the summaries answer."""

    async def offer(
        query: BusQuery[Asked, Answered],
        answer: Callable[[RowsAt, Asked], Answered],
        after: str = "",
    ) -> None:
        async def handle(asked: Asked) -> Answered:
            if after:
                size = await asyncio.to_thread(projection.log.size)
                await wait_for_follower(bus, after, size, _FOLLOWER_WAIT_SECONDS[after])
            needs_faults = _needs_faults(query, asked)
            return await projection.read(
                lambda rows: answer(rows, asked), needs_faults=needs_faults
            )

        await bus.answer(query, handle)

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
