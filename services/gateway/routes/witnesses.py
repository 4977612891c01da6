"""The witnesses that cosign this log."""

import asyncio

from fastapi import APIRouter

from services.gateway.access.rights import Right, needs
from services.gateway.context import Context, Gateway
from services.gateway.wire import Json

router = APIRouter(tags=["log"])


@router.get("/v1/witnesses", dependencies=needs(Right.READ))
async def witnesses(gateway: Gateway) -> Json:
    """How far each witness has come, and the last checkpoint that each one cosigned."""
    checkpoints = await asyncio.to_thread(gateway.witnesses.store.latest)
    return Json({"witnesses": await gateway.witnesses.standing(), "checkpoints": checkpoints})


async def background(context: Context) -> None:
    await context.witnesses.collect(context.settings.witness_interval)
