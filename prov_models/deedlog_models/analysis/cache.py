"""Holds the parts of episodes' analyses in memory, and knows when each has gone out of date.

The rules:

1. A part is computed once, even if several threads ask for it at the same time.
2. A part that was computed at one size of the log is also right at a smaller size, if every record
   that it read was there already.
3. It is right at a larger size, if no record since then has a key that it noted (see `reads.py`).
4. Parts hold content. So any act of the operator, such as an erasure or the release of a hold,
   empties the cache, and a part whose computation began before that act is not kept.
5. When the cache is full, the part that has gone unused the longest is dropped.

Example: the evaluator assembles `refund-17` at size 40, and its records are 31 to 39. It records
its evaluation, and the log grows to 45. The packet is about the log at size 40, and the summary
about size 45. Both get the evaluator's graph, since none of the records 40 to 44 is in `refund-17`,
names it, or produced what it used.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, PAGE_RECORDS, Log, Selection
from deedlog_models.analysis.reads import ANY_RECORD, Questions, Reads, current_reads, keys_of

Value = TypeVar("Value")
# Each part counts all the records that it rests on, so one record counts about ten times. This is
# room for about 10,000 records, so that a follower with a backlog finds its parts still there.
_BYTES_KEPT = 128 << 20
_LEAST_BYTES_OF_A_PART = 1000
_PARTS_ALWAYS_KEPT = 16  # all the parts of two episodes, however large those are
_VERSIONS_OF_A_PART = 2  # as the episode is now, and as its last packet saw it
_LONGEST_CATCH_UP = 50_000  # records; past this it is cheaper to start afresh
_KEYS_KEPT = 200_000


@dataclass(frozen=True)
class AnalysisPart(Generic[Value]):
    """A result, with what it was computed from."""

    value: Value
    reads: Reads

    @property
    def weight(self) -> int:
        return max(self.reads.weight, _LEAST_BYTES_OF_A_PART)


class AnalysisCache:
    """Safe from any thread.

    With `live_log`, it follows that log as it grows. Without, it serves one fixed view of a log.
    """

    def __init__(self, live_log: Log | None = None) -> None:
        self._live_log = live_log
        self._parts: OrderedDict[Hashable, list[AnalysisPart[Any]]] = (
            OrderedDict()
        )  # the newest first
        self._weight = 0
        self._last_index_of_key: dict[str, int] = {}  # among the records from `_known_since` on
        self._known_since = self._known_until = 0
        self._times_emptied = 0
        self._lock = threading.Lock()
        self._catching_up = threading.Lock()
        self._computing: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()

    def catch_up(self, size: int | None = None) -> None:
        """Take note of the live log up to `size`, by default all of it, before asking for parts."""
        if self._live_log is None:
            return
        size = size or self._live_log.size()
        if size <= self._known_until:
            return
        with self._catching_up:
            is_unused = not (self._parts or self._computing)
            if size - self._known_until > (PAGE_RECORDS if is_unused else _LONGEST_CATCH_UP):
                self._skip_to(size)
            else:
                new = Selection(self._known_until, size, content=False)
                self._take(self._live_log.scan(new))

    def get(
        self,
        key: Hashable,
        size: int,
        links_size: int,
        compute: Callable[[AnalysisPart[Value] | None], AnalysisPart[Value]],
    ) -> AnalysisPart[Value]:
        """The part with this key, as of those sizes.

        If none is held, `compute` makes it. It is given the latest version that the log has
        outgrown, if there is one, to extend.
        """
        with self._lock:
            if part := self._find(key, size, links_size):
                return part
            turn = self._computing.setdefault(key, threading.RLock())
        with turn:
            with self._lock:
                if part := self._find(key, size, links_size):
                    return part
                versions, times_emptied = self._parts.get(key, []), self._times_emptied
                outgrown = (old for old in versions if old.reads.records.size <= size)
                earlier = next(outgrown, None)
            part = compute(earlier)
            with self._lock:
                if times_emptied == self._times_emptied:
                    self._keep(key, part)
            return part

    def empty(self) -> None:
        """Let go of every part, and so of all content."""
        with self._lock:
            self._empty()

    def _find(self, key: Hashable, size: int, links_size: int) -> AnalysisPart[Any] | None:
        for part in self._parts.get(key, ()):
            if self._holds(part.reads.records, size) and self._holds(part.reads.links, links_size):
                self._parts.move_to_end(key)
                return part
        return None

    def _holds(self, questions: Questions, size: int) -> bool:
        """Whether these questions have the same answers when the log has `size` records."""
        if size <= questions.size:
            return size == questions.size or size >= questions.least_size
        if questions.size < self._known_since or size > self._known_until:
            return False
        last_index = self._last_index_of_key.get
        return ANY_RECORD not in questions.keys and all(
            last_index(key, -1) < questions.size for key in questions.keys
        )

    def _keep(self, key: Hashable, part: AnalysisPart[Any]) -> None:
        versions = [part, *self._parts.pop(key, ())]
        self._weight += part.weight - sum(old.weight for old in versions[_VERSIONS_OF_A_PART:])
        self._parts[key] = versions[:_VERSIONS_OF_A_PART]
        while self._weight > _BYTES_KEPT and len(self._parts) > _PARTS_ALWAYS_KEPT:
            _, dropped = self._parts.popitem(last=False)
            self._weight -= sum(old.weight for old in dropped)

    def _take(self, records: Iterable[Record]) -> None:
        for record in records:
            # Spans are half of a traced ledger, and an analysis asks for none that is yet to come.
            keys = set() if record.is_span else keys_of(record)
            with self._lock:
                if LEDGER_EPISODE in keys:
                    self._empty()
                self._last_index_of_key.update(dict.fromkeys(keys, record.index))
                self._known_until = record.index + 1
        if len(self._last_index_of_key) > _KEYS_KEPT:
            self._forget_old_keys()

    def _forget_old_keys(self) -> None:
        with self._lock:
            self._known_since = since = (self._known_since + self._known_until) // 2
            indexes = self._last_index_of_key.items()
            self._last_index_of_key = {key: index for key, index in indexes if index >= since}

    def _skip_to(self, size: int) -> None:
        """The records that are skipped may hold an erasure, so no part outlives them."""
        with self._lock:
            self._empty()
            self._last_index_of_key = {}
            self._known_since = self._known_until = max(size, self._known_until)

    def _empty(self) -> None:
        self._parts.clear()
        self._weight = 0
        self._times_emptied += 1


class AnalysedLog(Log):
    """A log that carries a cache, for `Episodes` to find, and whose reads can be noted.

    Its views of the past, from `at`, carry the same cache.
    """

    def __init__(self, log: Log, cache: AnalysisCache, size: int | None = None) -> None:
        self.cache = cache
        self._log = log
        self._size = size

    def size(self) -> int:
        return self._log.size() if self._size is None else self._size

    def at(self, size: int | None = None) -> "AnalysedLog":
        if size is None or (self._size is not None and size > self._size):
            size = self.size()
        return AnalysedLog(self._log, self.cache, size)

    def select(self, selection: Selection) -> list[Record]:
        size, stop = self._size, selection.stop
        is_cut = size is not None and (stop is None or stop > size)
        page = self._log.select(replace(selection, stop=size) if is_cut else selection)
        if reads := current_reads():
            reads.note(selection, page, size)
        return page
