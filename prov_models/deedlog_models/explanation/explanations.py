"""Reads an `explanation` record back into the answer that was given."""

from collections.abc import Iterable
from datetime import datetime
from typing import cast

from deedlog.answers.explanations import Explanation, Occasion, Precedent
from deedlog.events import Head
from deedlog.format import times
from deedlog.format.records import Record


def aged(precedents: Iterable[Precedent], now: datetime) -> list[Precedent]:
    """Copy the precedents, giving each its `age_seconds` since it was certified."""

    def age(precedent: Precedent) -> float:
        since = times.parse(precedent["certified_at"]) if precedent["certified_at"] else now
        return max(0.0, round((now - since).total_seconds(), 3))

    return [{**precedent, "age_seconds": age(precedent)} for precedent in precedents]


def read(record: Record, now: datetime) -> Explanation:
    event = record.event
    return {
        "episode": next(
            (citation.episode for citation in event.evidence if isinstance(citation, Head)), None
        ),
        **cast(Occasion, event.facts),
        "text": record.data.get("text"),
        "precedents": aged(record.data.get("precedents", ()), now),
        "index": record.index,
    }
