"""What a file holds, each piece with the place that it came from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class EventEntry:
    """An event as the file gives it; the ledger has yet to check it."""

    where: str
    event: dict[str, Any]


@dataclass(frozen=True, slots=True)
class TranscriptEntry:
    """All the events of one episode, which an earlier reading of it may have recorded otherwise."""

    where: str
    events: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class SpanEntry:
    """One span with its resource and scope, as a member of OTLP's `resourceSpans`."""

    where: str
    span: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Unreadable:
    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


class Remark(Unreadable):
    """About something that is rightly left out."""


Found = EventEntry | TranscriptEntry | SpanEntry | Unreadable
