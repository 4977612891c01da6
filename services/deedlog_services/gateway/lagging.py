"""Tells which followers have yet to draw the conclusions that an answer across episodes rests on.

Such an answer does not wait, since under steady traffic some run is always in progress. It names
those followers instead: in the header `Deedlog-Behind` and, in JSON, under `behind`.
"""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from itertools import compress

from deedlog.log import PAGE_RECORDS, Log, Selection, Tag
from deedlog_services.runtime.bus import Bus

BEHIND: ContextVar[tuple[str, ...]] = ContextVar("behind", default=())  # for the request in hand
_STATUS_SECONDS = 1


def _has_spans(log: Log, start: int) -> bool:
    """Whether the log may hold a span from `start` on.

    Spans have no index of their own, so a backlog of a whole page is assumed to hold some.
    """
    page = log.select(Selection(start, content=False))
    return len(page) == PAGE_RECORDS or any(record.is_span for record in page)


def _has_outcomes(log: Log, start: int) -> bool:
    tags = (Tag.type("episode.ended"), Tag.type("review"))
    return any(log.first(Selection(start, tag=tag, content=False)) for tag in tags)


_HAS_WORK: dict[str, Callable[[Log, int], bool]] = {
    "bridge": _has_spans,
    "evaluator": _has_outcomes,
}


async def followers_with_work(bus: Bus, log: Log, last_seen: dict[str, int]) -> tuple[str, ...]:
    """The names of the followers whose backlog could change an answer across episodes.

    `last_seen` maps each follower that should be running to its last known position, which is used
    if the follower does not answer.
    """
    recorded = await asyncio.to_thread(log.at)

    async def has_work(name: str) -> bool:
        status = await bus.status(name, _STATUS_SECONDS)
        position = status["position"] if status else last_seen[name]
        is_behind = position < recorded.size()
        # This follower catches up before each answer. Only its search for heavy runs' faults lags.
        if name == "summaries":
            return bool(status and status["searching"])
        return is_behind and await asyncio.to_thread(_HAS_WORK[name], recorded, position)

    names = [name for name in (*_HAS_WORK, "summaries") if name in last_seen]
    return tuple(compress(names, await asyncio.gather(*map(has_work, names))))
