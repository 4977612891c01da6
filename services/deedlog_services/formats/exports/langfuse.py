"""Reads Langfuse's traces, observations and scores, from its web page, its API or an export."""

import re
from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import Fields, entry, nanoseconds, score
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import decoded, parsed

_PREFIX = "langfuse.observation."
_TRACE_ATTRIBUTES = {"userId": "user.id", "sessionId": "session.id", "environment": "environment"}
_TRACE_ATTRIBUTES |= {"version": "version", "release": "release"}


def read(value: Any) -> Iterator[Fields] | None:
    """Convert Langfuse data to OTLP spans; None if `value` is in another format."""
    match value:
        case {"observations": list(observations)} if "trace" in value or "timestamp" in value:
            trace = member(value, "trace") or value
            return _trace({"scores": value.get("scores")} | trace, observations)
        case {"trace": {"observations": list(observations)} as trace}:
            return _trace(trace, observations)
        case {"data": [first, *_] as page} if read(first) is not None:
            return (span for item in page for span in read(item) or _refuse())
        case {"traceId": _, "type": _, "startTime": _} | {
            "trace_id": _,
            "type": _,
            "start_time": _,
        }:
            return iter([_observation(value, {})])
        case {"traceId": str(), "dataType": _, "name": _} | {
            "trace_id": str(),
            "data_type": _,
            "name": _,
        }:
            return iter([_score(value)])
    return None


def _refuse() -> Iterator[Fields]:
    raise InvalidInput(
        "this trace of Langfuse lacks its observations; download it from its page, "
        "fetch it by its id, or export the observations"
    )


def _trace(trace: Fields, observations: list[Any]) -> Iterator[Fields]:
    if not (found := objects(observations)):
        yield from _refuse()
    for observation in found:
        yield _observation({"traceId": trace.get("id")} | observation, trace)
    yield from (
        _score({"traceId": trace.get("id")} | item) for item in objects(trace.get("scores"))
    )


def _camel_case_keys(given: Fields) -> Fields:
    """Convert keys to camel case, which the API uses where exports to storage use snake case."""
    return {
        re.sub("_(.)", lambda match: match[1].upper(), key): value for key, value in given.items()
    }


def _score(given: Fields) -> Fields:
    fields = _camel_case_keys(given)
    # A category's number is only its place in a list.
    value = None if fields.get("dataType") == "CATEGORICAL" else fields.get("value")
    ids, label = (fields["traceId"], fields.get("observationId")), fields.get("stringValue")
    return score(ids, fields.get("name"), value, label, fields.get("timestamp"))


def _observation(given: Fields, trace: Fields) -> Fields:
    span = _camel_case_keys(given)
    parent = span.get("parentObservationId")
    attributes = {
        f"{_PREFIX}type": str(span.get("type")).lower(),
        f"{_PREFIX}input": decoded(span.get("input")),
        f"{_PREFIX}output": decoded(span.get("output")),
        f"{_PREFIX}model.name": first_of(span, "model", "providedModelName") or None,
        f"{_PREFIX}usage_details": parsed(span.get("usageDetails")) or _legacy_usage(span),
        f"{_PREFIX}cost_details": parsed(span.get("costDetails")) or None,
        f"{_PREFIX}prompt.name": span.get("promptName"),
        f"{_PREFIX}prompt.version": span.get("promptVersion"),
        "metadata": parsed(span.get("metadata")) or None,
    }
    attributes |= {
        f"langfuse.{attribute}": (trace | span).get(key) or trace.get(key)
        for key, attribute in _TRACE_ATTRIBUTES.items()
    }
    if not parent:
        attributes |= {
            f"langfuse.trace.{side}": decoded(trace.get(side)) for side in ("input", "output")
        }
    return entry(
        (span.get("traceId"), span.get("id"), parent),
        span.get("name"),
        (nanoseconds(span.get("startTime")), nanoseconds(span.get("endTime"))),
        attributes,
        error=(span.get("statusMessage") or "") if span.get("level") == "ERROR" else None,
        resource={"service.name": trace.get("name") or span.get("traceName")},
    )


def _legacy_usage(span: Fields) -> Fields | None:
    """The token counts in the fields of older exports, where 0 means unknown."""
    figures = {"input": span.get("promptTokens"), "output": span.get("completionTokens")}
    figures |= {key: member(span, "usage").get(key) or tokens for key, tokens in figures.items()}
    return figures if any(figures.values()) else None
