"""Grafana Tempo's traces: OTLP, under the names that it once had."""

from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.exports.entries import Fields
from deedlog_services.formats.messages.message import first_of, member, objects
from deedlog_services.formats.spans import otlp


def read(value: Any) -> Iterator[Fields] | None:
    batches = first_of(member(value, "trace") or member(value), "batches", "resourceSpans")
    if not any("resource" in each or "scopeSpans" in each for each in objects(batches)):
        return None
    return otlp.split({"resourceSpans": list(map(_renamed, objects(batches)))})


def _renamed(batch: Fields) -> Fields:
    old = objects(batch.get("instrumentationLibrarySpans"))
    scopes = [{"scope": it.get("instrumentationLibrary"), "spans": it.get("spans")} for it in old]
    return {"resource": batch.get("resource"), "scopeSpans": batch.get("scopeSpans") or scopes}
