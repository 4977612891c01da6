"""Reads a span in version 2 of Zipkin's JSON."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, microseconds
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import parsed


def read(value: Any) -> Iterator[Fields] | None:
    """Convert one Zipkin span to OTLP; None if `value` is in another format."""
    span = member(value)
    if not ({"traceId", "id"} <= span.keys() and {"localEndpoint", "timestamp"} & span.keys()):
        return None
    if "startTime" in span:  # Langfuse has such ids too
        return None
    tags = member(span, "tags")
    has_failed = "error" in tags or tags.get("otel.status_code") == "ERROR"
    # OpenTelemetry writes an event as its name and its attributes, in JSON with or without braces.
    notes = (str(annotation.get("value")) for annotation in objects(span.get("annotations")))
    events = (member(parsed(note if note.startswith("{") else f"{{{note}}}")) for note in notes)
    converted = entry(
        (span["traceId"], span["id"], span.get("parentId")),
        span.get("name"),
        microseconds(span.get("timestamp"), span.get("duration")),
        tags,
        error=tags.get("error", "") if has_failed else None,
        events=[
            (name, member(attributes)) for event in events for name, attributes in event.items()
        ],
        resource={"service.name": member(span, "localEndpoint").get("serviceName")},
        scope=first_of(tags, "otel.scope.name", "otel.library.name"),
    )
    return iter([converted])
