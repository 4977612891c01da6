"""Takes the episodes that `deedlog import` has read from transcripts."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, NotRequired

from fastapi import Request
from pydantic import FailFast, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from deedlog.answers.episodes import ReceiptList
from deedlog.answers.log import Json
from deedlog.errors import InvalidInput
from deedlog.events import Name, describe
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.log import is_run
from deedlog.receipts import Receipt
from deedlog_services.formats.messages.again import revised
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.routes.events import send
from deedlog_services.gateway.wire import StrictJson, api, read_body

router = api("events")


class _RequiredFields(TypedDict):
    """The fields that every imported event must have."""

    episode: Name
    id: Name
    type: Name
    own_name: NotRequired[Name]


_EPISODES = TypeAdapter[list[list[_RequiredFields]]](
    Annotated[
        list[Annotated[list[_RequiredFields], Field(min_length=1, fail_fast=True)]], FailFast()
    ]
)
_LISTS = {"type": "array", "items": {"type": "array", "items": {"type": "object"}}}
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _LISTS}}}}


@router.post(
    "/v1/transcripts",
    dependencies=needs(Right.PUBLISH),
    openapi_extra=_BODY,
    response_model=ReceiptList,
)
async def publish(request: Request, gateway: Gateway, caller: Caller) -> StrictJson:
    """Record lists of events, each a whole episode.

    If the caller imported an episode before and read it differently, the earlier events are
    corrected. A session that can grow gives `own_name` on its first event: the episode that it gets
    if it does not continue what is recorded.
    """
    body = await read_body(request)
    planned, withdrawals = await asyncio.to_thread(_plan, gateway, body, caller.source)
    events = [entry for entry in (*planned, *withdrawals) if isinstance(entry, dict)]
    lines = b"\n".join(map(strictjson.dumps, events))
    new_receipts = iter((await send(gateway, caller.source, lines)).receipts if events else ())
    receipts = [next(new_receipts) if isinstance(entry, dict) else entry for entry in planned]
    if refused := next((receipt for receipt in new_receipts if receipt.status == "rejected"), None):
        raise InvalidInput(f"a step of an earlier reading was not withdrawn: {refused.reason}")
    return StrictJson({"receipts": [receipt.to_json() for receipt in receipts]})


def _plan(gateway: Context, body: bytes, source: str) -> tuple[list[Json | Receipt], list[Json]]:
    """Compare the imported episodes with the log.

    Returns each event as one to send or as a receipt, and then the events that withdraw steps of an
    earlier import.
    """
    strictjson.check_parts(body.decode(errors="replace"))
    try:
        _EPISODES.validate_python(episodes := strictjson.loads(body))
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None

    def records_of(name: str) -> Sequence[Record]:
        return gateway.log.episode(name) if is_run(name) else []

    planned: list[Json | Receipt] = []
    all_withdrawals: list[Json] = []
    for imported in episodes:
        own_name = imported[0].pop("own_name", None)
        redacted = list(map(gateway.redaction.event, imported))
        events, withdrawals = revised(redacted, records_of, source, own_name)
        planned += events
        all_withdrawals += withdrawals
    return planned, all_withdrawals
