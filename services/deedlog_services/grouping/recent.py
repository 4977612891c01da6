"""The spans that were read lately, so that a run that goes on has only its new ones read."""

import time
from collections import OrderedDict

from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag
from deedlog_services.formats.spans.span import Span

_BYTES, _OVERHEAD = 96 << 20, 4000
_SECONDS = 1800


class RecentSpans:
    """A cache of parsed spans in memory, bounded by size and by age."""

    def __init__(self) -> None:
        self._held: OrderedDict[int, tuple[Span, int, float]] = OrderedDict()
        self._bytes = 0
        self._erasure: Record | None = None

    def heed_erasures(self, log: Log) -> None:
        """The spans hold content, so any erasure drops them all, even one not yet followed."""
        latest = log.first(Selection(tag=Tag.type("ledger.erasure"), reverse=True, content=False))
        if latest != self._erasure:
            self._held.clear()
            self._bytes, self._erasure = 0, latest

    def add(self, record: Record) -> Span:
        span, size = Span.of(record), len(record.content or b"") + _OVERHEAD
        if record.content is not None and record.index not in self._held:
            self._held[record.index] = span, size, time.monotonic()
            self._bytes += size
            self.sweep()
        return span

    def get(self, index: int) -> Span | None:
        if not (found := self._held.pop(index, None)):
            return None
        self._held[index] = *found[:2], time.monotonic()
        return found[0]

    def sweep(self) -> None:
        while self._held:
            index, (_, size, used) = next(iter(self._held.items()))
            if self._bytes <= _BYTES and time.monotonic() - used < _SECONDS:
                return
            del self._held[index]
            self._bytes -= size
