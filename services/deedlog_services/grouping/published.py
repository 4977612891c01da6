"""Recognises the events that the bridge has published, and the spans that they were made from."""

from collections.abc import Iterator

from deedlog.events import Event
from deedlog.format.records import Record

SOURCE = "bridge"


def is_bridges(record: Record) -> bool:
    """Anyone may call itself `bridge`, but only a service's key may cite evidence."""
    event = record.event
    return record.header.source == SOURCE and bool(event.evidence or event.quotes or event.facts)


def cited(event: Event) -> Iterator[tuple[int, int]]:
    return (span for span in (*event.evidence, *event.quotes) if isinstance(span, tuple))
