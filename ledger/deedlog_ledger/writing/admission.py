"""Turns a message into submissions and refusals, each event on its own. No state, no I/O."""

import json
from collections.abc import Iterator
from typing import Literal

from deedlog.errors import InvalidInput
from deedlog.events import MAX_EVENT_BYTES, check_name
from deedlog.format import b64, framing, strictjson
from deedlog.format.statements import Submission, is_signed_form, parse_submission, too_large
from deedlog.receipts import Receipt
from deedlog_ledger.writing import quickjson

# An unreadable item can take two bytes to send, but its rejection takes a stored row.
MAX_UNREADABLE = 1000
_SHORTEST_EVENT = len('{"episode":1,"id":1,"type":"span"}')
_OVERSIZE, _WITHHELD = "deedlog:oversize", "deedlog:withheld"
Withheld = Literal["signed", "unreadable"]
_WHY_WITHHELD = {
    "signed": "the event holds a value that the setting `redact` names, and since it is signed the "
    "gateway cannot replace that; redact it before it is signed, as the Recorder can",
    "unreadable": "the event is not a well-formed JSON object, so it cannot be redacted",
}


def read_message(body: bytes) -> Iterator[Submission | Receipt]:
    """Each event of a message, well-formed or with its rejection. There is at least one."""
    count = unreadable = 0
    for item in quickjson.split(body):
        count += 1
        unreadable += is_unreadable(item)
        if unreadable > MAX_UNREADABLE:
            yield rejection(None, f"{too_many_unreadable(item.line)}, so the rest is not read")
            return
        yield read_item(item)
    if not count:
        yield rejection(None, "the message holds no event")


def is_unreadable(item: framing.Item) -> bool:
    """Whether an item is not even shaped like an event: no JSON object, empty or too short."""
    return not (isinstance(item.value, dict) and item.value and len(item.text) >= _SHORTEST_EVENT)


def too_many_unreadable(line: int) -> InvalidInput:
    return InvalidInput(
        f"line {line} is past the limit of {MAX_UNREADABLE:,} unreadable events in one message"
    )


def read_item(item: framing.Item) -> Submission | Receipt:
    """Parse one item of a message into a submission, or into the receipt that rejects it."""
    if item.error:
        return rejection(_parse_loosely(item.text), item.error)
    try:
        if isinstance(item.value, dict) and _OVERSIZE in item.value:
            match item.value[_OVERSIZE]:
                case [int(size), int(limit)]:
                    raise too_large(size, limit)
        if isinstance(item.value, dict) and _WITHHELD in item.value:
            raise InvalidInput(
                _WHY_WITHHELD.get(str(item.value[_WITHHELD]), "the event was withheld")
            )
        strictjson.check_nesting(item.text)
        return parse_submission(item.value, quickjson)
    except InvalidInput as error:
        return rejection(item.value, error)


def stand_in(event: object, size: int, limit: int) -> bytes:
    """A stub for an event too large for the bus, so that the ledger keeps its rejection."""
    named = rejection(event, "")
    sizes = [size, min(limit, MAX_EVENT_BYTES)]
    return strictjson.dumps({"episode": named.episode, "id": named.id, _OVERSIZE: sizes})


def withheld(episode: str | None, id: str | None, why: Withheld) -> bytes:
    """A stub for an event that must not reach the bus, so that the ledger keeps its rejection."""
    return strictjson.dumps({"episode": episode, "id": id, _WITHHELD: why})


def rejection(value: object, reason: str | InvalidInput) -> Receipt:
    """A refusal that carries the event's ids, as far as they can be read."""
    if isinstance(value, dict) and is_signed_form(value):
        try:
            value = strictjson.loads(b64.decode(value["statement"], "the statement"))
        except InvalidInput:
            value = None
    fields = value if isinstance(value, dict) else {}
    episode, id = (_name_or_none(fields.get(name)) for name in ("episode", "id"))
    return Receipt.rejected(episode, id, reason)


def _parse_loosely(text: str) -> object:
    """What a forgiving parser makes of a refused event: good only for finding its ids."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _name_or_none(value: object) -> str | None:
    try:
        return check_name(value)
    except InvalidInput:
        return None
