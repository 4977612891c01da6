"""Reads an MLflow trace, as `Trace.to_json` writes it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, nanoseconds, score
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    """Convert an MLflow trace and its assessments to OTLP spans; None for another format."""
    match value:
        case {"info": dict(info), "data": {"spans": list(spans)}}:
            return chain(map(_span, objects(spans)), _feedback(info, objects(spans)))
    return None


def _feedback(info: Fields, spans: list[Fields]) -> Iterator[Fields]:
    """Yield a score span for each assessment, except overridden ones, whose `valid` is false."""
    for assessment in objects(info.get("assessments")) if spans else ():
        value = member(assessment, "feedback").get("value")
        if value is not None and assessment.get("valid") is not False:
            ids = (
                _id(member(spans[0], "context") | spans[0], 16, "trace_id"),
                _id(assessment, 8, "span_id"),
            )
            name = first_of(assessment, "assessment_name", "name")
            yield score(ids, name, value, time=assessment.get("last_update_time"))


def _span(span: Fields) -> Fields:
    ids = member(span, "context") | span  # before version 3, they were in `context`, and in hex
    status = member(span, "status") or span
    has_failed = str(first_of(status, "code", "status_code")).endswith("ERROR")
    start, end = (
        first_of(span, f"{edge}_time_unix_nano", f"{edge}_time") for edge in ("start", "end")
    )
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
            (event.get("name"), member(event, "attributes"))
            for event in objects(span.get("events"))
        ],
    )


def _id(ids: Fields, size: int, *keys: str) -> Any:
    given = first_of(ids, *keys)
    return otlp.id_in({keys[0]: given}, keys[0], size) if str(given).endswith("=") else given
