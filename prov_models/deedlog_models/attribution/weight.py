"""Tells the episodes whose analysis takes seconds from those that take milliseconds."""

from deedlog.log import PAGE_RECORDS, Log, Selection, page_bytes
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.questions import DEFAULT_DEPTH

# Following the values in this many bytes of text, or in a page of records, takes about a second.
_HEAVY_BYTES = 256 << 10


def is_large(log: Log, name: str) -> bool:
    """Whether this episode has many records, or much content."""
    page = log.select(Selection(episode=name))
    return len(page) >= PAGE_RECORDS or page_bytes(page) > _HEAVY_BYTES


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
            records, weight = records + len(own_records), weight + page_bytes(own_records)
            if records >= PAGE_RECORDS or weight > _HEAVY_BYTES:
                return True
            nodes = episodes.get(episode).nodes.values() if own_records else ()
            upstream.update(link.to.episode for node in nodes for link in node.links)
        nearest = upstream - seen
        seen |= nearest
    return False
