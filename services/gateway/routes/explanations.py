"""Explanations, the precedents that they rest on, and advice for running agents."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from deedlog.events import Name
from deedlog.log import Selection, Tag, about
from prov_models.explanation import explanations
from prov_models.questions import AboutPrecedents, AboutSituation
from services.gateway.access.rights import Right, needs
from services.gateway.context import Context, Gateway
from services.gateway.wire import Json, Limit, PathName, Position

router = APIRouter(tags=["explanations"])


@router.post("/v1/explain", dependencies=needs(Right.READ, costly=True))
async def explain(gateway: Gateway, asked: AboutSituation) -> Json:
    """Explain an episode, which is recorded, or a context, from certified precedents alone."""
    return await _ask(gateway, "explain", asked.model_dump())


@router.post("/v1/precedents", dependencies=needs(Right.READ, costly=True))
async def precedents(gateway: Gateway, asked: AboutPrecedents) -> Json:
    """The three best certified episodes that are similar. `memory` says if it could be searched."""
    return await _ask(gateway, "precedents", asked.model_dump())


@router.post("/v1/strategies", dependencies=needs(Right.READ, costly=True))
async def strategies(gateway: Gateway, asked: AboutSituation) -> Json:
    """The tool sequences tried on similar tasks, with their outcomes, failures included."""
    return await _ask(gateway, "strategies", asked.model_dump())


@router.get("/v1/episodes/{episode}/advice", dependencies=needs(Right.CONSULT))
async def advice(gateway: Gateway, episode: PathName) -> Json:
    """A running episode's PEI and mode, and after a failure the best precedent's recovery."""
    return await _ask(gateway, "advice", {"episode": episode})


@router.get("/v1/explanations", dependencies=needs(Right.READ))
def recorded(
    gateway: Gateway,
    episode: Annotated[Name | None, Query()] = None,
    after: Position = None,
    limit: Limit = 100,
) -> Json:
    """A page of the recorded explanations, oldest first."""
    start = 0 if after is None else after + 1
    if episode is None:
        wanted = Selection(start, tag=Tag.type("explanation"), limit=limit + 1)
    else:
        wanted = Selection(start, episode=about(episode), limit=limit + 1)
    rows: list[dict[str, Any]] = []
    for record in gateway.log.scan(wanted):
        if record.event.type == "explanation":
            if len(rows) == limit:
                return Json({"explanations": rows, "next": rows[-1]["index"]})
            rows.append(explanations.read(record))
    return Json({"explanations": rows, "next": None})


async def _ask(gateway: Context, query: str, asked: dict[str, Any]) -> Json:
    return Json(await gateway.bus.ask(query, asked | {"size": gateway.log.size()}, timeout=90))
