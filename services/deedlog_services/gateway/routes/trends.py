"""What people ask of many episodes: failures, comparisons, the inbox, and a table of steps."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from deedlog.answers.episodes import Listed
from deedlog.answers.trends import Comparison, Failures, InboxPage, Notices
from deedlog.format import strictjson
from deedlog.io.spreadsheet import line
from deedlog.log import Log
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.questions import (
    CompareQuestion,
    EmptyQuestion,
    EpisodeFilter,
    FailuresQuestion,
    InboxQuestion,
)
from deedlog_models.summaries.steps import COLUMNS, CONTENT, steps_of
from deedlog_services.gateway import listing
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import api
from deedlog_services.runtime import queries

router = api("trends")
_COSTLY = needs(Right.READ, costly=True, across=True)
_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}


class StepsRequest(EpisodeFilter):
    """The episodes whose steps are to be listed, and the form of the table."""

    format: Literal["csv", "jsonl"] = "csv"
    content: bool = Field(False, description="Add each step's input, output and error.")


@router.get("/v1/failures", dependencies=_COSTLY)
async def failures(gateway: Gateway, asked: Annotated[FailuresQuestion, Query()]) -> Failures:
    """Like failures in groups, the largest first, each with its trend and its episodes."""
    return await gateway.bus.ask(queries.FAILURES, asked)


@router.get("/v1/compare", dependencies=_COSTLY)
async def compare(gateway: Gateway, asked: Annotated[CompareQuestion, Query()]) -> Comparison:
    """Success, failures, tokens, cost and duration, and the changes beyond chance."""
    return await gateway.bus.ask(queries.COMPARE, asked)


@router.get("/v1/inbox", dependencies=needs(Right.READ, across=True))
async def inbox(gateway: Gateway, asked: Annotated[InboxQuestion, Query()]) -> InboxPage:
    """What waits for a person, oldest first. Read on for as long as `next` is given."""
    return await gateway.bus.ask(queries.INBOX, asked)


@router.get("/v1/notices", dependencies=_COSTLY)
async def notices(gateway: Gateway) -> Notices:
    """What `notify` would tell a receiver that had heard nothing yet: the latest of each kind."""
    return await gateway.bus.ask(queries.NOTICES, EmptyQuestion())


@router.get(
    "/v1/steps",
    dependencies=needs(Right.READ, costly=True, recorded=True, across=True),
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
async def steps(gateway: Gateway, asked: Annotated[StepsRequest, Query()]) -> Response:
    """One row for each step of the episodes that `GET /v1/episodes` would list."""
    pages = listing.pages(gateway.bus, asked, 100)
    first = await anext(pages)  # before streaming begins, so that an error can set the status

    async def table() -> AsyncIterator[bytes]:
        if asked.format == "csv":
            yield line([*COLUMNS, *CONTENT * asked.content]).encode()
        page: list[Listed] | None = first
        while page:
            for listed in page:
                yield await asyncio.to_thread(_step_lines, gateway.log, listed, asked)
            page = await anext(pages, None)

    return StreamingResponse(table(), media_type=_MEDIA_TYPES[asked.format])


def _step_lines(log: Log, listed: Listed, asked: StepsRequest) -> bytes:
    rows = steps_of(Episodes(log).get(listed["episode"]), listed, asked.content)
    if asked.format == "csv":
        return "".join(line(list(row.values())) for row in rows).encode()
    return b"".join(strictjson.dumps(row) + b"\n" for row in rows)
