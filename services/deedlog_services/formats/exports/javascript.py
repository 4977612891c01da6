"""Reads the objects of OpenTelemetry's JavaScript SDK, as Gemini CLI writes its `outfile`."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields, entry, pairs
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import as_list
from deedlog_services.formats.spans import logs
from deedlog_services.formats.tokens import count

_ERROR = 2


def read(value: Any) -> Iterator[Fields | None] | None:
    """Convert one span or log record; None if `value` is in another format.

    It yields None for a log record that is not kept, and for metrics.
    """
    match value:
        case {"_spanContext": dict(), "name": _, "startTime": list()}:
            return map(_span, [value])
        case {"resource": dict(), "attributes": dict()} if value.keys() & {"hrTime", "_hrTime"}:
            return _log_record(value)
        case {"resource": {"_rawAttributes": _}, "scopeMetrics": _}:
            return iter([None])
    return None


def _span(span: Fields) -> Fields:
    own, status = member(span, "_spanContext"), member(span, "status")
    parent = member(span, "parentSpanContext").get("spanId") or span.get("parentSpanId")
    return entry(
        (own.get("traceId"), own.get("spanId"), parent),
        span["name"],
        (_nanoseconds(span["startTime"]), _nanoseconds(span.get("endTime"))),
        member(span, "attributes"),
        error=(status.get("message") or "") if status.get("code") == _ERROR else None,
        events=[
            (event.get("name"), member(event, "attributes"))
            for event in objects(span.get("events"))
        ],
        resource=_resource(span),
        scope=_scope(span),
    )


def _log_record(record: Fields) -> Iterator[Fields | None]:
    context = member(first_of(record, "spanContext", "_spanContext"))
    converted = {key: context.get(key) for key in ("traceId", "spanId")}
    converted["timeUnixNano"] = str(_nanoseconds(first_of(record, "hrTime", "_hrTime")))
    converted["attributes"] = pairs(record["attributes"])
    if isinstance(body := first_of(record, "body", "_body"), str):
        converted["body"] = {"stringValue": body}
    scoped = {"scope": {"name": _scope(record)}, "logRecords": [converted]}
    resource = {"attributes": pairs(_resource(record))}
    return logs.split({"resourceLogs": [{"resource": resource, "scopeLogs": [scoped]}]})


def _resource(holder: Fields) -> Fields:
    """A resource's attributes are pairs, of which the first with a value counts."""
    resource = member(holder, "resource")
    given = (
        pair for pair in as_list(resource.get("_rawAttributes"))[::-1] if len(as_list(pair)) == 2
    )
    return member(resource, "_attributes") | {str(key): value for key, value in given if value}


def _scope(holder: Fields) -> str:
    scope = first_of(holder, "instrumentationScope", "instrumentationLibrary")
    return str(member(scope).get("name", ""))


def _nanoseconds(time: Any) -> int:
    """A time is a pair of seconds and nanoseconds; 0 if it is missing."""
    seconds, rest, *_ = (*map(count, as_list(time)), None, None)
    return (seconds or 0) * 10**9 + (rest or 0)
