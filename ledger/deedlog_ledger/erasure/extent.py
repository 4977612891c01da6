"""Works out which records an erasure reaches. The preview and the writer share these rules:

- A record takes with it the spans that it was made from, and all that quotes it, transitively.
- An episode takes its records, the conclusions about it, and each trace that only it is in.
  So goes a trace that names it as its `parent_episode`, unless that has an episode of its own.
- An `episode.started` with `data.subjects` takes its episode, or nothing would tie them any more.
  One from a source that does not head the episode takes only what that source added. One that
  joins different people's traces takes nothing, since each person's own spans still name them.
- A record under a hold stays, and nothing is followed through it.
"""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from deedlog.format import strictjson
from deedlog.format.acts import Erasure
from deedlog.format.erasures import Ranges, is_closed
from deedlog.format.ownership import START, is_heading_start
from deedlog.format.records import Record
from deedlog.format.subjects import listed_subjects
from deedlog.log import Log, Selection, Tag, about, is_run
from deedlog_ledger.erasure.citations import Citations
from deedlog_ledger.erasure.holds import Holds
from deedlog_ledger.erasure.search import is_start_with_subjects

_LIST_BYTES = 14 << 10  # of each of an erasure's two lists, so that its envelope fits the limit


class ErasureExtent:
    """The records and episodes that an erasure reaches, and the records that holds keep."""

    def __init__(self, log: Log, holds: Holds) -> None:
        self.going: dict[int, str] = {}  # each record's index and episode
        self.closing: set[str] = set()  # the episodes that go as a whole
        self.held: dict[int, str] = {}  # each record's index, and the hold that keeps it
        self.shared_traces: set[str] = set()  # traces that a surviving run also uses
        self.joint_starts: set[int] = set()  # their content may be another person's
        self._log = log
        self._holds = holds
        self._citations = Citations(log)
        self._quoters_pending: dict[int, str] = {}  # records whose quoters are not found yet
        self._episodes_pending: list[str] = []
        self._visited: set[str] = set()
        self._visited_parts: set[tuple[str, str]] = set()  # an episode, and a source in it
        self._traces: set[str] = set()

    def add(self, records: Iterable[Record] = (), episodes: Iterable[str] = ()) -> None:
        """Extend the erasure to these records and episodes, and to all that they take with them."""
        self._episodes_pending += episodes
        for record in records:
            event = record.event
            if self._take(record) and is_run(event.episode) and not self._joins_people(record):
                whole = bool(event.evidence or event.quotes) and self._is_whole(event.episode)
                self._take_spans(record, whole=whole)
        while self._episodes_pending or self._quoters_pending or self._traces:
            if self._episodes_pending:
                self._take_episode(self._episodes_pending.pop())
            elif self._quoters_pending:
                fresh, self._quoters_pending = self._quoters_pending, {}
                for record in self._citations.quoting(fresh):
                    self._take(record)
            else:  # last, once it is known which runs go
                self._take_traces()

    def _take(self, record: Record) -> bool:
        """Add a record unless it is under a hold, and return whether its content will be gone."""
        if record.content is None or record.index in self.going:
            return True
        event = record.event
        if hold := self._holds.over(record):
            self.held[record.index] = hold
            return False
        self.going[record.index] = self._quoters_pending[record.index] = event.episode
        if is_start_with_subjects(record) and not self._joins_people(record):
            self._take_covered(record)
        return True

    def _joins_people(self, record: Record) -> bool:
        """Whether this is the start of a run that was made from several people's traces."""
        if record.event.type != START or len(listed_subjects(record)) < 2:
            return False
        is_joint = (
            len({span.event.episode for span in self._citations.spans(record.event.quotes)}) > 1
        )
        if is_joint:
            self.joint_starts.add(record.index)
        return is_joint

    def _take_covered(self, start: Record) -> None:
        episode, source = start.event.episode, start.header.source
        if is_heading_start(self._log, start):
            self._episodes_pending.append(episode)
        elif (episode, source) not in self._visited_parts:
            self._visited_parts.add((episode, source))
            for record in self._log.scan(Selection(episode=episode)):
                if record.header.source == source and not record.event.facts:
                    self._take(record)

    def _take_spans(self, record: Record, *, whole: bool) -> set[str]:
        """Add the spans that a record cites, and return the names of their traces."""
        event = record.event
        cited = (*event.quotes, *event.evidence) if whole else event.quotes or event.evidence
        traces = set()
        for span in self._citations.spans(cited):
            self._take(span)
            traces.add(span.event.episode)
        return traces

    def _take_episode(self, name: str) -> None:
        if name in self._visited:
            return
        self._visited.add(name)
        was_closed = is_closed(self._log, name)
        if not was_closed and not self._holds.within(name):
            self.closing.add(name)
        for episode in (name, about(name)):
            for record in self._log.scan(Selection(episode=episode)):
                is_spent = was_closed and not record.content
                if (is_spent or self._take(record)) and is_run(episode):
                    self._traces |= self._take_spans(record, whole=True)
        parts = self._log.scan(Selection(tag=Tag.part_of(name), content=False))
        traces = {record.event.episode for record in parts if record.event.type == "span"}
        self._traces |= {trace for trace in traces if not self._citations.runs_in(trace)}

    def _take_traces(self) -> None:
        traces, self._traces = self._traces, set()
        for trace in traces - self._visited:
            if all(map(self._is_whole, self._citations.runs_in(trace))):
                self.shared_traces.discard(trace)
                self._episodes_pending.append(trace)
            else:
                self.shared_traces.add(trace)

    def _is_whole(self, episode: str) -> bool:
        return episode in self.closing or is_closed(self._log, episode)


def records_in(log: Log, indexes: Iterable[tuple[int, int]]) -> Iterator[Record]:
    """The records in these ranges of indexes, both ends included."""
    for first, last in indexes:
        yield from log.scan(Selection(first, last + 1))


def as_acts(indexes: Iterable[int], episodes: Iterable[str], cause: str) -> Iterator[Erasure]:
    """Build the erasure acts that list these records and episodes, each small enough to record."""
    ranges, names = _split_to_fit(list(Ranges.of(indexes))), _split_to_fit(sorted(episodes))
    for listed, named in zip_longest(ranges, names, fillvalue=()):
        yield Erasure(indexes=listed, episodes=named, cause=cause)


def _split_to_fit(members: list[Any]) -> list[tuple[Any, ...]]:
    parts: list[list[Any]] = []
    room = 0
    for member in members:
        size = len(strictjson.dumps(member)) + 1
        if size > room:
            parts.append([])
            room = _LIST_BYTES
        parts[-1].append(member)
        room -= size
    return [tuple(part) for part in parts]
