"""Evaluations, reliability across episodes, and the thresholds that they are held against."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import ValidationError

from deedlog.answers.administration import ThresholdsInForce
from deedlog.answers.evaluation import Evaluation, Reliability
from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.format.acts import Thresholds, ThresholdsChange
from deedlog_models.evaluation import evaluations
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.questions import AboutReliability
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.administration.enacting import enact
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.wire import api
from deedlog_services.runtime import queries

router = api("evaluation")
_changing = asyncio.Lock()  # a change names some thresholds, and must not undo another's


@router.get("/v1/episodes/{episode}/evaluation", dependencies=needs(Right.READ))
async def evaluation(gateway: Gateway, episode: EpisodeName) -> Evaluation:
    """The evaluation that holds. An open episode has provisional figures, and a null `index`."""
    await gateway.evaluated(episode)
    return await asyncio.to_thread(evaluations.latest, gateway.log, episode, datetime.now(UTC))


@router.get("/v1/reliability", dependencies=needs(Right.READ, costly=True, across=True))
async def reliability(gateway: Gateway, asked: Annotated[AboutReliability, Query()]) -> Reliability:
    """Success rate, pass^k and the spread of PEI, with 95% intervals, across episodes."""
    return await gateway.ask(queries.RELIABILITY, asked)


@router.get("/v1/thresholds", dependencies=needs(Right.READ))
def thresholds(gateway: Gateway) -> ThresholdsInForce:
    """The thresholds in force, and the index of the record that set them."""
    index, in_force = ThresholdHistory(gateway.log).changes[-1]
    return {"thresholds": in_force.model_dump(), "index": index}


@router.post("/v1/thresholds", dependencies=needs(Right.ADMIN, recorded=True))
async def change_thresholds(
    gateway: Gateway, caller: Caller, changes: Annotated[dict[str, Any], Body()]
) -> ThresholdsInForce:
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
            [enacted] = await enact(gateway, caller.source, [ThresholdsChange(thresholds=new)])
            index = enacted["index"]
    return {"thresholds": new.model_dump(), "index": index}
