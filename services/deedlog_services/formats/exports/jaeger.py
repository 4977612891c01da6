"""Reads Jaeger's JSON, as downloaded from its web page or returned by its query API."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, microseconds
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    """Convert Jaeger traces to OTLP spans; None if `value` is in another format."""
    match value:
        case {"traceID": _, "spans": list()}:
            return _spans(value)
        case {"result": {"resourceSpans": _} as request}:
            return otlp.split(request)
    return None


def _spans(trace: Fields) -> Iterator[Fields]:
    for span in objects(trace.get("spans")):
        tags, trace_id = _tags(span.get("tags")), span.get("traceID", trace.get("traceID"))
        process = member(span, "process") or member(trace, "processes", str(span.get("processID")))
        references = objects(span.get("references"))
        parents = [
            ref
            for ref in references
            if ref.get("refType") == "CHILD_OF" and ref.get("traceID") == trace_id
        ]
        has_failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = (_tags(log.get("fields")) for log in objects(span.get("logs")))
        yield entry(
            (
                trace_id,
                span.get("spanID"),
                parents[0].get("spanID") if parents else span.get("parentSpanID"),
            ),
            span.get("operationName"),
            microseconds(span.get("startTime"), span.get("duration")),
            tags,
            error=tags.get("otel.status_description", "") if has_failed else None,
            events=[(fields.pop("event", None), fields) for fields in logs],
            links=[
                (ref.get("traceID"), ref.get("spanID")) for ref in references if ref not in parents
            ],
            resource=_tags(process.get("tags")) | {"service.name": process.get("serviceName")},
            scope=first_of(tags, "otel.scope.name", "otel.library.name"),
        )


def _tags(given: Any) -> Fields:
    return {str(tag.get("key")): tag.get("value") for tag in objects(given)}
