"""A recorded span, as the dialects read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from deedlog.format.records import Record
from deedlog.format.subjects import attributes_of
from deedlog.log import TRACE_PREFIX
from deedlog_models.episodes.model import HIDDEN
from deedlog_services.formats.names import as_name

LOGGED = "deedlog.log"  # marks a span that stands for a log record
_REMOTE_PARENT = 0x300  # OTLP's flags: whether the parent is remote is known, and it is


@dataclass(frozen=True)
class Span:
    index: int
    source: str
    trace: str
    id: str
    parent: str | None
    has_remote_parent: bool
    name: str
    start: int  # nanoseconds; 0 where unknown
    end: int
    guessed_times: tuple[str, ...]  # the event's fields for which it gives no time that can be true
    is_error: bool
    message: str
    attributes: Mapping[str, Any]
    events: tuple[tuple[str, Mapping[str, Any]], ...]
    linked_traces: frozenset[str]
    resource: Mapping[str, Any]
    scope: str
    dropped: int
    logs: tuple[int, ...] = ()  # the records of the log events that are among its `events`
    # What the dialects have made of it, with the rules that they were given.
    readings: list[Any] = field(default_factory=list, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, record: Record) -> Self:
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
            has_remote_parent=data.get("flags", 0) & _REMOTE_PARENT == _REMOTE_PARENT,
            name=data.get("name", ""),
            start=start,
            end=max(start, end),
            guessed_times=("time",) if end < start else () if "start" in data else ("started",),
            is_error=data.get("status") == "error",
            message=data.get("status_message", ""),
            attributes=_shown(attributes_of(data)),
            events=tuple((each.get("name", ""), _shown(attributes_of(each))) for each in events),
            linked_traces=frozenset(it["trace"] for it in data.get("links", ()) if "trace" in it),
            resource=attributes_of(data.get("resource", {})),
            scope=data.get("scope", {}).get("name", ""),
            dropped=sum(data.get(f"dropped_{it}", 0) for it in ("attributes", "events", "links"))
            + sum(each.get("dropped_attributes", 0) for each in events),
        )

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has."""
        return next((it for it in map(self.attributes.get, keys) if it is not None), None)

    def named(self, *keys: str) -> str | None:
        """The first of these attributes that is a name."""
        return next(filter(None, map(as_name, map(self.attributes.get, keys))), None)

    @property
    def service(self) -> str:
        return as_name(self.resource.get("service.name")) or "unknown_service"


def _shown(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    return {key: it for key, it in attributes.items() if not (type(it) is str and it in HIDDEN)}


def unflatten(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A list of objects that was flattened into `prefix.0.key`, `prefix.1.key` and so on."""
    members: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and len(number) < 10:
                members.setdefault(int(number), {})[rest] = value
    return [members[number] for number in sorted(members)]
