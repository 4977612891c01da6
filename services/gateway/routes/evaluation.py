"""Evaluations, reliability across episodes, and the thresholds that they are held against."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import ValidationError

from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.format.acts import Thresholds, ThresholdsChange
from prov_models.evaluation import evaluations
from prov_models.evaluation.thresholds import ThresholdHistory
from prov_models.questions import AboutReliability
from services.gateway.access.rights import Caller, Right, needs
from services.gateway.administration.enacting import enact, name_of
from services.gateway.context import Gateway
from services.gateway.wire import Json, PathName

router = APIRouter(tags=["evaluation"])
_changing = asyncio.Lock()  # a change names some thresholds, and must not undo another's


@router.get("/v1/episodes/{episode}/evaluation", dependencies=needs(Right.READ))
async def evaluation(gateway: Gateway, episode: PathName) -> Json:
    """The evaluation that holds. An open episode has provisional figures, and a null `index`."""
    found = await asyncio.to_thread(evaluations.current, gateway.log, episode)
    if found is None:
        await gateway.bus.ask("evaluation", {"episode": episode, "size": gateway.log.size()})
        found = await asyncio.to_thread(evaluations.latest, gateway.log, episode)
    return Json(found)


@router.get("/v1/reliability", dependencies=needs(Right.READ, costly=True))
async def reliability(gateway: Gateway, asked: Annotated[AboutReliability, Query()]) -> Json:
    """Success rate, pass^k and the spread of PEI, with 95% intervals, across episodes."""
    question = asked.model_dump() | {"size": gateway.log.size()}
    return Json(await gateway.bus.ask("reliability", question))


@router.get("/v1/thresholds", dependencies=needs(Right.READ))
def thresholds(gateway: Gateway) -> Json:
    """The thresholds in force, and the index of the record that set them."""
    index, in_force = ThresholdHistory(gateway.log).changes[-1]
    return Json({"thresholds": in_force.model_dump(), "index": index})


@router.post("/v1/thresholds", dependencies=needs(Right.ADMIN, recorded=True))
async def change_thresholds(
    gateway: Gateway, caller: Caller, changes: Annotated[dict[str, Any], Body()]
) -> Json:
    """Record the operator's act that changes the thresholds named. Past evaluations stand."""
    if unknown := sorted(changes.keys() - Thresholds.model_fields.keys()):
        known = ", ".join(Thresholds.model_fields)
        raise InvalidInput(f"there is no threshold {unknown[0][:64]!r}; there are {known}")
    async with _changing:
        index, old = (await asyncio.to_thread(ThresholdHistory, gateway.log)).changes[-1]
        try:
            new = Thresholds.model_validate(old.model_dump() | changes, strict=True)
        except ValidationError as error:
            raise InvalidInput(describe(error)) from None
        if new != old:
            [done] = await enact(gateway, name_of(caller), [ThresholdsChange(thresholds=new)])
            index = done["index"]
    return Json({"thresholds": new.model_dump(), "index": index})
