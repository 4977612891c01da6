"""A trace of MLflow, as `Trace.to_json` writes it."""

from collections.abc import Iterator
from typing import Any

from services.formats.exports.entries import Fields, entry, nanoseconds
from services.formats.messages.message import first_of, member, objects
from services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    match value:
        case {"info": dict(), "data": {"spans": list(spans)}}:
            return map(_span, objects(spans))
    return None


def _span(span: Fields) -> Fields:
    ids = member(span, "context") | span  # before version 3, they were in `context`, and in hex
    status = member(span, "status") or span
    has_failed = str(first_of(status, "code", "status_code")).endswith("ERROR")
    start, end = (first_of(span, f"{it}_time_unix_nano", f"{it}_time") for it in ("start", "end"))
    return entry(
        (
            _id(ids, 16, "trace_id"),
            _id(ids, 8, "span_id"),
            _id(ids, 8, "parent_span_id", "parent_id"),
        ),
        span.get("name"),
        (nanoseconds(start), nanoseconds(end)),
        member(span, "attributes"),
        error=(first_of(status, "message", "status_message") or "") if has_failed else None,
        events=[
            (each.get("name"), member(each, "attributes")) for each in objects(span.get("events"))
        ],
    )


def _id(ids: Fields, size: int, *keys: str) -> Any:
    given = first_of(ids, *keys)
    return otlp.id_in({keys[0]: given}, keys[0], size) if str(given).endswith("=") else given
