"""Episodes: a page of their summaries, or one as the log has it."""

import asyncio
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Response

from deedlog.answers.episodes import Detail, Summaries
from deedlog.errors import NotFound, Unavailable
from deedlog.log import TRACE_PREFIX, Log, is_run
from deedlog_ledger.erasure.citations import Citations
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.questions import AboutEpisode, ListQuestion
from deedlog_services.gateway import listing
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.wire import StrictJson, api
from deedlog_services.runtime import queries

router = api("episodes")
_EVALUATION_SECONDS = 5


@router.get("/v1/episodes", dependencies=needs(Right.READ, across=True))
async def episodes(gateway: Gateway, wanted: Annotated[ListQuestion, Query()]) -> Summaries:
    """A page of episodes in the order that they began. Read on for as long as `next` is given."""
    return await gateway.bus.ask(queries.EPISODES, wanted)


@router.get("/v1/episodes/{episode}", dependencies=needs(Right.READ), response_model=Detail)
async def episode(gateway: Gateway, episode: EpisodeName) -> Response:
    """One episode, with its events and what Deedlog concluded about it."""
    if not is_run(episode):
        raise NotFound(await asyncio.to_thread(_not_a_run_message, gateway.log, episode))
    is_evaluated, answer = await gateway.read_episode(episode, _detail, episode)
    if not is_evaluated and await gateway.bus.status("evaluator", 1):
        with suppress(Unavailable, TimeoutError):  # then `certified` stays null
            async with asyncio.timeout(_EVALUATION_SECONDS):
                await gateway.ask(queries.EVALUATION, AboutEpisode(episode=episode))
            _, answer = await gateway.read_episode(episode, _detail, episode)
    return answer


def _detail(log: Log, name: str) -> tuple[bool, Response]:
    """Whether no evaluation of the episode is outstanding, and the route's answer."""
    detail = listing.detail(Episodes(log), name)
    return detail["certified"] is not None, StrictJson(detail)


def _not_a_run_message(log: Log, name: str) -> str:
    """The error message for a name that holds Deedlog's own records, with where to look."""
    route = f"GET /v1/records?{urlencode({'episode': name}, safe=':')}"
    message = (
        f"{name!r} is not an episode of agents, but a name for Deedlog's own records ({route})"
    )
    runs = sorted(Citations(log).runs_in(name)) if name.startswith(TRACE_PREFIX) else []
    run_names = " or ".join(map(repr, runs[:5]))
    return f"{message}; for what its spans tell, show {run_names}" if runs else message
