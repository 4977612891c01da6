"""Builds spans in the shape of OTLP's JSON, for the modules that read tracing tools' exports."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson, times
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans import scores
from deedlog_services.formats.spans.span import REMOTE_PARENT

Fields = dict[str, Any]


@dataclass(frozen=True)
class ExportNote:
    """Tells the user what an export lacks, or what of it is left out. An import says each once."""

    text: str
    if_childless: Any = None  # a trace; the note holds only if no span there has a parent


# An entry of `resourceSpans`, a note, or the reason why one item is refused.
ExportPart = Fields | ExportNote | InvalidInput
UNFINISHED = ExportNote(
    "work that had not ended when it was exported is left out; import a later export to add it"
)


def entry(
    ids: tuple[Any, Any, Any],
    name: Any,
    period: tuple[int, int],
    attributes: Mapping[str, Any],
    *,
    error: Any = None,
    remark: Any = None,
    events: Iterable[tuple[Any, Mapping[str, Any]]] = (),
    links: Iterable[tuple[Any, Any]] = (),
    resource: Mapping[str, Any] | None = None,
    scope: Any = None,
    has_remote_parent: bool = False,
) -> Fields:
    """Build an entry of `resourceSpans` that holds one span.

    `ids` are the ids of the trace, the span and its parent. `period` is the start and end in
    nanoseconds. An `error` of "" marks a failure that has no message. A `remark` is the status
    message of a span that did not fail.
    """
    status = {"message": str(remark)} if remark else {}
    trace, id, parent = ids
    span = {
        "traceId": hex_id(trace, 32),
        "spanId": hex_id(id, 16),
        "parentSpanId": hex_id(parent, 16),
        "name": str(name or ""),
        "startTimeUnixNano": str(period[0]),
        "endTimeUnixNano": str(period[1]),
        "attributes": pairs(attributes),
        "status": status if error is None else {"code": 2, "message": str(error)},
        "events": [
            {"name": str(name or ""), "attributes": pairs(values)} for name, values in events
        ],
        "links": [
            {"traceId": hex_id(trace_id, 32), "spanId": hex_id(span_id, 16)}
            for trace_id, span_id in links
        ],
        "flags": REMOTE_PARENT if has_remote_parent else 0,
    }
    scoped = {"scope": {"name": str(scope or "")}, "spans": [span]}
    return {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [scoped]}


def score(
    ids: tuple[Any, Any], name: Any, value: Any, label: Any = None, time: Any = None
) -> Fields:
    """Build a span for the score that a tool gave to a trace, or to one span of it.

    The score is a span of its own, so that importing a later export adds new scores without
    changing the spans that are already recorded.
    """
    trace, span_id = ids
    attributes = {scores.NAME: name, scores.VALUE: value, scores.LABEL: label}
    timestamp = nanoseconds(time)
    return entry(
        (trace, repr((span_id, attributes, timestamp)), span_id),
        scores.EVENT,
        (timestamp, timestamp),
        attributes,
    )


def hex_id(given: Any, digits: int) -> str:
    """Convert an id to `digits` hex digits: padded if it is hex and fits, else hashed."""
    text = str(given or "").lower().removeprefix("0x")
    if re.fullmatch(
        f"[0-9a-f]{{0,{digits}}}", plain := text.replace("-", "") if len(text) == 36 else text
    ):
        return plain.zfill(digits) if plain else ""
    return sha256(str(given).encode(errors="backslashreplace")).hexdigest()[:digits]


def nanoseconds(given: Any) -> int:
    """Convert a time in any form that an event accepts to Unix nanoseconds; 0 if it is missing."""
    if given is None or given == "":
        return 0
    try:
        whole, _, fraction = times.normalise(given).removesuffix("Z").partition(".")
    except InvalidInput:
        raise InvalidInput("a span's start or end is not a time") from None
    return int(times.parse(f"{whole}Z").timestamp()) * 10**9 + int(fraction.ljust(9, "0")[:9])


def microseconds(start: Any, duration: Any) -> tuple[int, int]:
    """Convert a start and a duration in microseconds to a start and an end in nanoseconds."""
    if not all(type(number) in (int, float, type(None)) for number in (start, duration)):
        raise InvalidInput("a span's start and duration must be numbers of microseconds")
    return int(start or 0) * 1000, (int(start or 0) + int(duration or 0)) * 1000


def object_in(given: Any) -> Fields:
    """An object, which a table may hold as JSON text or, from Parquet, as a list of pairs."""
    given = parsed(given)
    if isinstance(given, list) and all(type(pair) is list and len(pair) == 2 for pair in given):
        return {str(key): value for key, value in given}
    return member(given)


def with_nulls(row: Fields) -> Fields:
    """A row with None for each NaN, which pandas puts in an empty cell and JSON reads as a text."""
    return {key: None if value == "NaN" else value for key, value in row.items()}


def camel_case_keys(given: Fields) -> Fields:
    """Convert an object's own keys from snake case to camel case."""
    return {
        re.sub("_(.)", lambda match: match[1].upper(), key): value for key, value in given.items()
    }


def flattened(nested: Any, prefix: str = "") -> Fields:
    """Flatten nested attributes to dotted keys, so that `{"a": {"b": 1}}` is `{"a.b": 1}`."""
    is_list = isinstance(nested, list) and nested and all(isinstance(item, dict) for item in nested)
    if not (isinstance(nested, dict) or is_list) or prefix == "metadata.":
        return {prefix[:-1]: nested} if prefix else {}
    members = enumerate(nested) if is_list else nested.items()
    return {
        path: leaf
        for key, child in members
        for path, leaf in flattened(child, f"{prefix}{key}.").items()
    }


def pairs(attributes: Mapping[str, Any]) -> list[Fields]:
    """Convert attributes to OTLP's list of keys and typed values, leaving out None values."""
    return [
        {"key": key, "value": _value(value)}
        for key, value in attributes.items()
        if value is not None
    ]


def _value(value: Any) -> Fields:
    match value:
        case bool():
            return {"boolValue": value}
        case int() if abs(value) < 2**63:
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
    return {"stringValue": value if isinstance(value, str) else strictjson.dumps(value).decode()}
