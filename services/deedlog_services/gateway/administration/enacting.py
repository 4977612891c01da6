"""What the administrator's routes share: recording an act, and waiting for its effects."""

import asyncio
import time
from collections.abc import Collection, Iterable
from itertools import compress
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from deedlog.answers.administration import Enacted
from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.format import strictjson
from deedlog.format.acts import Act
from deedlog_models.parts import pick
from deedlog_services.gateway.context import Context
from deedlog_services.gateway.wire import read_body

_M = TypeVar("_M", bound=BaseModel)
_BODY_BYTES = 1 << 20


async def asked(request: Request, model: type[_M]) -> _M:
    """The request's JSON body. A misspelt field is refused, since these acts cannot be undone."""
    body = strictjson.loads(await read_body(request, _BODY_BYTES))
    try:
        return model.model_validate(body, extra="forbid")
    except ValidationError as error:
        if unknown := [e["loc"][-1] for e in error.errors() if e["type"] == "extra_forbidden"]:
            known = ", ".join(model.model_fields)
            raise InvalidInput(f"unknown field {unknown[0]!r}; there are {known}") from None
        raise InvalidInput(describe(error)) from None


def takes(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its body with `asked`."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


async def enact(
    gateway: Context, by: str, acts: Iterable[Act], data: dict[str, Any] | None = None
) -> list[Enacted]:
    """Record acts in one message. Returns each one's id and index, or raises the first refusal."""
    if data:  # a hold's `subjects` are as its route chose to spell them
        data = data | gateway.redaction.value({k: v for k, v in data.items() if k != "subjects"})
    events = [act.event(by, data) for act in acts]
    receipts = await gateway.signer("operator").record_all(events, gateway.settings.receipt_timeout)
    return [pick(Enacted, vars(receipt)) for receipt in receipts]


async def followers_behind(
    gateway: Context, size: int, timeout: float, only: Collection[str] | None = None
) -> list[str]:
    """Wait for every running instance of the followers to reach `size`. Returns the followers of
    which one is slow, silent or down."""
    expected = gateway.settings.expected_followers
    names = [
        name for name in dict.fromkeys([*expected, "summaries"]) if only is None or name in only
    ]
    deadline = time.monotonic() + timeout

    async def is_behind(name: str) -> bool:
        while True:
            heard = (await gateway.roll.hear(name)).values()
            is_slow = any(each and each["position"] < size for each in heard)
            if not is_slow or time.monotonic() > deadline:
                return is_slow or not all(heard) or len(heard) < expected.get(name, 0)
            await asyncio.sleep(0.05)

    return list(compress(names, await asyncio.gather(*map(is_behind, names))))
