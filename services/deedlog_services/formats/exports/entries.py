"""Writes a span in OTLP's shape."""

import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson, times
from deedlog_services.formats.spans import scores

Fields = dict[str, Any]


def entry(
    ids: tuple[Any, Any, Any],
    name: Any,
    period: tuple[int, int],
    attributes: Mapping[str, Any],
    *,
    error: Any = None,
    events: Iterable[tuple[Any, Mapping[str, Any]]] = (),
    links: Iterable[tuple[Any, Any]] = (),
    resource: Mapping[str, Any] | None = None,
    scope: Any = None,
) -> Fields:
    """`ids` are its trace's, its own and its parent's. An `error` of "" is one with no message."""
    trace, id, parent = ids
    span = {
        "traceId": hex_id(trace, 32),
        "spanId": hex_id(id, 16),
        "parentSpanId": hex_id(parent, 16),
        "name": str(name or ""),
        "startTimeUnixNano": str(period[0]),
        "endTimeUnixNano": str(period[1]),
        "attributes": pairs(attributes),
        "status": {} if error is None else {"code": 2, "message": str(error)},
        "events": [{"name": str(name or ""), "attributes": pairs(said)} for name, said in events],
        "links": [{"traceId": hex_id(to, 32), "spanId": hex_id(at, 16)} for to, at in links],
    }
    scoped = {"scope": {"name": str(scope or "")}, "spans": [span]}
    return {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [scoped]}


def score(
    ids: tuple[Any, Any], name: Any, value: Any, label: Any = None, time: Any = None
) -> Fields:
    """A tool's score of a trace, or of a span in it. It is a span of its own, so that an export
    which has gained one adds it to the trace as that was imported."""
    trace, on = ids
    said = {scores.NAME: name, scores.VALUE: value, scores.LABEL: label}
    at = nanoseconds(time)
    return entry((trace, repr((on, said, at)), on), scores.EVENT, (at, at), said)


def hex_id(given: Any, digits: int) -> str:
    """An id that OTLP has room for stays what it is, and any other becomes its digest."""
    text = str(given or "").lower().removeprefix("0x")
    if re.fullmatch(
        f"[0-9a-f]{{0,{digits}}}", plain := text.replace("-", "") if len(text) == 36 else text
    ):
        return plain.zfill(digits) if plain else ""
    return sha256(str(given).encode(errors="backslashreplace")).hexdigest()[:digits]


def nanoseconds(given: Any) -> int:
    """Of a time in any form that an event takes; 0 if there is none."""
    if given is None or given == "":
        return 0
    try:
        whole, _, fraction = times.normalise(given).removesuffix("Z").partition(".")
    except InvalidInput:
        raise InvalidInput("a span's start or end is not a time") from None
    return int(times.parse(f"{whole}Z").timestamp()) * 10**9 + int(fraction.ljust(9, "0")[:9])


def microseconds(start: Any, duration: Any) -> tuple[int, int]:
    if not all(type(each) in (int, float, type(None)) for each in (start, duration)):
        raise InvalidInput("a span's start and duration must be numbers of microseconds")
    return int(start or 0) * 1000, (int(start or 0) + int(duration or 0)) * 1000


def flattened(nested: Any, prefix: str = "") -> Fields:
    """Attributes that a tool has nested by the dots in their keys."""
    is_list = isinstance(nested, list) and nested and all(isinstance(it, dict) for it in nested)
    if not (isinstance(nested, dict) or is_list) or prefix == "metadata.":
        return {prefix[:-1]: nested} if prefix else {}
    members = enumerate(nested) if is_list else nested.items()
    return {k: v for key, it in members for k, v in flattened(it, f"{prefix}{key}.").items()}


def pairs(attributes: Mapping[str, Any]) -> list[Fields]:
    return [{"key": key, "value": _value(it)} for key, it in attributes.items() if it is not None]


def _value(value: Any) -> Fields:
    match value:
        case bool():
            return {"boolValue": value}
        case int() if abs(value) < 2**63:
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else strictjson.dumps(value).decode()}
