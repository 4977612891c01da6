"""Follows `quotes` and `evidence` in both directions, by the log's tags and never by a scan."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from deedlog.events import Citation, Head
from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from deedlog.log import TRACE_PREFIX, Log, Selection, Tag, about, is_run


class Citations:
    """Looks up which records cite which.

    It caches its answers, so use it for one state of the log only.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self.runs_in = lru_cache(4096)(self._runs_in)

    def quoting(self, records: Mapping[int, str]) -> Iterator[Record]:
        """The records that quote any of `records`, which maps each index to its episode."""
        return self._citing(records, evidence=False)

    def spans(self, citations: Iterable[Citation]) -> Iterator[Record]:
        """The spans among the records cited."""
        for cited in dict.fromkeys(citations):
            if not isinstance(cited, Head) or cited.episode.startswith(TRACE_PREFIX):
                records = self._log.scan(Selection.citing(cited))
                yield from (record for record in records if record.event.type == "span")

    def runs_of(self, record: Record) -> frozenset[str]:
        """The episodes that a record is part of, is a conclusion about, or shares a trace with."""
        event = record.event
        if is_run(event.episode):
            return frozenset([event.episode])
        if event.type == "span":
            return self.runs_in(event.episode)
        heads = (citation.episode for citation in event.evidence if isinstance(citation, Head))
        return frozenset(name for name in heads if about(name) == event.episode)

    def runs_citing(self, records: Mapping[int, str]) -> frozenset[str]:
        """The runs with a record that cites any of `records`, in `quotes` or in `evidence`."""
        episodes = (record.event.episode for record in self._citing(records, evidence=True))
        return frozenset(filter(is_run, episodes))

    def _runs_in(self, trace: str) -> frozenset[str]:
        spans = self._log.scan(Selection(episode=trace, content=False))
        return self.runs_citing({span.index: trace for span in spans})

    def _citing(self, records: Mapping[int, str], *, evidence: bool) -> Iterator[Record]:
        indexes = Ranges.of(records)
        earliest = {records[index]: index for index in sorted(records, reverse=True)}
        tags = {tag for first, last in indexes for tag in Tag.cites(first, last)}
        for tag in sorted(tags | set(map(Tag.quotes, earliest))):
            for record in self._log.scan(Selection(tag=tag)):
                event = record.event
                cited = (*event.quotes, *(event.evidence if evidence else ()))
                if any(reaches(citation, indexes, earliest) for citation in cited):
                    yield record


def reaches(cited: Citation, indexes: Ranges, earliest: Mapping[str, int]) -> bool:
    """Whether a citation covers any of `indexes`.

    `earliest` maps each episode to the lowest of those indexes that it holds.
    """
    if isinstance(cited, Head):
        return cited.episode in earliest and earliest[cited.episode] <= cited.head
    return indexes.overlaps(*cited)
