"""Registering, listing, revoking and rotating keys. Each change is a record."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request

from deedlog.errors import InvalidInput, Refused
from deedlog.events import Name, Value
from deedlog.format import acts, b64
from deedlog.log import Log, Selection, Tag
from deedlog.tlog.notes import VerifierKey
from ledger.writing.genesis import SERVICE_TYPES
from services.gateway.access.rights import Caller, Right, needs
from services.gateway.administration.enacting import (
    asked,
    enact,
    followers_behind,
    name_of,
    rules,
    takes,
)
from services.gateway.context import Context, Gateway
from services.gateway.wire import Json

router = APIRouter(tags=["keys"])
_ADMIN = needs(Right.ADMIN, recorded=True)
_GRACE_SECONDS = 1.0
_rotating = asyncio.Lock()


class Registration(Value):
    key: acts.PublicKey
    agent: Name | None = None
    service: Name | None = None
    relay: Name | None = None


class Rotation(Value):
    name: Name


@router.get("/v1/keys", dependencies=needs(Right.READ))
def keys(gateway: Gateway) -> Json:
    """Every key that the ledger has known, with the records that began and ended its validity."""
    return Json({"keys": _history(gateway.log)})


@router.post("/v1/keys", dependencies=_ADMIN, openapi_extra=takes(Registration))
async def register(request: Request, gateway: Gateway, caller: Caller) -> Json:
    """Register a public key for one agent, service or relay, from this position in the log on."""
    wanted = await asked(request, Registration)
    act: acts.Act
    match wanted.agent, wanted.service, wanted.relay:
        case str(agent), None, None:
            act = acts.AgentKey(agent=agent, key=wanted.key)
        case None, str(service), None:
            act = _service_key(service, wanted.key)
        case None, None, str(relay) if relay not in ("log", *SERVICE_TYPES):
            act = acts.ServiceKey(name=relay, key=wanted.key, types=SERVICE_TYPES["bridge"])
        case None, None, str(relay):
            raise InvalidInput(f"{relay!r} is one of Deedlog's own names; give the relay another")
        case _:
            raise InvalidInput("give exactly one of agent, service and relay")
    [done] = await enact(gateway, name_of(caller), [act])
    return Json(done | wanted.model_dump(exclude_none=True))


@router.post("/v1/keys/revocations", dependencies=_ADMIN, openapi_extra=takes(acts.Revocation))
async def revoke(request: Request, gateway: Gateway, caller: Caller) -> Json:
    """Refuse a key from this position on. What it signed before stays valid."""
    act = await asked(request, acts.Revocation)
    for name in ("log", "operator", "gateway"):
        if act.key == b64.encode(gateway.settings.folder.key(name).public):
            raise Refused(
                f"the ledger needs that key; replace it with `deedlog keys rotate {name}`"
            )
    [done] = await enact(gateway, name_of(caller), [act])
    return Json(done | {"key": act.key})


@router.post("/v1/keys/rotations", dependencies=_ADMIN, openapi_extra=takes(Rotation))
async def rotate(request: Request, gateway: Gateway, caller: Caller) -> Json:
    """Replace the log's key, or a service's, in the ledger's data folder."""
    name = (await asked(request, Rotation)).name
    if name not in ("log", *SERVICE_TYPES):
        raise InvalidInput(f"there is no key {name!r}; there are log, {', '.join(SERVICE_TYPES)}")
    async with _rotating:
        by = name_of(caller)
        done = await (_rotate_log(gateway, by) if name == "log" else _rotate(gateway, by, name))
    return Json(done | {"name": name})


async def _rotate_log(gateway: Context, by: str) -> dict[str, Any]:
    folder, charter = gateway.settings.folder, await rules(gateway)
    key = str(VerifierKey(charter.origin, folder.next_key("log").public))
    signature = folder.log_key(charter.log_key.public).sign(acts.handover_message(key))
    # The writer puts the new key in place, in step with the first checkpoint that it signs.
    [done] = await enact(gateway, by, [acts.Handover(log_key=key, signature=b64.encode(signature))])
    return done | {"key": key}


async def _rotate(gateway: Context, by: str, name: str) -> dict[str, Any]:
    """Both keys are valid for a moment, so that nothing under way is refused."""
    folder, valid = gateway.settings.folder, (await rules(gateway)).services
    old = folder.key(name).public if folder.key_file(name).exists() else None
    new = folder.next_key(name).public
    done = {"key": b64.encode(new)}
    if new not in valid:
        done |= (await enact(gateway, by, [_service_key(name, b64.encode(new))]))[0]
    folder.promote_key(name)
    await asyncio.sleep(_GRACE_SECONDS)
    await followers_behind(gateway, gateway.log.size(), 30, only=[name])
    if old in valid:
        await enact(gateway, by, [acts.Revocation(key=b64.encode(old))])
    return done


def _service_key(name: str, key: str) -> acts.ServiceKey:
    if name not in SERVICE_TYPES:
        raise InvalidInput(f"no service {name!r} has a key; these do: {', '.join(SERVICE_TYPES)}")
    return acts.ServiceKey(name=name, key=key, types=SERVICE_TYPES[name])


def _history(log: Log) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    log_key = None
    for record in log.scan(Selection(tag=Tag.RULES, content=False)):
        act = acts.act_of(record.event)
        begun: list[tuple[str, str, str]] = []
        ended = act.key if isinstance(act, acts.Revocation) else None
        if isinstance(act, acts.Creation | acts.Handover | acts.Continuation):
            ended, log_key = log_key, act.log_key
            begun.append(("log", VerifierKey.parse(log_key).name, log_key))
        for each in act.keys if isinstance(act, acts.Creation) else [act]:
            if isinstance(each, acts.ServiceKey):
                kind = "service" if each.name in SERVICE_TYPES else "relay"
                begun.append((kind, each.name, each.key))
            elif isinstance(each, acts.AgentKey):
                begun.append(("agent", each.agent, each.key))
        for kind, name, key in begun:
            rows[key] = {"kind": kind, "name": name, "key": key}
            rows[key] |= {"registered": record.index, "revoked": None}
        if ended:
            rows[ended]["revoked"] = record.index
    return list(rows.values())
