"""Reads Grafana Tempo's traces, which are OTLP with older field names such as `batches`."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    """Convert a Tempo trace to OTLP spans; None if `value` is in another format."""
    batches = first_of(member(value, "trace") or member(value), "batches", "resourceSpans")
    if not any("resource" in batch or "scopeSpans" in batch for batch in objects(batches)):
        return None
    return otlp.split({"resourceSpans": list(map(_renamed, objects(batches)))})


def _renamed(batch: Fields) -> Fields:
    old = objects(batch.get("instrumentationLibrarySpans"))
    scopes = [
        {"scope": group.get("instrumentationLibrary"), "spans": group.get("spans")} for group in old
    ]
    return {"resource": batch.get("resource"), "scopeSpans": batch.get("scopeSpans") or scopes}
