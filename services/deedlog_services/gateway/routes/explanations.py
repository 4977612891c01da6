"""Explanations, the precedents that they rest on, and advice for running agents."""

from datetime import UTC, datetime
from typing import TypeVar

from deedlog.answers.explanations import (
    AdviceAnswer,
    Explanation,
    Explanations,
    Precedents,
    Strategies,
)
from deedlog.events import Name
from deedlog.log import Selection, Tag, about
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.explanation import explanations
from deedlog_models.questions import AboutEpisode, AboutPrecedents, AboutSituation
from deedlog_services.gateway.access.advising import for_publisher
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import EpisodeName, current_name
from deedlog_services.gateway.wire import Limit, Position, api
from deedlog_services.runtime import queries

router = api("explanations")
_Asked = TypeVar("_Asked", bound=AboutSituation)


@router.post("/v1/explain", dependencies=needs(Right.READ, costly=True))
async def explain(gateway: Gateway, asked: AboutSituation) -> Explanation:
    """Explain an episode, which is recorded, or a context, from certified precedents alone."""
    return await gateway.ask(queries.EXPLAIN, await _with_resolved_episode(gateway, asked))


@router.post("/v1/precedents", dependencies=needs(Right.READ, costly=True))
async def precedents(gateway: Gateway, asked: AboutPrecedents) -> Precedents:
    """The three best certified episodes that are similar. `memory` says if it could be searched."""
    return await gateway.ask(queries.PRECEDENTS, await _with_resolved_episode(gateway, asked))


@router.post("/v1/strategies", dependencies=needs(Right.READ, costly=True))
async def strategies(gateway: Gateway, asked: AboutSituation) -> Strategies:
    """The tool sequences tried on similar tasks, with their outcomes, failures included."""
    return await gateway.ask(queries.STRATEGIES, await _with_resolved_episode(gateway, asked))


@router.get("/v1/episodes/{episode}/advice", dependencies=needs(Right.CONSULT))
async def advice(gateway: Gateway, caller: Caller, episode: EpisodeName) -> AdviceAnswer:
    """A running episode's PEI and mode, and after a failure the best precedent's recovery."""
    found = await gateway.ask(queries.ADVICE, AboutEpisode(episode=episode))
    if Right.READ in caller.rights:
        return found
    return await for_publisher(gateway, caller.source, found)


@router.get("/v1/explanations", dependencies=needs(Right.READ))
def recorded(
    gateway: Gateway,
    episode: Name | None = None,
    after: Position = None,
    limit: Limit = 100,
) -> Explanations:
    """A page of the recorded explanations, oldest first."""
    start = 0 if after is None else after + 1
    if episode is None:
        wanted = Selection(start, tag=Tag.type("explanation"), limit=limit + 1)
    else:
        wanted = Selection(start, episode=about(episode), limit=limit + 1)
    rows: list[Explanation] = []
    for record in gateway.log.scan(wanted):
        if kind_of(record.event) == "explanation":
            if len(rows) == limit:
                return {"explanations": rows, "next": rows[-1]["index"]}
            rows.append(explanations.read(record, datetime.now(UTC)))
    return {"explanations": rows, "next": None}


async def _with_resolved_episode(gateway: Context, asked: _Asked) -> _Asked:
    """The question, with its episode's name resolved to the one that the log has."""
    if asked.episode is None:
        return asked
    return asked.model_copy(update={"episode": await current_name(gateway, asked.episode)})
