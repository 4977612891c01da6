"""Reads erasure records. Every record whose content is gone is listed by a later one of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from deedlog.events import Event
from deedlog.format.acts import Erasure, facts_of
from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, Log, Selection, Tag

Range = tuple[int, int]  # its first and its last index


class Ranges:
    """A set of indexes, kept as sorted ranges that do not touch."""

    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        self._firsts: list[int] = []
        self._lasts: list[int] = []
        for first, last in sorted(ranges):
            self.add(first, last)

    @classmethod
    def of(cls, indexes: Iterable[int]) -> "Ranges":
        return cls((index, index) for index in indexes)

    def add(self, first: int, last: int) -> None:
        low, high = bisect_left(self._lasts, first - 1), bisect_right(self._firsts, last + 1)
        if low < high:
            first, last = min(first, self._firsts[low]), max(last, self._lasts[high - 1])
        self._firsts[low:high], self._lasts[low:high] = [first], [last]

    def overlaps(self, first: int, last: int) -> bool:
        at = bisect_left(self._lasts, first)
        return at < len(self._firsts) and self._firsts[at] <= last

    def indexes(self) -> Iterator[int]:
        return (index for first, last in self for index in range(first, last + 1))

    def count(self) -> int:
        return sum(last - first + 1 for first, last in self)

    def __contains__(self, index: int) -> bool:
        return self.overlaps(index, index)

    def __iter__(self) -> Iterator[Range]:
        return zip(self._firsts, self._lasts, strict=True)

    def __bool__(self) -> bool:
        return bool(self._firsts)


def is_erasure(event: Event) -> bool:
    return event.type == Erasure.type and event.episode == LEDGER_EPISODE


def erased_by(event: Event) -> Ranges:
    """The indexes that this event erased: none, unless it is an erasure."""
    return Ranges(facts_of(event, Erasure).indexes if is_erasure(event) else ())


def erased_in(records: Iterable[Record]) -> Ranges:
    """The indexes that any of these records erased."""
    return Ranges(erased_range for record in records for erased_range in erased_by(record.event))


def erasures(log: Log, start: int = 0, *, content: bool = False) -> Iterator[Record]:
    """The erasure records from `start` on."""
    return log.scan(Selection(start, tag=Tag.type(Erasure.type), content=content))


def is_closed(log: Log, episode: str) -> bool:
    """Whether the episode was erased as a whole, so that its new content is erased on arrival."""
    return log.first(Selection(tag=Tag.erased(episode), content=False)) is not None
