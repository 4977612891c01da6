"""Faster JSON through orjson, used only where it gives the same values as `strictjson`.

Everything else goes to `strictjson` and `framing`, so every refusal is theirs.
"""

from collections.abc import Iterable
from typing import Any

import orjson

from deedlog.format import framing, strictjson

_WHOLE_BYTES = 1 << 20  # a larger message is read an event at a time, to bound memory


def dumps(value: Any) -> bytes:
    """Serialise a value. Pass only what JSON can hold: orjson would write a float NaN as null."""
    try:
        return orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:  # a huge number, a lone surrogate, or deep nesting
        return strictjson.dumps(value)


def loads(document: bytes, *, strict: bool = False) -> Any:
    return _compact_object(document) or strictjson.loads(document, strict=strict)


def split(body: bytes) -> Iterable[framing.Item]:
    """As `framing.split`, and quicker for compact JSON Lines."""
    return (len(body) <= _WHOLE_BYTES and _compact_lines(body)) or framing.split(body)


def _compact_lines(body: bytes) -> list[framing.Item] | None:
    items = []
    for number, line in enumerate(body.removesuffix(b"\n").split(b"\n"), 1):
        if (value := _compact_object(line)) is None:
            return None
        items.append(framing.Item(number, line.decode(), value))
    return items


def _compact_object(document: bytes) -> dict[str, Any] | None:
    try:
        value = orjson.loads(document)
        # What is written back to the same bytes has lost no repeated key and no digit.
        return value if type(value) is dict and orjson.dumps(value) == document else None
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
