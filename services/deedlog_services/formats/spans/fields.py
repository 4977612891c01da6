"""The fields that all events of a traced run share, and the limits that they must fit."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from deedlog.format import strictjson, times
from deedlog.format.erasures import Ranges
from deedlog_models.episodes.cuts import cut_to_fit
from deedlog_services.formats.spans.tree import SpanNode

Fields = dict[str, Any]
MAX_LISTED = 50  # artifacts in one list, or spans quoted by one event; an envelope has a limit
ARTIFACT_FIELDS = ("used", "generated", "cites")


def cited_ranges(nodes: Iterable[SpanNode]) -> list[list[int]]:
    """The records of these spans, as an event cites them."""
    indexes = (index for node in nodes for index in (node.span.index, *node.span.logs))
    return [list(index_range) for index_range in Ranges.of(indexes)][:MAX_LISTED]


@lru_cache(4096)
def event_time(nanoseconds: int) -> str | None:
    seconds, fraction = divmod(nanoseconds, 10**9)
    return times.normalise(f"{seconds:09}.{fraction:09}") if nanoseconds else None


def finished(event: Fields) -> Fields:
    """Drop an event's empty fields and cut its oversized values. The spans keep what is cut."""
    data = {key: value for key, value in event["data"].items() if value is not None}
    dropped = event.get("dropped", 0)
    for key, value in data.items():
        data[key] = cut_to_fit(value)
        dropped += data[key] is not value
    for field in ARTIFACT_FIELDS:
        while event.get(field) and len(strictjson.dumps(event[field])) > 5000:
            event[field] = event[field][: min(len(event[field]) - 1, 10 * MAX_LISTED)]
            dropped += 1
    event |= {"data": data, "dropped": min(dropped, 2**62) or None}
    event["inferred"] = sorted(event.get("inferred", ()))
    empty: tuple[Any, ...] = (None, [], {})
    return {key: value for key, value in event.items() if value not in empty or key == "parents"}
