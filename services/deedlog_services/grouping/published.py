"""Recognises the events that the bridge has published, and the spans that they were made from."""

import re
from collections.abc import Iterator

from deedlog.events import Event
from deedlog.format.records import Record

SOURCE = "bridge"
# A job's later request is named after the job's first episode, this mark, and its own first span.
REQUEST_MARK = "."
_LATER_REQUEST = re.compile(r"(trace-.+)\.[0-9a-f]{16}(?:~\d+)?")


def first_episode_of(episode: str) -> str:
    """The episode in which this one's trace is placed: itself, unless it is a later request."""
    found = _LATER_REQUEST.fullmatch(episode)
    return found[1] if found else episode


def is_bridges(record: Record) -> bool:
    """Anyone may call itself `bridge`, but only a service's key may cite evidence."""
    event = record.event
    return record.header.source == SOURCE and bool(event.evidence or event.quotes or event.facts)


def cited(event: Event) -> Iterator[tuple[int, int]]:
    return (span for span in (*event.evidence, *event.quotes) if isinstance(span, tuple))
