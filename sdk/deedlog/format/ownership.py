"""Decides which source heads an episode.

Any source may add steps to an episode. The source of its first `episode.started` heads it, and
only that source says whose episode it is and writes what its customer reads. A start from another
source is recorded, and decides nothing.

The bridge publishes for whoever sent the spans, and names that source in `facts.source`. Only a
service's key can sign `facts`, so a publisher that calls itself "bridge" is not taken for it.
"""

from collections.abc import Iterable
from dataclasses import replace

from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag

START = "episode.started"


def sender_of(record: Record) -> str:
    """The source whose word the record is: for an event made from spans, whoever sent those."""
    return str((record.event.facts or {}).get("source") or record.header.source)


def heading_starts(records: Iterable[Record]) -> list[Record]:
    """Of one episode's records in log order, the starts from the source that heads it."""
    starts = [record for record in records if record.event.type == START]
    return [start for start in starts if start is starts[0] or _same_publisher(start, starts[0])]


def read_heading_starts(log: Log, episode: str, *, content: bool = True) -> list[Record]:
    """The heading starts of an episode, found without reading its steps."""
    own = Selection(episode=episode, content=False)
    first, last = log.first(own), log.first(replace(own, reverse=True))
    if first is None or last is None:
        return []
    starts = Selection(first.index, last.index + 1, episode, tag=Tag.type(START), content=content)
    return heading_starts(log.scan(starts))


def is_heading_start(log: Log, start: Record) -> bool:
    if start.header.seq == 0:
        return True
    heading = read_heading_starts(log, start.event.episode, content=False)
    return any(start.index == other.index for other in heading)


def head_of(log: Log, episode: str) -> str | None:
    """The source that heads an episode. Until a start comes, that of its first record stands in."""
    if starts := read_heading_starts(log, episode, content=False):
        return sender_of(starts[-1])  # the bridge corrects its start when an outer span arrives
    first = log.first(Selection(episode=episode, content=False))
    return first.header.source if first else None


def _same_publisher(one: Record, other: Record) -> bool:
    is_signed_alike = bool(one.event.facts) == bool(other.event.facts)
    return is_signed_alike and one.header.source == other.header.source
