"""Reads Langfuse's traces, observations and scores, from its web page, its API or an export."""

from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import (
    UNFINISHED,
    ExportNote,
    ExportPart,
    Fields,
    camel_case_keys,
    entry,
    flattened,
    nanoseconds,
    object_in,
    score,
    with_nulls,
)
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.tokens import amount, under

_PREFIX = "langfuse.observation."
_TRACE_ATTRIBUTES = {"userId": "user.id", "sessionId": "session.id", "environment": "environment"}
_TRACE_ATTRIBUTES |= {"version": "version", "release": "release"}
# In a table's export, any other column that holds a list is a score, under the score's name.
_LIST_COLUMNS = {"tags", "traceTags", "toolCalls", "toolCallNames", "input", "output", "metadata"}
_LIST_COLUMNS |= {"tool_calls", "tool_call_names", "modelParameters", "model_parameters"}
_NO_LEVEL = ExportNote(
    "observations of Langfuse lack their 'level', so failures do not show; "
    "export them with the field group 'basic'"
)
_NO_CONTENT = ExportNote(
    "observations of Langfuse lack their input and output, so values cannot be followed; "
    "export them with the field groups 'io' and 'metadata'"
)


def read(value: Any) -> Iterator[ExportPart] | None:
    """Convert Langfuse data to OTLP spans; None if `value` is in another format."""
    match value:
        case {"observations": list(observations)} if (
            "trace" in value or "timestamp" in value or any(map(_is_observation, observations))
        ):
            trace = member(value, "trace") or value
            return _trace(
                trace | {"scores": trace.get("scores") or value.get("scores")}, observations
            )
        case {"trace": {"observations": list(observations)} as trace}:
            return _trace(trace, observations)
        case dict() if _is_observation(value):
            return _observation(value, {})
        case {"name": _} if _is_score(value):
            return _score(value, None)
    return None


def _is_observation(value: Any) -> bool:
    keys = member(value).keys()
    return {"traceId", "type", "startTime"} <= keys or {"trace_id", "type", "start_time"} <= keys


def _is_score(value: Fields) -> bool:
    has_mark = {"value", "stringValue", "string_value"} & value.keys()
    has_type = {"dataType", "data_type"} & value.keys()
    return bool(has_mark and (has_type or {"traceId", "trace_id"} & value.keys()))


def _trace(trace: Fields, observations: list[Any]) -> Iterator[ExportPart]:
    if not (found := objects(observations)):
        raise InvalidInput(
            "this trace of Langfuse lacks its observations; download it from its page, "
            "fetch it by its id, or export the observations"
        )
    for observation in found:
        yield from _observation({"traceId": trace.get("id")} | observation, camel_case_keys(trace))
    for given in trace["scores"] if isinstance(trace.get("scores"), list) else ():
        if isinstance(given, dict):
            yield from _score(given, trace.get("id"))
        else:
            yield ExportNote("a trace of Langfuse gives only its scores' ids; export the scores")


def _score(given: Fields, trace: Any) -> Iterator[ExportPart]:
    fields = camel_case_keys(with_nulls(given))
    subject = camel_case_keys(member(fields, "subject"))
    name, kind = fields.get("name"), subject.get("kind")
    trace = subject.get("id") if kind == "trace" else (fields | subject).get("traceId") or trace
    observation = subject.get("id") if kind == "observation" else fields.get("observationId")
    value, label = fields.get("value"), fields.get("stringValue") or None
    match fields.get("dataType"):
        case "BOOLEAN" if label is None and value in (0, 1):
            label = str(bool(value))
        case "CATEGORICAL":  # a category's number is only its place in a list
            value, label = None, value if isinstance(value, str) else label
        case "TEXT" | "CORRECTION":
            value = label = None
    if trace:
        yield score((trace, observation), name, value, label, fields.get("timestamp"))
    elif kind in ("session", "experiment") or fields.get("sessionId") or fields.get("datasetRunId"):
        yield ExportNote(
            f"the score {str(name)[:80]!r} is left out, "
            "since it judges a session or an experiment, and no one trace"
        )
    else:
        yield InvalidInput(
            "this score of Langfuse names no trace; fetch the scores with 'subject' among `fields`"
        )


