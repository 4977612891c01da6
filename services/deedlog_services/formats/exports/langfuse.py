"""Langfuse's traces and observations, from its page, its API or an export."""

import re
from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import Fields, entry, nanoseconds, score
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import decoded, parsed

_OWN = "langfuse.observation."
_OF_A_TRACE = {"userId": "user.id", "sessionId": "session.id", "environment": "environment"}
_OF_A_TRACE |= {"version": "version", "release": "release"}


def read(value: Any) -> Iterator[Fields] | None:
    match value:
        case {"observations": list(observations)} if "trace" in value or "timestamp" in value:
            trace = member(value, "trace") or value
            return _trace({"scores": value.get("scores")} | trace, observations)
        case {"trace": {"observations": list(observations)} as trace}:
            return _trace(trace, observations)
        case {"data": [first, *_] as page} if read(first) is not None:
            return (each for it in page for each in read(it) or _refuse())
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
    for each in found:
        yield _observation({"traceId": trace.get("id")} | each, trace)
    yield from (_score({"traceId": trace.get("id")} | it) for it in objects(trace.get("scores")))


def _camel(given: Fields) -> Fields:
    """Exports to storage spell in snake case what the API spells in camel case."""
    return {re.sub("_(.)", lambda it: it[1].upper(), key): value for key, value in given.items()}


def _score(given: Fields) -> Fields:
    said = _camel(given)
    # A category's number is only its place in a list.
    value = None if said.get("dataType") == "CATEGORICAL" else said.get("value")
    ids, label = (said["traceId"], said.get("observationId")), said.get("stringValue")
    return score(ids, said.get("name"), value, label, said.get("timestamp"))


def _observation(given: Fields, trace: Fields) -> Fields:
    span = _camel(given)
    parent = span.get("parentObservationId")
    attributes = {
        f"{_OWN}type": str(span.get("type")).lower(),
        f"{_OWN}input": decoded(span.get("input")),
        f"{_OWN}output": decoded(span.get("output")),
        f"{_OWN}model.name": first_of(span, "model", "providedModelName") or None,
        f"{_OWN}usage_details": parsed(span.get("usageDetails")) or _used(span),
        f"{_OWN}cost_details": parsed(span.get("costDetails")) or None,
        f"{_OWN}prompt.name": span.get("promptName"),
        f"{_OWN}prompt.version": span.get("promptVersion"),
        "metadata": parsed(span.get("metadata")) or None,
    }
    attributes |= {
        f"langfuse.{to}": (trace | span).get(key) or trace.get(key)
        for key, to in _OF_A_TRACE.items()
    }
    if not parent:
        attributes |= {f"langfuse.trace.{it}": decoded(trace.get(it)) for it in ("input", "output")}
    return entry(
        (span.get("traceId"), span.get("id"), parent),
        span.get("name"),
        (nanoseconds(span.get("startTime")), nanoseconds(span.get("endTime"))),
        attributes,
        error=(span.get("statusMessage") or "") if span.get("level") == "ERROR" else None,
        resource={"service.name": trace.get("name") or span.get("traceName")},
    )


def _used(span: Fields) -> Fields | None:
    """What older exports have, where 0 means unknown."""
    figures = {"input": span.get("promptTokens"), "output": span.get("completionTokens")}
    figures |= {key: member(span, "usage").get(key) or it for key, it in figures.items()}
    return figures if any(figures.values()) else None
