"""Jaeger's JSON, from its page or its query API."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, microseconds
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    match value:
        case {"data": [{"traceID": _, "spans": _}, *_] as traces}:
            return (each for trace in objects(traces) for each in _spans(trace))
        case {"traceID": _, "spans": list()}:
            return _spans(value)
        case {"result": {"resourceSpans": _} as request}:
            return otlp.split(request)
    return None


def _spans(trace: Fields) -> Iterator[Fields]:
    for span in objects(trace.get("spans")):
        tags, own = _tags(span.get("tags")), span.get("traceID", trace.get("traceID"))
        process = member(span, "process") or member(trace, "processes", str(span.get("processID")))
        references = objects(span.get("references"))
        parents = [
            it for it in references if it.get("refType") == "CHILD_OF" and it.get("traceID") == own
        ]
        has_failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = (_tags(each.get("fields")) for each in objects(span.get("logs")))
        yield entry(
            (
                own,
                span.get("spanID"),
                parents[0].get("spanID") if parents else span.get("parentSpanID"),
            ),
            span.get("operationName"),
            microseconds(span.get("startTime"), span.get("duration")),
            tags,
            error=tags.get("otel.status_description", "") if has_failed else None,
            events=[(each.pop("event", None), each) for each in logs],
            links=[(it.get("traceID"), it.get("spanID")) for it in references if it not in parents],
            resource=_tags(process.get("tags")) | {"service.name": process.get("serviceName")},
            scope=first_of(tags, "otel.scope.name", "otel.library.name"),
        )


def _tags(given: Any) -> Fields:
    return {str(each.get("key")): each.get("value") for each in objects(given)}
