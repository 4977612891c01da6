"""Who is calling, over HTTP or from a publisher's account on the bus."""

from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException

from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson
from services.gateway.access import access_log
from services.gateway.access.rights import Caller, Right, check_starter, needs
from services.gateway.context import Context
from services.gateway.wire import Json
from services.runtime.jobs import kept_running

router = APIRouter(tags=["access"])


@router.get("/v1/caller", dependencies=needs(Right.ENTER))
async def whoami(caller: Caller) -> Json:
    """The caller's name, role and rights. On an open ledger the name and role are null."""
    return Json(
        {
            "name": caller.name,
            "source": caller.source,
            "role": caller.grant and caller.grant.role.value,
            "expires": caller.grant and caller.grant.expires,
            "rights": sorted(right.value for right in caller.rights),
        }
    )


async def background(context: Context) -> None:
    subjects = context.bus.subjects.consult("*", "*")
    async with kept_running({"recording grants": partial(access_log.record_grants, context)}):
        await context.bus.answer_each(subjects, partial(_consult, context))


async def _consult(gateway: Context, subject: str, body: bytes) -> Any:
    """Pass on a publisher's question, if it is about its own episode. The bus names the source."""
    *_, source, name = subject.split(".")
    question = strictjson.loads(body)
    if not isinstance(question, dict):
        raise InvalidInput("a question is a JSON object")
    check_starter(gateway, source, question.get("episode"))
    try:
        gateway.authenticator.spend(f"bus {source}")
    except HTTPException as error:
        raise Unavailable(error.detail) from None
    return await gateway.bus.ask(name, question)
