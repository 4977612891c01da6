"""Defines `Span`, the parsed form of a span's record, which the dialects read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from deedlog.format.records import Record
from deedlog.format.subjects import attributes_of
from deedlog.log import TRACE_PREFIX
from deedlog_models.episodes.model import HIDDEN
from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import Reading

LOGGED = "deedlog.log"  # marks a span that stands for a log record
_CLOSING_NANOSECONDS = 50_000_000
REMOTE_PARENT = 0x300  # OTLP's flags: whether the parent is remote is known, and it is


@dataclass(frozen=True)
class Span:
    """One recorded span. `index` is its record's place in the log, and `source` its publisher."""

    index: int
    source: str
    trace: str
    id: str
    parent: str | None
    has_remote_parent: bool
    name: str
    start: int  # nanoseconds; 0 where unknown
    end: int
    guessed_times: tuple[str, ...]  # the event's time fields for which the span has no usable value
    is_error: bool
    message: str
    attributes: Mapping[str, Any]
    events: tuple[tuple[str, Mapping[str, Any]], ...]
    linked_traces: frozenset[str]
    resource: Mapping[str, Any]
    scope: str
    dropped: int
    logs: tuple[int, ...] = ()  # the records of the log events that are among its `events`
    outlasts_exception: bool = False  # it went on working after the last exception that it recorded
    role: str = ""  # OTLP's span kind, such as "server" or "consumer"
    skew: int = 0  # what `clocks.py` has taken from `start` and `end`, to put the span in order
    joint_reading: Reading | None = None  # of all the records that report its step
    # A cache of the dialects' readings of this span, each with the mapping rules that it used.
    readings: list[Any] = field(default_factory=list, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, record: Record) -> Self:
        """Parse the record of a `span` event."""
        data = record.data
        events = data.get("events", ())
        end = data.get("end", 0)
        start = data.get("start") or end
        return cls(
            index=record.index,
            source=record.header.source,
            trace=record.event.episode.removeprefix(TRACE_PREFIX),
            id=record.event.id,
            parent=data.get("parent"),
            has_remote_parent=data.get("flags", 0) & REMOTE_PARENT == REMOTE_PARENT,
            name=data.get("name", ""),
            start=start,
            end=max(start, end),
            guessed_times=("time",) if end < start else () if "start" in data else ("started",),
            is_error=data.get("status") == "error",
            message=data.get("status_message", ""),
            attributes=_without_hidden(attributes_of(data)),
            events=tuple(
                (event.get("name", ""), _without_hidden(attributes_of(event))) for event in events
            ),
            linked_traces=frozenset(
                link["trace"] for link in data.get("links", ()) if "trace" in link
            ),
            resource=attributes_of(data.get("resource", {})),
            scope=data.get("scope", {}).get("name", ""),
            dropped=sum(
                data.get(f"dropped_{part}", 0) for part in ("attributes", "events", "links")
            )
            + sum(event.get("dropped_attributes", 0) for event in events),
            role=str(data.get("kind", "")),
            outlasts_exception=_outlasts_exception(events, start, end),
        )

    def get(self, *keys: str) -> Any:
        """The value of the first of these attributes that the span has, or None."""
        return next((value for value in map(self.attributes.get, keys) if value is not None), None)

    def named(self, *keys: str) -> str | None:
        """The value of the first of these attributes that can serve as a name, or None."""
        return next(filter(None, map(as_name, map(self.attributes.get, keys))), None)

    @property
    def service(self) -> str:
        """The `service.name` of the span's resource, or "unknown_service"."""
        return as_name(self.resource.get("service.name")) or "unknown_service"


def _outlasts_exception(events: Sequence[Mapping[str, Any]], start: int, end: int) -> bool:
    """Whether a span ran on after its last exception for longer than closing it would take."""
    raised = [event.get("time") or end for event in events if event.get("name") == "exception"]
    return bool(raised) and end - max(raised) > max(_CLOSING_NANOSECONDS, (end - start) // 10)


def _without_hidden(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Leave out the attributes whose value is only a placeholder for hidden content."""
    return {
        key: value
        for key, value in attributes.items()
        if not (type(value) is str and value in HIDDEN)
    }


def unflatten(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Rebuild a list of objects from flat keys such as `prefix.0.key` and `prefix.1.key`."""
    members: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and len(number) < 10:
                members.setdefault(int(number), {})[rest] = value
    return [members[number] for number in sorted(members)]
