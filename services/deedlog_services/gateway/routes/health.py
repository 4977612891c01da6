"""Whether the services are up, and how far each follower has come."""

import asyncio
from typing import Any

from deedlog.answers.log import Health, Instance, Status
from deedlog.errors import Unavailable
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import api

router = api("health")


@router.head("/healthz", dependencies=needs(Right.NONE), include_in_schema=False)
@router.get("/healthz", dependencies=needs(Right.NONE))
async def alive() -> Health:
    """The gateway is running. It says nothing of the bus or the database."""
    return {"status": "ok"}


@router.head("/readyz", dependencies=needs(Right.OPEN), include_in_schema=False)
@router.get("/readyz", dependencies=needs(Right.OPEN))
async def ready(gateway: Gateway) -> Health:
    """The stream takes messages, and the ledger is reading it."""
    ledger = await gateway.bus.status("ledger")
    if not (ledger and ledger["consuming"]):
        raise Unavailable("the ledger is not consuming events")
    await gateway.probe.check()
    await gateway.check_key()
    return {"status": "ok"}


@router.get("/v1/status", name="status", dependencies=needs(Right.READ))
async def read_status(gateway: Gateway) -> Status:
    """The log's size, and how far each follower and witness has come.

    A follower stands where its slowest instance does, or where it was last seen. It is `down` if
    fewer instances answer than should be running.
    """
    expected = {"ledger": 1, "gateway": 0} | (followers := gateway.settings.expected_followers)
    replies_by_service = dict(
        zip(expected, await asyncio.gather(*map(gateway.roll.hear, expected)), strict=True)
    )
    up = {
        name: [reply for reply in replies.values() if reply and reply.get("consuming", True)]
        for name, replies in replies_by_service.items()
    }
    stalled, failures = {}, {}
    for name in followers:
        if up[name]:
            gateway.positions[name] = min(reply["position"] for reply in up[name])
        if seconds := [reply["stalled"] for reply in up[name] if "stalled" in reply]:
            stalled[name] = max(seconds)
        if indexes := {index for reply in up[name] for index in reply.get("failures", ())}:
            failures[name] = sorted(indexes)
    bridge = max(up.get("bridge", ()), key=lambda reply: reply["position"], default={})
    return {
        "origin": gateway.created.origin,
        "access": "locked" if gateway.authenticator.locked else "open",
        # Read last, so that it counts whatever the followers had published by their positions.
        "size": await gateway.size(),
        "followers": {name: gateway.positions.get(name, 0) for name in followers},
        "down": [name for name, count in expected.items() if len(up[name]) < count],
        "stalled": stalled,
        "failures": failures,
        "unplaced": bridge.get("unplaced", []),
        "undecided": bridge.get("undecided"),
        "witnesses": await gateway.witnesses.standing(replies_by_service["gateway"]),
        "instances": [
            _instance(name, *instance)
            for name, replies in replies_by_service.items()
            for instance in replies.items()
        ],
    }


def _instance(service: str, name: str, reply: dict[str, Any] | None) -> Instance:
    # A gateway on standby still serves requests; it only leaves the background jobs to another.
    stands_by = reply and reply.get("standby") and service != "gateway"
    return {
        "service": service,
        "name": name,
        "state": "silent" if reply is None else "standby" if stands_by else "active",
        "position": (reply or {}).get("position"),
    }
