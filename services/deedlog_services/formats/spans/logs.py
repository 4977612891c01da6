"""Converts the OTLP log records that report agents' work into spans. No other log is kept."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.messages.naming import digest
from deedlog_services.formats.spans import otlp, scores
from deedlog_services.formats.spans.dialects import coding_agents
from deedlog_services.formats.spans.span import LOGGED, Span

NOT_KEPT = (
    "only log records of agents' work are kept: gen_ai.* events within a span, "
    "and those events of Claude Code, Codex and Gemini CLI that give a prompt, a reply, "
    "a decision or a call's result"
)
_DETAILS = "gen_ai.client.inference.operation.details"


def split(request: Any, most: int | None = None) -> Iterator[otlp.Fields | None]:
    """Yield each log record as an entry of `resourceSpans`, or None if it is not kept."""
    if not isinstance(request, dict) or "resource_logs" in request:
        raise InvalidInput("an OTLP request of logs is a JSON object with 'resourceLogs'")
    keys = "resourceLogs", "scopeLogs", "logRecords"
    for resource, scope, records in otlp.scopes(request, keys, most):
        for record in otlp.objects({"logRecords": records}, "logRecords"):
            span = _as_span(record, str(member(scope, "scope").get("name")))
            scoped = {"scope": scope.get("scope"), "spans": [span]}
            yield span and {"resource": resource.get("resource"), "scopeSpans": [scoped]}


def with_logs(spans: list[Span]) -> list[Span]:
    """Fold logged `gen_ai.*` messages into their span as events, where dialects expect them.

    A coding agent's records and spans of one step become one span.
    """
    spans = coding_agents.merged(spans)
    known = {(span.trace, span.id) for span in spans}
    logged: dict[tuple[str, str | None], list[Span]] = defaultdict(list)
    rest = []
    for span in sorted(spans, key=lambda span: (span.start, span.index)):
        is_part = span.get(LOGGED) and not span.joint_reading and span.name.startswith("gen_ai.")
        if is_part and (span.trace, span.parent) in known:
            logged[span.trace, span.parent].append(span)
        else:
            rest.append(span)
    return [_joined(span, logged[span.trace, span.id]) for span in rest]


def _joined(span: Span, logs: list[Span]) -> Span:
    if not logs:
        return span
    events = (*span.events, *((log.name, log.attributes) for log in logs))
    dropped = span.dropped + sum(log.dropped for log in logs)
    return replace(
        span, events=events, logs=(*span.logs, *(log.index for log in logs)), dropped=dropped
    )


def _as_span(record: otlp.Fields, scope: str) -> otlp.Fields | None:
    attributes = otlp.attributes_in(record)
    body = record.get("body") if isinstance(record.get("body"), dict) else {}
    names = (record.get("eventName"), attributes.get("event.name"), otlp.value_of(body or {}))
    known_names = (
        candidate
        for candidate in names
        if isinstance(candidate, str)
        and (candidate.startswith("gen_ai.") or coding_agents.keeps(candidate, attributes, scope))
    )
    if not (name := next(known_names, None)):
        return None
    id = digest({key: value for key, value in record.items() if value}, 16)
    trace, parent = otlp.id_in(record, "traceId", 16), otlp.id_in(record, "spanId", 8)
    # Only the trace ties a conversation of Codex to those of its sub-agents.
    is_linked = name.startswith("codex.") and trace and parent
    links = {"links": [{"traceId": trace, "spanId": parent}]} if is_linked else {}
    if session := coding_agents.keeps(name, attributes, scope) and (
        attributes.get("session.id") or attributes.get("conversation.id")
    ):
        trace, parent = digest(session, 32), None
    elif not (trace and (parent or name == scores.EVENT)):
        if name != _DETAILS:
            return None
        trace, parent = digest(id, 32), None
    own = {LOGGED: {"boolValue": True}, "gen_ai.event.content": body}
    time = record.get("timeUnixNano")
    time = record.get("observedTimeUnixNano") if time in (None, "", 0, "0") else time
    return links | {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": time,
        "endTimeUnixNano": time,
        "attributes": [
            *otlp.objects(record, "attributes"),
            *({"key": key, "value": value} for key, value in own.items() if value),
        ],
        "droppedAttributesCount": record.get("droppedAttributesCount"),
    }
