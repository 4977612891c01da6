"""Converts the exports of tracing tools into OTLP spans, with one module for each tool.

Each module's `read` returns entries of `resourceSpans`, or None for another tool's format.
"""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports import (
    console,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    tempo,
    zipkin,
)
from deedlog_services.formats.exports.entries import Fields

_TOOLS = (tempo, jaeger, zipkin, console, mlflow, langfuse, langsmith)


def spans_in(value: Any) -> Iterator[Fields] | None:
    """Split an export into one-span entries of `resourceSpans`; None if no tool recognises it."""
    return next((spans for tool in _TOOLS if (spans := tool.read(value)) is not None), None)
