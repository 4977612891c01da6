"""Passes on the questions of publishers that have an account on the bus."""

import asyncio
from functools import partial
from typing import Any

from fastapi import HTTPException

from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson
from deedlog_services.gateway.access.advising import for_publisher
from deedlog_services.gateway.access.rights import check_starter
from deedlog_services.gateway.context import Context
from deedlog_services.runtime import queries


async def relay(context: Context) -> None:
    """Take the questions that publishers send on the bus, and pass on those that are allowed."""
    bus = context.bus
    await bus.answer_each(bus.subjects.consult("*", "*"), partial(_consult, context))


async def _consult(gateway: Context, subject: str, body: bytes) -> Any:
    """Pass on a publisher's question, if it is about the publisher's own episode.

    The message's subject gives the publisher's source and the name of the query.
    """
    *_, source, name = subject.split(".")
    if not isinstance(question := strictjson.loads(body), dict):
        raise InvalidInput("a question is a JSON object")
    question["episode"] = await check_starter(gateway, source, question.get("episode"))
    try:
        gateway.authenticator.spend(f"bus {source}")
    except HTTPException as error:
        raise Unavailable(error.detail) from None
    body = strictjson.dumps(await asyncio.to_thread(gateway.redaction.value, question))
    answer = await gateway.bus.pass_on(name, body)
    return await for_publisher(gateway, source, answer) if name == queries.ADVICE.name else answer
