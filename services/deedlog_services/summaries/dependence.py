"""Which rows new records put out of date.

A row is made through a log that notes each question whose answer could still grow. A record that
would answer one of those makes the row stale, however far upstream it lies.
"""

from collections.abc import Iterator
from itertools import filterfalse

from deedlog.events import is_step
from deedlog.format.erasures import erased_by
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, about, is_run, tags
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import LINK, ends_of, kind_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.episodes.starts import start_of
from deedlog_services.runtime.following.follower import is_span
from deedlog_services.summaries.store import RowStore

# What these would find is told under the name of the episode that it bears on.
_BY_EPISODE = (Tag.names(""), Tag.corrects(""))
_SCORES = ("evaluation", "explanation", "packet")


class _Noting(Log):
    def __init__(self, log: Log) -> None:
        self._log = log
        self.asked: set[str] = set()

    def size(self) -> int:
        return self._log.size()

    def select(self, selection: Selection) -> list[Record]:
        page = self._log.select(selection)
        is_open = selection.stop is None or selection.stop >= self.size()
        if is_open and (selection.reverse or len(page) < selection.limit):
            if selection.episode and selection.id:
                self.asked.add(_event(selection.episode, selection.id))
            elif selection.episode:
                self.asked.add(selection.episode)
            elif selection.tag and not selection.tag.startswith(_BY_EPISODE):
                self.asked.add(_tagged(selection.tag))
        return page


class NotedEpisodes(Episodes):
    def __init__(self, log: Log) -> None:
        self._noting = _Noting(log)
        self._behind: dict[str, set[str]] = {}
        super().__init__(self._noting)

    def get(self, name: str) -> EpisodeGraph:
        """One that is remembered is noted as if it had been read again."""
        noting, own = self._noting, self._behind.setdefault(name, {name})
        outer, noting.asked = noting.asked, own
        try:
            return super().get(name)
        finally:
            noting.asked = outer
            outer |= own

    def asked(self, name: str) -> set[str]:
        """All that was read since the last call, which was for the row of this episode."""
        found, self._noting.asked = self._noting.asked, set()
        return (found | {about(name)}) - {name}


def outdated(log: Log, start: int, store: RowStore) -> dict[str, bool]:
    """The episodes whose rows the records from `start` on change, or call for. With each, whether
    all that has come is conclusions which leave its `RowConduct` as it was."""
    own: dict[str, None] = {}
    changed: set[str] = set()
    stepped: set[str] = set()
    scored: set[str] = set()
    for record in filterfalse(is_span, log.scan(Selection(start, content=False))):
        event = record.event
        changed.update(map(_tagged, tags(event) - {Tag.task(event.task or "")}))
        changed.update(_reached(log, record))
        if is_run(event.episode):
            named = (
                ref.episode for ref in event.parents or () if ref.episode and is_run(ref.episode)
            )
            own |= dict.fromkeys((event.episode, *named))
            changed.add(_event(event.episode, event.id))
            mends, fails = event.supersedes or event.recovers, event.status == "error"
            is_plain = is_step(event.type) and not (fails or mends)
            # A run bears on others of its task only once it may have succeeded.
            if record.header.seq and (mends or not (is_plain or fails)):
                began = start_of(log, event.episode)
                changed.add(_tagged(Tag.task((began and began.event.task) or "")))
            (stepped if is_plain else changed).add(event.episode)
        else:
            (scored if kind_of(event) in _SCORES else changed).add(event.episode)
    # One more step that went well changes nothing downstream, unless there is a failure to mend.
    changed.update(filter(store.has_failures, stepped - changed))
    known = (name for name in changed if store.one("SELECT 1 FROM kept WHERE name = ?", name))
    readers = (name for what in changed for name in store.readers_of(what))
    found = dict.fromkeys([*own, *sorted({*known, *readers})], False)
    only_scored = {name for what in scored for name in store.readers_of(what)}.difference(found)
    return found | dict.fromkeys(sorted(only_scored), True)


def _reached(log: Log, record: Record) -> Iterator[str]:
    """The other episodes that a record judges, repairs, links or erases."""
    event = record.event
    old = (
        log.find(event.episode, event.supersedes)
        if event.supersedes and is_run(event.episode)
        else None
    )
    for each in (event, old.event) if old else (event,):
        judged = each.parents or () if each.type == "review" or each is not event else ()
        yield from (ref.episode for ref in (*judged, *each.recovers) if ref.episode)
    if kind_of(event) == LINK:
        yield ends_of(record)[0].episode
    for first, last in erased_by(event):
        yield from {it.event.episode for it in log.scan(Selection(first, last + 1, content=False))}


# No episode's name holds a line feed.
def _event(episode: str, id: str) -> str:
    return f"{episode}\n{id}"


def _tagged(tag: str) -> str:
    return f"\n{tag}"
