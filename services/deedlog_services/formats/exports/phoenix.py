"""Reads what Phoenix adds to OpenTelemetry's printed spans: annotations, and its own OTLP."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports import console
from deedlog_services.formats.exports.entries import (
    ExportPart,
    Fields,
    camel_case_keys,
    flattened,
    score,
    with_nulls,
)
from deedlog_services.formats.messages.message import first_of, member, objects

_SCORE_COLUMN = re.compile(r"(trace_)?(?:eval|annotation)\.(.+)\.(label|score)")


def read(value: Any) -> Iterator[ExportPart] | None:
    """Convert a trace, a span or an annotation of Phoenix to OTLP; None for another format."""
    match value:
        case {"traceId": _, "spans": [{"context": _}, *_]}:
            return _trace(value)
        case {"span_kind": str(), "context": dict()} | {"context.span_id": str()}:
            return _span(with_nulls(value)) if all(console.ids_of(value)) else None
        case {"trace_id": str(), "span_id": str(), "start_time_unix_nano": _, "attributes": list()}:
            return iter([{"resource": {}, "scopeSpans": [{"spans": [_as_otlp(value)]}]}])
        case {"annotator_kind": _} if {"name", "annotation_name"} & value.keys():
            return _annotation(value, value.get("trace_id"), value.get("span_id"))
    return None


def _trace(trace: Fields) -> Iterator[ExportPart]:
    for span in objects(trace["spans"]):
        yield from _span(span)
    for annotation in objects(trace.get("annotations")):
        yield from _annotation(annotation, trace["traceId"], None)


def _span(span: Fields) -> Iterator[ExportPart]:
    yield console.span_entry(span)
    trace, id = console.ids_of(span)
    # A row of a data frame may have been joined with an annotation, or have columns for several.
    joined = [span] if span.get("annotation_name") else []
    for annotation in (*objects(span.get("annotations")), *joined):
        yield from _annotation(annotation, trace, id)
    columns: dict[tuple[bool, str], Fields] = defaultdict(dict)
    for key, value in span.items():
        if value is not None and (column := _SCORE_COLUMN.fullmatch(key)):
            columns[bool(column[1]), column[2]][column[3]] = value
    for (is_of_trace, name), result in columns.items():
        yield from _annotation({"name": name, "result": result}, trace, None if is_of_trace else id)


def _annotation(given: Fields, trace: Any, span: Any) -> Iterator[ExportPart]:
    if not trace:
        raise InvalidInput(
            "this annotation of Phoenix names no trace; export it with its span, "
            "as `px trace get --include-annotations` does"
        )
    result = given | flattened({"result": member(given, "result")})
    yield score(
        (trace, span),
        first_of(given, "annotation_name", "name"),
        first_of(result, "result.score", "score"),
        first_of(result, "result.label", "label"),
        first_of(given, "updated_at", "created_at"),
    )


def _as_otlp(value: Any) -> Any:
    """Respell the keys of OTLP in snake case, and leave out its null members."""
    if isinstance(value, dict):
        members = camel_case_keys(value).items()
        return {key: _as_otlp(inner) for key, inner in members if inner is not None}
    return list(map(_as_otlp, value)) if isinstance(value, list) else value
