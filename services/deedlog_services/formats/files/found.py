"""The kinds of entry that reading a file yields. `where` names the file and any line number."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class EventEntry:
    """An event as the file gives it; the ledger has yet to check it."""

    where: str
    event: dict[str, Any]


@dataclass(frozen=True, slots=True)
class TranscriptEntry:
    """All the events of one transcript's episode, which may correct an earlier import of it."""

    where: str
    events: list[dict[str, Any]]
    own_name: str | None = None  # for a session that can grow: an episode for this copy alone


@dataclass(frozen=True, slots=True)
class SpanEntry:
    """One span with its resource and scope, as a member of OTLP's `resourceSpans`."""

    where: str
    span: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A part of a file that could not be imported, with the reason."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


class Remark(Unreadable):
    """A note about something that is left out on purpose, and is no error."""


@dataclass(frozen=True, slots=True)
class ExportRemark(Remark):
    """An `ExportNote` with its place. `if_childless` is a trace's id in hex, or empty."""

    if_childless: str


Found = EventEntry | TranscriptEntry | SpanEntry | Unreadable
