"""Notes what was read to describe an episode, so that the records that could change it are known.

A late parent, producer or correction changes other episodes than its own. Watching the reads finds
them all without repeating any rule of the episode model.
"""

from collections.abc import Mapping

from deedlog.format.records import Record
from deedlog.log import Log, Selection, tags


def keys_of(record: Record) -> set[str]:
    """The keys of the reads whose answer this record may change."""
    event = record.event
    return {_key(event.episode, None), _key(event.episode, event.id), *tags(event)}


def _key(episode: str, id: str | None) -> str:
    return f"\n{episode}\n{id or ''}"  # no name or tag holds a line feed


class WatchedLog(Log):
    """A fixed view of a log. Records among `parsed` are given in place of fresh copies."""

    def __init__(self, log: Log, parsed: Mapping[int, Record]) -> None:
        self.keys: set[str] = set()
        self._log = log
        self._parsed = parsed

    def size(self) -> int:
        return self._log.size()

    def at(self, size: int | None = None) -> Log:
        return self if size is None else super().at(size)

    def select(self, selection: Selection) -> list[Record]:
        page = self._log.select(selection)
        is_full = len(page) == selection.limit and not selection.reverse
        if selection.stop is None and not is_full:  # else no later record can be in the answer
            self.keys.add(selection.tag or _key(selection.episode or "", selection.id))
        return [self._parsed.get(record.index, record) for record in page]

    def keys_beyond(self, episode: str) -> set[str]:
        """Those keys but the episode's own, since a record always changes its own episode."""
        return self.keys - {_key(episode, None)}
