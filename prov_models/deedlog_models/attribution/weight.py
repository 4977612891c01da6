"""Tells the episodes whose analysis takes seconds from those that take milliseconds."""

from collections.abc import Sequence

from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log, Selection, page_bytes
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.cuts import cut_bytes, has_cut
from deedlog_models.questions import DEFAULT_DEPTH

# Following the values in this many bytes of text, or in a page of records, takes about a second.
_HEAVY_BYTES = 256 << 10


def is_large(log: Log, name: str) -> bool:
    """Whether this episode has many records, or much content."""
    page = log.select(Selection(episode=name))
    return len(page) >= PAGE_RECORDS or _bytes_of(page) > _HEAVY_BYTES


def is_heavy(log: Log, name: str) -> bool:
    """Whether this episode, together with those that it depends on, is large.

    A fault is followed upstream, so a run of three events may rest on megabytes of logs.
    """
    episodes, seen, nearest = Episodes(log), {name}, {name}
    records = weight = 0
    for _ in range(DEFAULT_DEPTH + 1):
        upstream: set[str] = set()
        for episode in nearest:
            own_records = episodes.records(episode)
            records, weight = records + len(own_records), weight + _bytes_of(own_records)
            if records >= PAGE_RECORDS or weight > _HEAVY_BYTES:
                return True
            nodes = episodes.get(episode).nodes.values() if own_records else ()
            upstream.update(link.to.episode for node in nodes for link in node.links)
        nearest = upstream - seen
        seen |= nearest
    return False


def _bytes_of(records: Sequence[Record]) -> int:
    """The size of these records, with the values that an analysis reads from their spans."""
    cut = (record for record in records if record.content and has_cut(record.content))
    return page_bytes(records) + sum(map(cut_bytes, cut))
