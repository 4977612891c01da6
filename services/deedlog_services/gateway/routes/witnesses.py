"""The witnesses that cosign this log."""

import asyncio

from deedlog.answers.log import Cosigned
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import api

router = api("log")


@router.get("/v1/witnesses", dependencies=needs(Right.READ))
async def witnesses(gateway: Gateway) -> Cosigned:
    """How far each witness has come, and the last checkpoint that each one cosigned."""
    checkpoints = await asyncio.to_thread(gateway.witnesses.store.latest)
    standing = await gateway.witnesses.standing(await gateway.roll.hear("gateway"))
    return {"witnesses": standing, "checkpoints": checkpoints}
