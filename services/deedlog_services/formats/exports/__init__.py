"""Traces as tracing tools export them. Each module's `read` turns its own into OTLP's spans."""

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
    """Entries of `resourceSpans` with one span each, or None if this is no such export."""
    return next((found for each in _TOOLS if (found := each.read(value)) is not None), None)
