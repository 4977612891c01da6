"""Registering, listing, revoking and rotating keys. Each change is a record."""

from fastapi import Request

from deedlog.answers.administration import KeyChange, Keys
from deedlog.errors import InvalidInput, Refused
from deedlog.events import Name, Value
from deedlog.format import acts, b64
from deedlog.format.strictjson import given
from deedlog_ledger.writing.genesis import SERVICE_TYPES
from deedlog_models.parts import pick
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.administration import keys as key_administration
from deedlog_services.gateway.administration.enacting import asked, enact, takes
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import api

router = api("keys")
_ADMIN = needs(Right.ADMIN, recorded=True)


class Registration(Value):
    """A public key, and the one agent, service or relay that it is to be registered for."""

    key: acts.PublicKey
    agent: Name | None = None
    service: Name | None = None
    relay: Name | None = None


class Rotation(Value):
    """The key to replace: `log`, or the name of a service."""

    name: Name


@router.get("/v1/keys", dependencies=needs(Right.READ))
def keys(gateway: Gateway) -> Keys:
    """Every key that the ledger has known, with the records that began and ended its validity."""
    return {"keys": key_administration.history(gateway.log)}


@router.post("/v1/keys", dependencies=_ADMIN, openapi_extra=takes(Registration))
async def register(request: Request, gateway: Gateway, caller: Caller) -> KeyChange:
    """Register a public key for one agent, service or relay, from this position in the log on."""
    wanted = await asked(request, Registration)
    act: acts.Act
    match wanted.agent, wanted.service, wanted.relay:
        case str(agent), None, None:
            act = acts.AgentKey(agent=agent, key=wanted.key)
        case None, str(service), None:
            act = key_administration.service_key(service, wanted.key)
        case None, None, str(relay) if relay not in ("log", *SERVICE_TYPES):
            act = acts.ServiceKey(name=relay, key=wanted.key, types=SERVICE_TYPES["bridge"])
        case None, None, str(relay):
            raise InvalidInput(f"{relay!r} is one of Deedlog's own names; give the relay another")
        case _:
            raise InvalidInput("give exactly one of agent, service and relay")
    [enacted] = await enact(gateway, caller.source, [act])
    return pick(KeyChange, {**enacted, **given(**dict(wanted))})


@router.post("/v1/keys/revocations", dependencies=_ADMIN, openapi_extra=takes(acts.Revocation))
async def revoke(request: Request, gateway: Gateway, caller: Caller) -> KeyChange:
    """Refuse a key from this position on. What it signed before stays valid."""
    act = await asked(request, acts.Revocation)
    for name in ("log", "operator", "gateway"):
        if act.key == b64.encode(gateway.settings.folder.key(name).public):
            raise Refused(
                f"the ledger needs that key; replace it with `deedlog keys rotate {name}`"
            )
    [enacted] = await enact(gateway, caller.source, [act])
    return pick(KeyChange, {**enacted, "key": act.key})


@router.post("/v1/keys/rotations", dependencies=_ADMIN, openapi_extra=takes(Rotation))
async def rotate(request: Request, gateway: Gateway, caller: Caller) -> KeyChange:
    """Replace the log's key, or a service's, in the ledger's data folder."""
    return await key_administration.rotate(
        gateway, caller.source, (await asked(request, Rotation)).name
    )
