"""Whether the services are up, and how far each follower has come."""

import asyncio

from deedlog.answers.log import Health, Status
from deedlog.errors import Unavailable
from services.gateway.access.rights import Right, needs
from services.gateway.context import Gateway
from services.gateway.wire import api

router = api("health")


@router.head("/healthz", dependencies=needs(Right.OPEN), include_in_schema=False)
@router.get("/healthz", dependencies=needs(Right.OPEN))
async def alive() -> Health:
    """The gateway is running."""
    return {"status": "ok"}


@router.head("/readyz", dependencies=needs(Right.OPEN), include_in_schema=False)
@router.get("/readyz", dependencies=needs(Right.OPEN))
async def ready(gateway: Gateway) -> Health:
    """The stream takes messages, and the ledger is reading it."""
    ledger = await gateway.bus.status("ledger")
    if not (ledger and ledger["consuming"]):
        raise Unavailable("the ledger is not consuming events")
    await gateway.probe.check()
    return {"status": "ok"}


@router.get("/v1/status", name="status", dependencies=needs(Right.READ))
async def read_status(gateway: Gateway) -> Status:
    """The log's size, and how far each follower and witness has come.

    A follower that is down stays where it was last seen.
    """
    followers = gateway.settings.expected_followers
    names = ["ledger", *followers]
    replies = dict(zip(names, await asyncio.gather(*map(gateway.bus.status, names)), strict=True))
    up = {name: reply for name, reply in replies.items() if reply and reply.get("consuming", True)}
    gateway.positions |= {name: reply["position"] for name, reply in up.items()}
    return {
        "origin": gateway.created.origin,
        "access": "locked" if gateway.authenticator.locked else "open",
        # Read last, so that it counts whatever the followers had published by their positions.
        "size": gateway.log.size(),
        "followers": {name: gateway.positions.get(name, 0) for name in followers},
        "down": [name for name in names if name not in up],
        "stalled": {name: it["stalled"] for name, it in up.items() if "stalled" in it},
        "failures": {name: it["failures"] for name, it in up.items() if it.get("failures")},
        "witnesses": await gateway.witnesses.standing(),
    }