def _observation(given: Fields, trace: Fields) -> Iterator[ExportPart]:
    span = camel_case_keys(with_nulls(given))
    span |= {"output": given["output"]} if "output" in given else {}  # a tool may return NaN
    kind, level = str(span.get("type")).lower(), str(span.get("level")).upper()
    ids = span.get("traceId"), span.get("id"), span.get("parentObservationId")
    has_ended = span.get("endTime") or span.get("output") or level == "ERROR"
    if kind in ("tool", "generation") and "endTime" in span and not has_ended:
        yield UNFINISHED
        return
    # For a span that came over OTLP, Langfuse keeps the original attributes in the metadata.
    metadata = object_in(span.get("metadata"))
    attributes = _kept(metadata, "attributes") | {
        key: value for key, value in _attributes(span, trace, metadata).items() if value is not None
    }
    service = trace.get("name") or span.get("traceName")
    yield entry(
        ids,
        span.get("name"),
        (nanoseconds(span.get("startTime")), nanoseconds(span.get("endTime"))),
        attributes,
        error=(span.get("statusMessage") or "") if level == "ERROR" else None,
        remark=span.get("statusMessage"),
        resource=_resource(metadata, service),
        scope=_kept(metadata, "scope").get("name"),
        has_remote_parent=bool(ids[2] and span.get("isRootObservation")),
    )
    if "level" not in span:
        yield _NO_LEVEL
    if kind in ("tool", "agent") and not {"input", "output"} & span.keys():
        yield _NO_CONTENT
    for name, values in given.items():
        if isinstance(values, list) and name not in _LIST_COLUMNS:
            marks = (mark for mark in values if isinstance(mark, str | int | float))
            yield from (score(ids[:2], name, mark) for mark in marks)


def _attributes(span: Fields, trace: Fields, metadata: Fields) -> Fields:
    # An export to storage writes an empty text, or a cost of 0, for what is not known.
    cost = amount(first_of(span, "totalCost", "calculatedTotalCost"))
    attributes = {
        f"{_PREFIX}type": str(span.get("type")).lower(),
        f"{_PREFIX}input": _content(span.get("input")),
        f"{_PREFIX}output": _content(span.get("output")),
        f"{_PREFIX}model.name": span.get("model") or span.get("providedModelName") or None,
        f"{_PREFIX}usage_details": object_in(span.get("usageDetails"))
        or object_in(span.get("providedUsageDetails"))
        or _legacy_usage(span),
        f"{_PREFIX}cost_details": object_in(span.get("costDetails"))
        or ({"total": cost} if cost else None),
        f"{_PREFIX}prompt.name": span.get("promptName"),
        f"{_PREFIX}prompt.version": span.get("promptVersion"),
        "metadata": metadata or parsed(span.get("metadata")) or None,
    }
    attributes |= {
        f"langfuse.{attribute}": span.get(key) or trace.get(key)
        for key, attribute in _TRACE_ATTRIBUTES.items()
    }
    if not span.get("parentObservationId"):
        attributes |= {
            f"langfuse.trace.{side}": _content(trace.get(side)) for side in ("input", "output")
        }
    return attributes


def _content(given: Any) -> Any:
    return None if given == "" else decoded(given)


def _kept(metadata: Fields, part: str) -> Fields:
    """A part of the original span, which may be an object, JSON text or keys with dots."""
    return flattened(object_in(metadata.get(part))) | under(metadata, f"{part}.")


def _resource(metadata: Fields, service: Any) -> Fields:
    return _kept(metadata, "resourceAttributes") | ({"service.name": service} if service else {})


def _legacy_usage(span: Fields) -> Fields | None:
    """The token counts in the fields of older exports, where 0 means unknown."""
    stated = object_in(span.get("usage"))
    figures = {
        "input": stated.get("input") or first_of(span, "promptTokens", "inputUsage"),
        "output": stated.get("output") or first_of(span, "completionTokens", "outputUsage"),
    }
    is_in_tokens = (stated.get("unit") or span.get("unit")) in (None, "TOKENS")
    return figures if is_in_tokens and any(figures.values()) else None
