"""Reads LangSmith's runs, flat or nested in `child_runs`, as OpenInference spans."""

from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports.entries import Fields, entry, nanoseconds, score
from deedlog_services.formats.messages.message import member, objects
from deedlog_services.formats.payloads import as_list
from deedlog_services.formats.tokens import CACHED, usage_in

_KINDS = {"llm": "LLM", "embedding": "EMBEDDING", "tool": "TOOL", "retriever": "RETRIEVER"}


def read(value: Any) -> Iterator[Fields] | None:
    """Convert LangSmith runs and their feedback to OTLP spans; None for another format."""
    match value:
        case {"runs": [{"run_type": _}, *_] as runs}:
            return (span for run in objects(runs) for span in _runs(run, {}))
        case {"run_type": _, "id": _}:
            return _runs(value, {})
    return None


def _runs(run: Fields, parent: Fields) -> Iterator[Fields]:
    parent_id = run.get("parent_run_id") or parent.get("id")
    if not (
        trace := run.get("trace_id") or parent.get("trace_id") or (not parent_id and run.get("id"))
    ):
        raise InvalidInput("a run of LangSmith that has a parent needs its 'trace_id'")
    metadata, outputs = member(run, "extra", "metadata"), run.get("outputs")
    kind = _KINDS.get(str(run.get("run_type")), "CHAIN")
    stated = (
        member(outputs, "usage_metadata"),
        run,
        member(outputs, "llm_output", "token_usage"),
        member(outputs, "usage"),
        *(
            member(generation, "message", "kwargs", "usage_metadata")
            for batch in as_list(member(outputs).get("generations"))
            for generation in as_list(batch)
        ),
    )
    used = (
        next((counts for counts in map(usage_in, stated) if any(counts.values())), {})
        if kind == "LLM"
        else {}
    )
    if kind == "TOOL" and member(outputs).keys() == {"output"}:
        outputs = member(outputs)["output"]
    given = run.get("inputs")
    is_root = kind == "CHAIN" and not parent_id and "ls_integration" not in metadata
    attributes = {
        "openinference.span.kind": "AGENT" if is_root else kind,
        "input.value": member(given)["input"]
        if kind == "TOOL" and member(given).keys() == {"input"}
        else given,
        "output.value": outputs,
        "metadata": metadata or None,
        "tool.name": run.get("name") if kind == "TOOL" else None,
        "llm.model_name": metadata.get("ls_model_name") if kind == "LLM" else None,
        "llm.token_count.prompt": used.get("input_tokens"),
        "llm.token_count.completion": used.get("output_tokens"),
        "llm.token_count.prompt_details.cache_read": used.get(CACHED),
    }
    period = (nanoseconds(run.get("start_time")), nanoseconds(run.get("end_time")))
    ids, error = (trace, run.get("id"), parent_id), run.get("error") or None
    yield entry(ids, run.get("name"), period, attributes, error=error, scope="langchain.langsmith")
    for name, stats in member(run, "feedback_stats").items():
        labels = [label for label, count in member(stats, "values").items() if count]
        label = labels[0] if len(labels) == 1 else None  # conflicting labels give no label
        yield score(ids[:2], name, member(stats).get("avg"), label)
    for child in objects(run.get("child_runs")):
        yield from _runs(child, run | {"trace_id": trace})
