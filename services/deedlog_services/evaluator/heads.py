"""A log that knows the heads of recent episodes, since an evaluation asks for a hundred."""

from collections.abc import Sequence

from deedlog.format.records import Record
from deedlog.log import Log, Selection, is_run

_KEPT = 10_000


class KnownHeads(Log):
    """A view of the log that answers requests for a recent episode's head from memory."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._heads: dict[str | None, Record] = {}
        self._seen = 0

    def take(self, records: Sequence[Record]) -> None:
        """Note the heads in the next page, which is read without content. A page may come again."""
        for record in records:
            if record.index >= self._seen and is_run(name := record.event.episode):
                self._heads.pop(name, None)
                self._heads[name] = record
        self._seen = max(self._seen, records[-1].index + 1)
        for old in list(self._heads)[:-_KEPT]:
            del self._heads[old]

    def size(self) -> int:
        return self._log.size()

    def select(self, selection: Selection) -> list[Record]:
        name, stop = selection.episode, selection.stop or 0
        head = self._heads.get(name) if selection.limit == 1 else None
        last = head and Selection(0, stop, name, reverse=True, content=False, limit=1)
        if head and head.index < stop <= self._seen and selection == last:
            return [head]
        return self._log.select(selection)
