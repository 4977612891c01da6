"""Reads LangSmith's runs as OpenInference spans, and its feedback as scores.

The SDK, both versions of the API, the command line and the rows of a bulk export name a run's
fields differently, and the last holds its objects as JSON text.
"""

from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import (
    UNFINISHED,
    ExportNote,
    ExportPart,
    Fields,
    entry,
    nanoseconds,
    object_in,
    score,
    with_nulls,
)
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.payloads import as_list, decoded, parsed
from deedlog_services.formats.tokens import CACHED, usage_in

_KINDS = {"llm": "LLM", "embedding": "EMBEDDING", "tool": "TOOL", "retriever": "RETRIEVER"}
# The error that each status stands for, in a run that was exported without its own.
_ERRORS = {"error": "", "interrupted": "GraphInterrupt", "cancelled": "CancelledError"}
_NO_STATUS = ExportNote(
    "runs of LangSmith lack both 'error' and 'status', so failures do not show; "
    "export them with --full, or select those fields"
)
_NO_CONTENT = ExportNote(
    "runs of LangSmith lack their inputs and outputs, so values cannot be followed; "
    "export them with --full, or select those fields"
)
_ONLY_ROOT = (
    "traces of LangSmith hold only their root run, so their steps are missing; "
    "export all runs, as `langsmith trace export --full` does"
)


def read(value: Any) -> Iterator[ExportPart] | None:
    """Convert a LangSmith run or feedback to OTLP spans; None for another format."""
    match value:
        case {"run_type": _, "id": _} | {"run_type": _, "run_id": _}:
            return _runs(with_nulls(value), {})
        case {"root_run": dict(run)}:
            return _runs(run, {})
        case {"run_id": _, "key": str()} if {"score", "value"} & value.keys():
            return _feedback(with_nulls(value))
    return None


def _feedback(given: Fields) -> Iterator[ExportPart]:
    if not given.get("trace_id"):
        raise InvalidInput("this feedback of LangSmith names no trace; it needs its 'trace_id'")
    label = given.get("value") if isinstance(given.get("value"), str | bool) else None
    ids, time = (given["trace_id"], given["run_id"]), first_of(given, "modified_at", "created_at")
    yield score(ids, given["key"], first_of(given, "score", "value"), label, time)


def _runs(run: Fields, parent: Fields) -> Iterator[ExportPart]:
    id, ancestors = first_of(run, "id", "run_id"), _ancestors(run)
    parent_id = run.get("parent_run_id") or parent.get("id") or next(reversed(ancestors), None)
    trace = run.get("trace_id") or parent.get("trace_id") or next(iter(ancestors), None)
    if not (trace := trace or (not parent_id and id)):
        raise InvalidInput("a run of LangSmith that has a parent needs its 'trace_id'")
    status = str(run.get("status")).lower()
    error = run.get("error") or run.get("error_preview") or _ERRORS.get(status)
    has_ended = run.get("end_time") or run.get("outputs") or error is not None
    if not has_ended and status != "success" and (status == "pending" or "end_time" in run):
        yield UNFINISHED
    else:
        period = (nanoseconds(run.get("start_time")), nanoseconds(run.get("end_time")))
        ids, attributes = (trace, id, parent_id), _attributes(run, not parent_id)
        yield entry(
            ids, run.get("name"), period, attributes, error=error, scope="langchain.langsmith"
        )
    # Some dumps leave out null fields. A run that has outputs did not fail.
    if not ({"error", "error_preview", "status"} & run.keys() or run.get("outputs")):
        yield _NO_STATUS
    if not {"inputs", "outputs"} & run.keys():
        yield _NO_CONTENT
    if not parent_id and str(run.get("run_type")).lower() == "chain":
        yield ExportNote(_ONLY_ROOT, if_childless=trace)
    for name, stats in object_in(run.get("feedback_stats")).items():
        labels = [label for label, count in member(stats, "values").items() if count]
        label = decoded(labels[0]) if len(labels) == 1 else None  # conflicting labels give none
        yield score((trace, id), name, member(stats).get("avg"), label)
    for child in objects(run.get("child_runs")):
        yield from _runs(child, {"id": id, "trace_id": trace})


def _ancestors(run: Fields) -> list[Any]:
    """The ids of the runs above this one, the root first."""
    # Each part of a `dotted_order` is a start time, a Z and an id.
    path = [part.partition("Z")[2] for part in str(run.get("dotted_order") or "").split(".")]
    return path[:-1] or as_list(parsed(run.get("parent_run_ids") or None))


def _attributes(run: Fields, is_root: bool) -> Fields:
    extra = object_in(run.get("extra"))
    metadata = member(extra, "metadata") or object_in(first_of(run, "custom_metadata", "metadata"))
    given, outputs = parsed(run.get("inputs")), parsed(run.get("outputs"))
    kind = _KINDS.get(str(run.get("run_type")).lower(), "CHAIN")
    if kind == "CHAIN" and is_root and "ls_integration" not in metadata:
        kind = "AGENT"
    is_model = kind in ("LLM", "EMBEDDING")
    asked = member(given) | member(extra, "invocation_params")
    model = metadata.get("ls_model_name") or first_of(asked, "model", "model_name")
    # A chain's figures are the sums of those below it. They count only if nothing below is known.
    used = _usage(run, outputs, metadata) if is_model or kind == "AGENT" else {}
    if kind == "TOOL":
        given = given["input"] if member(given).keys() == {"input"} else given
        outputs = outputs["output"] if member(outputs).keys() == {"output"} else outputs
    return {
        "openinference.span.kind": kind,
        "input.value": given,
        "output.value": outputs,
        "metadata": metadata or None,
        "tool.name": run.get("name") if kind == "TOOL" else None,
        "llm.model_name": model if is_model else None,
        "llm.token_count.prompt": used.get("input_tokens"),
        "llm.token_count.completion": used.get("output_tokens"),
        "llm.token_count.prompt_details.cache_read": used.get(CACHED),
        "llm.cost.total": used.get("cost_usd"),
    }


def _usage(run: Fields, outputs: Any, metadata: Fields) -> Fields:
    """Each figure from the first place that has it. LangSmith writes 0 for one that is unknown."""
    columns = {
        key: object_in(value) if key.endswith("_token_details") else value
        for key, value in run.items()
        if key.endswith(("_tokens", "_cost", "_token_details"))
    }
    places = (
        member(outputs, "usage_metadata"),
        columns | member(run, "token_usage") | member(run, "costs"),
        member(metadata, "usage_metadata"),
        *(
            member(generation, "message", "kwargs", "usage_metadata")
            for batch in as_list(member(outputs).get("generations"))
            for generation in as_list(batch)
        ),
        member(outputs, "llm_output", "token_usage"),
        member(outputs, "usage"),
    )
    found = map(usage_in, reversed(places))
    return {name: figure for figures in found for name, figure in figures.items() if figure}
