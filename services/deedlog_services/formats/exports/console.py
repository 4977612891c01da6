"""Reads spans as OpenTelemetry's Python SDK prints them, and as Phoenix exports them."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, flattened, nanoseconds
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import parsed


def read(value: Any) -> Iterator[Fields] | None:
    """Convert one span to OTLP; None if `value` is in another format."""
    match value:
        case {"context": {"trace_id": _, "span_id": _}}:
            return map(span_entry, [value])
    return None


def ids_of(span: Fields) -> tuple[Any, Any]:
    """The ids of a span's trace and of the span."""
    flat = flattened({key: value for key, value in span.items() if key.startswith("context")})
    return flat.get("context.trace_id"), flat.get("context.span_id")


def span_entry(span: Fields) -> Fields:
    """Convert a span, or a row of Phoenix's data frame, which has a column for each attribute."""
    columns = {
        key.removeprefix("attributes."): value
        for key, value in span.items()
        if key.startswith("attributes.")
    }
    attributes = flattened(member(parsed(span.get("attributes"))) | columns)
    if span.get("span_kind") not in (None, "UNKNOWN"):
        attributes.setdefault("openinference.span.kind", span["span_kind"])
    status = member(span, "status") or span
    has_failed = str(status.get("status_code")).endswith("ERROR")
    links = (member(link, "context") for link in objects(span.get("links")))
    return entry(
        (*ids_of(span), span.get("parent_id")),
        span.get("name"),
        (nanoseconds(span.get("start_time")), nanoseconds(span.get("end_time"))),
        attributes,
        error=(first_of(status, "description", "status_message") or "") if has_failed else None,
        events=[
            (event.get("name"), flattened(member(event, "attributes")))
            for event in objects(parsed(span.get("events")))
        ],
        links=[(link.get("trace_id"), link.get("span_id")) for link in links],
        resource=member(span, "resource", "attributes"),
    )
