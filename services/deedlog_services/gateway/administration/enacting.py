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

_Model = TypeVar("_Model", bound=BaseModel)
_BODY_BYTES = 1 << 20


async def asked(request: Request, model: type[_Model]) -> _Model:
    """Parse the request's JSON body as `model`.

    An unknown field is refused, because it may be a misspelling and these acts cannot be undone.
    """
    body = strictjson.loads(await read_body(request, _BODY_BYTES))
    try:
        return model.model_validate(body, extra="forbid")
    except ValidationError as error:
        if unknown := [
            problem["loc"][-1] for problem in error.errors() if problem["type"] == "extra_forbidden"
        ]:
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
    """Sign acts with the operator's key and record them in one message.

    Returns the id and index of each act, or raises the first refusal.
    """
    if data:  # a hold's `subjects` are not redacted here; its route has chosen their spellings
        data = data | gateway.redaction.value(
            {key: value for key, value in data.items() if key != "subjects"}
        )
    events = [act.event(by, data) for act in acts]
    receipts = await gateway.signer("operator").record_all(events, gateway.settings.receipt_timeout)
    return [pick(Enacted, vars(receipt)) for receipt in receipts]


async def followers_behind(
    gateway: Context, size: int, timeout: float, only: Collection[str] | None = None
) -> list[str]:
    """Wait for every running instance of each follower to reach the log position `size`.

    Returns the names of the followers that have an instance that is slow, silent or down.
    """
    expected = gateway.settings.expected_followers
    names = [
        name for name in dict.fromkeys([*expected, "summaries"]) if only is None or name in only
    ]
    deadline = time.monotonic() + timeout

    async def is_behind(name: str) -> bool:
        while True:
            statuses = (await gateway.roll.hear(name)).values()
            is_slow = any(status and status["position"] < size for status in statuses)
            if not is_slow or time.monotonic() > deadline:
                return is_slow or not all(statuses) or len(statuses) < expected.get(name, 0)
            await asyncio.sleep(0.05)

    return list(compress(names, await asyncio.gather(*map(is_behind, names))))
