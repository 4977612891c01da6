"""Takes events over HTTP, and answers with their receipts."""

import asyncio

from fastapi import Request

from deedlog.errors import Refused
from deedlog.format import framing, strictjson
from deedlog.io.text import decode_text
from deedlog.receipts import Answer, Receipt
from deedlog_ledger.writing import admission
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.redacting import Redaction
from deedlog_services.gateway.wire import StrictJson, api, read_body

router = api("events")
_EVENT = {
    "type": "object",
    "description": "A plain or signed event; /asyncapi.json has every field.",
    "properties": {name: {"type": "string"} for name in ("episode", "id", "type", "agent")}
    | {"data": {"type": "object"}},
}
_MAX_INLINE_SCAN_BYTES = 64 << 10  # bytes; a longer body would hold up the event loop
_EVENTS = {"schema": {"anyOf": [_EVENT, {"type": "array", "items": _EVENT}]}}
_BODY = {"requestBody": {"required": True, "content": {"application/json": _EVENTS}}}


@router.post(
    "/v1/events",
    dependencies=needs(Right.PUBLISH, also=Right.REVIEW),
    openapi_extra=_BODY,
    response_model=Answer,
    responses={422: {"model": Answer, "description": "Some were rejected"}},
)
async def publish(request: Request, gateway: Gateway, caller: Caller) -> StrictJson:
    """Record one event, a JSON array or JSON Lines. The status is 422 if any was rejected."""
    body = await read_body(request)
    # The ledger refuses each of a reviewer's other events by itself.
    if Right.PUBLISH not in caller.rights and not await asyncio.to_thread(_has_review, body):
        raise Refused("a reviewer may record only reviews, and this holds none that is well-formed")
    answer = await send(gateway, caller.source, body)
    rejected = any(receipt.status == "rejected" for receipt in answer.receipts)
    return StrictJson(answer.to_json(), 422 if rejected else 200)


async def send(gateway: Context, source: str, body: bytes) -> Answer:
    """Redact and publish a body of events under `source`, and wait for all their receipts."""
    publisher = gateway.bus.publisher(source)
    limit = publisher.max_payload
    messages = [body]
    if len(body) > min(limit, _MAX_INLINE_SCAN_BYTES) or gateway.redaction.may_change(
        decode_text(body)
    ):
        messages = await asyncio.to_thread(messages_of, body, limit, gateway.redaction)
    receipts: list[Receipt] = []
    for message in messages:
        answer = await publisher.send(message, gateway.settings.receipt_timeout)
        receipts += answer.receipts
    return Answer(receipts, answer.checkpoint)


def _has_review(body: bytes) -> bool:
    entries = admission.read_message(body)
    return any(not isinstance(entry, Receipt) and entry.event.type == "review" for entry in entries)


def messages_of(body: bytes, limit: int, redaction: Redaction) -> list[bytes]:
    """Redact a body of events, and split it into messages of at most `limit` bytes.

    An unreadable event gets a message of its own, so that it cannot hide another event.
    """
    messages: list[bytes] = []
    batch: list[bytes] = []

    def flush_batch() -> None:
        messages.extend(b"\n".join(group) for group in framing.pack(batch, limit))
        batch.clear()

    unreadable = 0
    text = decode_text(body)
    if len(body) <= limit and not redaction.may_change(text):
        return [body]
    strictjson.check_parts(text)
    for item in framing.split(text):
        raw = redaction.item(item)
        if len(raw) <= limit and item.error is None and not admission.is_unreadable(item):
            batch.append(raw)
            continue
        flush_batch()
        if (unreadable := unreadable + 1) > admission.MAX_UNREADABLE:
            raise admission.too_many_unreadable(item.line)
        if len(raw) > limit:
            messages.append(redaction.oversize(item, len(raw), limit))
        else:
            # An array inside the body's array is one bad event, never to be opened as a message.
            messages.append(b"[[]]" if isinstance(item.value, list) else raw)
    flush_batch()
    return messages or [b""]
