"""Converts the exports of tracing tools into OTLP spans, with one module for each tool.

Each module's `read` returns entries of `resourceSpans`, or None for another tool's format. The
pages in which APIs and command lines list their items are opened here, for all tools alike.
"""

from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_services.formats.exports import (
    console,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    phoenix,
    tempo,
    zipkin,
)
from deedlog_services.formats.exports.entries import ExportNote, ExportPart, Fields
from deedlog_services.formats.messages.message import first_of, member
from deedlog_services.formats.tokens import count

_TOOLS = (tempo, jaeger, langfuse, zipkin, phoenix, console, mlflow, langsmith)
_LISTS = ("data", "items", "runs", "traces", "spans")
_ONE_PAGE = ExportNote(
    "this is one page of several, and more pages exist; "
    "import them all, or runs, steps and scores will be missing"
)


def spans_in(value: Any) -> Iterator[ExportPart] | None:
    """Split an export into one-span entries of `resourceSpans`; None if no tool recognises it."""
    match value:
        case {"status": 200, "body": dict(body)}:  # Langfuse's command line, with --json
            return spans_in(body)
    found = next((spans for tool in _TOOLS if (spans := tool.read(value)) is not None), None)
    return found or _page(member(value))


def _page(page: Fields) -> Iterator[ExportPart] | None:
    for items in map(page.get, _LISTS):
        if isinstance(items, list) and items and (first := spans_in(items[0])):
            return _parts(page, first, items[1:])
    return None


def _parts(page: Fields, first: Iterator[ExportPart], rest: list[Any]) -> Iterator[ExportPart]:
    """Yield the parts of each item. One that is refused does not stop those after it."""
    for number, item in enumerate([None, *rest], 1):
        try:
            if (parts := first if number == 1 else spans_in(item)) is None:
                raise InvalidInput("it is not a span, a trace or a score")
            yield from parts
        except InvalidInput as error:
            yield InvalidInput(f"item {number}: {error}")
    meta = member(page, "meta")
    cursor = first_of(page, "next_cursor", "nextCursor", "next_page_token")
    pages = count(first_of(meta, "totalPages", "total_pages")) or 1
    cursor = cursor or meta.get("cursor") or member(page, "cursors").get("next")
    if cursor or pages > 1 or meta.get("truncated"):
        yield _ONE_PAGE
