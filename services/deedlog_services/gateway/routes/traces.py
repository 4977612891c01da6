"""Recorded traces, and the episodes that the bridge makes of them."""

from typing import Annotated

from fastapi import Path, Query

from deedlog.answers.episodes import Placed, Reread, Spans
from deedlog.errors import NotFound
from deedlog.log import PAGE_RECORDS, TRACE_PREFIX, Selection
from deedlog_models.questions import TRACE_ID, AboutRereading, AboutTraces
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import current_name
from deedlog_services.gateway.wire import Limit, api
from deedlog_services.runtime import queries

router = api("traces")


@router.post("/v1/traces/episodes", dependencies=needs(Right.PUBLISH, also=Right.READ))
async def episodes(gateway: Gateway, asked: AboutTraces) -> Placed:
    """Publish these traces' runs without waiting for quiet, and name each one's episode."""
    return await gateway.ask(
        queries.TRACES, AboutTraces(traces=[trace.lower() for trace in asked.traces])
    )


@router.post("/v1/reread", dependencies=needs(Right.ADMIN, recorded=True))
async def reread(gateway: Gateway, asked: AboutRereading) -> Reread:
    """Read some traces' spans again, and record corrections. Ask on while `next` is given."""
    if asked.episode:
        name = await current_name(gateway, asked.episode)
        asked = asked.model_copy(update={"episode": name})
    return await gateway.ask(queries.REREAD, asked)


@router.get("/v1/traces/{trace}", dependencies=needs(Right.READ))
def spans(
    gateway: Gateway,
    trace: Annotated[str, Path(pattern=TRACE_ID)],
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Limit = PAGE_RECORDS,
) -> Spans:
    """A page of a trace's spans, as they were recorded."""
    episode = TRACE_PREFIX + trace.lower()
    last = gateway.log.first(Selection(episode=episode, reverse=True, content=False))
    if last is None:
        raise NotFound(f"there is no trace {trace}")
    page = gateway.log.select(Selection(after + 1, episode=episode, limit=limit))
    return {
        "spans": [record.event_json() | {"index": record.index} for record in page],
        "next": page[-1].index if page and page[-1].index < last.index else None,
    }
