"""Reads an `explanation` record back into the answer that was given."""

from datetime import UTC, datetime
from typing import Any

from deedlog.events import Head
from deedlog.format import times
from deedlog.format.records import Record


def with_age(precedent: dict[str, Any]) -> dict[str, Any]:
    """A precedent with its age as of now, which no record can hold."""
    age = datetime.now(UTC) - times.parse(precedent["certified_at"])
    return precedent | {"age_seconds": max(0.0, round(age.total_seconds(), 3))}


def to_json(
    episode: str | None, facts: dict[str, Any], data: dict[str, Any], index: int | None
) -> dict[str, Any]:
    """`text` is None once the record's content is erased."""
    return {
        "episode": episode,
        **facts,
        "text": data.get("text"),
        "precedents": [with_age(each) for each in data.get("precedents", ())],
        "index": index,
    }


def read(record: Record) -> dict[str, Any]:
    event = record.event
    episode = next((each.episode for each in event.evidence if isinstance(each, Head)), None)
    return to_json(episode, event.facts or {}, record.data, record.index)
