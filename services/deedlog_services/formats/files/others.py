"""Recognises common formats that Deedlog does not read, and tells the user what to do instead."""

import re
from typing import Any

from deedlog_services.formats.messages.message import member, objects

_ADVICE_BY_MAGIC_BYTES = {
    b"PAR1": "Parquet; save its rows as JSON, as pandas does with "
    "to_json(orient='records', date_unit='us')",
    b"PK\x03\x04": "a ZIP file; unpack it, or for Inspect run `inspect log convert --to json`",
    b"SQLite format 3": "a SQLite database; export its traces as JSON with the tool that wrote it",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it with `zstd -d`",
}
_TABLE = re.compile(rb"[^\n{\[]*\b(?:traceId|trace_id|span_id|run_type)\"?[,;\t\r\n]")
_ADVICE_BY_KEYS = {
    frozenset({"resourceMetrics"}): "OTLP's metrics, which are not kept; export the traces",
    frozenset({"eval", "plan"}): "a log of Inspect without its samples; write it with log_samples",
    frozenset(
        {"mapping", "current_node"}
    ): "an export of ChatGPT; save each chat as a list of messages",
    frozenset({"trajectory", "info"}): "a trajectory of SWE-agent without its 'history'; keep that",
    frozenset(
        {"traceID", "rootServiceName"}
    ): "a result of Tempo's search; fetch each trace by its id",
    frozenset({"traces", "metrics"}): "a result of Tempo's search; fetch each trace by its id",
    frozenset(
        {"trace_id", "project_id", "start_time", "end_time"}
    ): "a summary of a trace, without its spans' attributes; export the spans",
    frozenset(
        {"context.span_id"}
    ): "a data frame by columns, or without 'context.trace_id'; save all its columns as records",
    frozenset(
        {"session_id", "stats"}
    ): "a result of Gemini CLI without its steps; give its session's file, or use stream-json",
    frozenset({"htmlPath"}): "a trace of Langfuse without its observations; export those",
    frozenset(
        {"timestamp", "bookmarked"}
    ): "a trace of Langfuse without its observations; export those",
}


def refusal_by_start(head: bytes) -> str | None:
    """Advice for a file whose first bytes show an unsupported format, or else None."""
    if _TABLE.match(head):
        return "this is a table of spans; export them as JSON or JSON Lines instead"
    return next(
        (
            f"this is {advice}"
            for start, advice in _ADVICE_BY_MAGIC_BYTES.items()
            if head.startswith(start)
        ),
        None,
    )


def refusal_of(value: Any) -> str | None:
    """Advice for a JSON value whose keys show an unsupported format, or else None."""
    listed = objects(member(value).get("data"))[:1]  # a page is refused as its items are
    keys = (listed[0] if listed else member(value)).keys()
    return next(
        (
            f"this is {advice}"
            for telltale_keys, advice in _ADVICE_BY_KEYS.items()
            if telltale_keys <= keys
        ),
        None,
    )
