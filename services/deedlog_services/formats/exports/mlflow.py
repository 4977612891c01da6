"""Reads an MLflow trace, as `Trace.to_json` writes it or a row of `search_traces` holds it."""

from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import Fields, entry, nanoseconds, score
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    """Convert an MLflow trace and its assessments to OTLP spans; None for another format."""
    match value:
        case {"info": dict(info), "data": {"spans": list(spans)}}:
            return _trace(info, objects(spans))
        case {"trace_metadata": _, "spans": list(spans)}:
            return _trace(value, objects(spans))
        case {"trace_id": _, "trace": whole}:
            return read(parsed(whole))
    return None


def _trace(info: Fields, spans: list[Fields]) -> Iterator[Fields]:
    """Yield the spans, and a score for each feedback that has not been overridden."""
    if not spans:
        raise InvalidInput("this trace of MLflow lacks its spans; fetch it with include_spans")
    yield from map(_span, spans)
    trace = _id(member(spans[0], "context") | spans[0], 16, "trace_id")
    for assessment in objects(info.get("assessments")):
        if assessment.get("feedback") is not None and assessment.get("valid") is not False:
            yield score(
                (trace, _id(assessment, 8, "span_id")),
                first_of(assessment, "assessment_name", "name"),
                member(assessment, "feedback").get("value"),
                time=first_of(assessment, "last_update_time", "last_update_time_ms"),
            )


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
        {  # MLflow encodes the attributes of other conventions as JSON too
            key: value if key.startswith("mlflow.") else decoded(value)
            for key, value in member(span, "attributes").items()
        },
        error=(first_of(status, "message", "status_message") or "") if has_failed else None,
        events=[
            (event.get("name"), member(event, "attributes"))
            for event in objects(span.get("events"))
        ],
    )


def _id(ids: Fields, size: int, *keys: str) -> Any:
    given = first_of(ids, *keys)
    return otlp.id_in({keys[0]: given}, keys[0], size) if str(given).endswith("=") else given
