"""Records who took evidence out, who administered the ledger, and who was let in."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from fastapi import Request

from deedlog.errors import InvalidInput, Unavailable
from deedlog.events import RESERVED_PREFIX
from deedlog.log import Selection
from deedlog_ledger.access.grants import Grant, GrantChange
from deedlog_services.gateway.context import Context

ACCESS_EPISODE = f"{RESERVED_PREFIX}access"
# Facts are permanent, so of a request's parameters only these choices are kept.
_RECORDED_PARAMETERS = ("format", "view")
_WORD = re.compile(r"[a-z]{1,16}")
_POLL_SECONDS = 0.1


async def record_request(gateway: Context, grant: Grant, request: Request) -> None:
    """Record a request before it is served. One that cannot be recorded is not served."""
    facts = {"act": "request", "method": request.method, "route": request.scope["route"].path}
    parameters = request.query_params
    facts |= {
        name: parameters[name]
        for name in _RECORDED_PARAMETERS
        if _WORD.fullmatch(parameters.get(name, ""))
    }
    episode = unquote(request.path_params.get("episode", "")) or parameters.get("episode")
    # A name that no record has is the caller's free text, so it is left out of the facts.
    first = await asyncio.to_thread(gateway.log.first, Selection(episode=episode, content=False))
    if episode and first:
        facts["episode"] = episode
    await _record(gateway, _access_event(uuid4().hex, grant, facts))


async def record_grants(gateway: Context) -> None:
    """Record each grant and revocation, also those made while the gateway was not running."""
    recorded_ids: set[str] = set()
    revision = 0
    while True:
        grants = await gateway.authenticator.refresh()
        if revision != (revision := grants.revision):
            for grant in grants.all:
                for verb, act in (("granted", grant.created), ("revoked", grant.revoked)):
                    if act and (id := f"{verb}:{grant.id}") not in recorded_ids:
                        if not await asyncio.to_thread(gateway.log.find, ACCESS_EPISODE, id):
                            await _record(gateway, _grant_change_event(id, grant, verb, act))
                        recorded_ids.add(id)
        await asyncio.sleep(_POLL_SECONDS)


def _grant_change_event(id: str, grant: Grant, verb: str, act: GrantChange) -> dict[str, Any]:
    facts = {"act": verb, "by": act.by} | ({"expires": grant.expires} if grant.expires else {})
    return _access_event(id, grant, facts) | {"time": act.at}


def _access_event(id: str, grant: Grant, facts: dict[str, Any]) -> dict[str, Any]:
    who = {"name": grant.name, "role": grant.role.value, "grant": grant.id}
    return {"episode": ACCESS_EPISODE, "id": id, "type": "ledger.access", "facts": who | facts}


async def _record(gateway: Context, event: dict[str, Any]) -> None:
    try:
        await gateway.signer().record_all([event], gateway.settings.receipt_timeout)
    except (InvalidInput, Unavailable) as error:
        raise Unavailable(f"this access must be recorded first, and cannot be: {error}") from None
