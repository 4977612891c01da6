"""Notes what a computation read of the log, so that the records which could change it are known.

The log only grows, so a result goes out of date only when a new record would be in the answer to
one of the computation's own questions. Each such question has a *key*:

- an episode's name, for "the records of this episode";
- an episode's name and an event's id, for "this one event";
- a tag, for "the records with this tag", such as the productions of one artifact.

`keys_of(record)` gives the keys of every question that a record answers. Matching the two finds
late parents, producers and corrections without repeating any rule of the episode model.

Example: step `pay` of the episode `billing` names the parent `quote` in `sales`, which has not
arrived. Assembling `billing` asks for that event and gets nothing, so `event_key("sales", "quote")`
is noted. When `quote` arrives, that key is among its `keys_of`, and `billing` is assembled again.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from deedlog.format.records import Record
from deedlog.log import Selection, Tag, about, is_run, page_bytes, tags

ANY_RECORD = "\n"  # the key of a question that any new record may answer
_NAMES = Tag.names("")
_LINKS = "\n\n"


# No name, id or tag holds a line feed, so keys of different kinds cannot be equal.
def event_key(episode: str, id: str) -> str:
    return f"{episode}\n{id}"


def tag_key(tag: str) -> str:
    return f"\n{tag}"


def link_key(episode: str) -> str:
    """The key of the links that were inferred between this episode and others."""
    return _LINKS + Tag.names(episode)


def is_naming_key(key: str) -> bool:
    """Whether this key stands for the records of other episodes that name an event of one."""
    return key.lstrip("\n").startswith(_NAMES) and key.startswith("\n")


def keys_of(record: Record) -> set[str]:
    """The keys of the questions whose answer this record changes, `ANY_RECORD` aside."""
    event = record.event
    keys = {event.episode, event_key(event.episode, event.id)}
    for tag in tags(event):
        is_link = tag.startswith(_NAMES) and not is_run(event.episode)
        keys.add(_LINKS + tag if is_link else tag_key(tag))
    return keys


def own_keys(episode: str) -> set[str]:
    """The keys that need no noting for this episode, since the feed names it for all of them."""
    naming, correcting = tag_key(Tag.names(episode)), tag_key(Tag.corrects(episode))
    return {episode, about(episode), naming, correcting, link_key(episode)}


@dataclass
class Questions:
    """What was asked of the log when it had `size` records."""

    size: int
    keys: set[str] = field(default_factory=set)  # of the questions whose answer could still grow
    least_size: int = 0  # of a log that holds every record in the answers

    def include(self, inner: "Questions", asked_at: int) -> None:
        """Add the questions of a result that was used as of the size `asked_at`."""
        self.least_size = max(self.least_size, inner.least_size)
        if asked_at >= self.size:  # else they were about the past, which no new record changes
            self.keys |= inner.keys


@dataclass
class Reads:
    """All that one computation read.

    Links between episodes are inferred after their records arrive, so a view of the past may take
    its links from a longer log. The two therefore have a size each.
    """

    records: Questions
    links: Questions
    weight: int = 0  # the bytes of the records that were read

    @classmethod
    def at(cls, size: int, links_size: int | None = None) -> "Reads":
        return cls(Questions(size), Questions(size if links_size is None else links_size))

    @property
    def keys(self) -> set[str]:
        return self.records.keys | self.links.keys

    def include(self, inner: "Reads", size: int, links_size: int) -> None:
        """Add the reads of a result that this computation used, as of those sizes."""
        self.records.include(inner.records, size)
        bounded_by = self.links if links_size >= self.links.size else self.records
        bounded_by.include(inner.links, links_size)
        self.weight += inner.weight

    def note(self, selection: Selection, page: Sequence[Record], view_size: int | None) -> None:
        """Add a question that was put to a view of the log, and its answer."""
        self.weight += page_bytes(page)
        tag = selection.tag or ""
        finds_links = tag.startswith(_NAMES)
        for record in page if finds_links else (*page[:1], *page[-1:]):
            is_link = finds_links and not is_run(record.event.episode)
            questions = self.links if is_link else self.records
            questions.least_size = max(questions.least_size, record.index + 1)
        size, stop = self.records.size, selection.stop
        reaches_the_end = (stop is None or stop > size) and (view_size is None or view_size >= size)
        is_full = len(page) >= selection.limit and not selection.reverse
        if reaches_the_end and not is_full:
            self.records.keys.add(_key_of(selection))
            if finds_links:
                self.links.keys.add(_LINKS + tag)


def _key_of(selection: Selection) -> str:
    if selection.episode and selection.id:
        return event_key(selection.episode, selection.id)
    return selection.episode or (tag_key(selection.tag) if selection.tag else ANY_RECORD)


_CURRENT: ContextVar[Reads | None] = ContextVar("reads", default=None)


def current_reads() -> Reads | None:
    """The reads of the computation that is under way, if they are being noted."""
    return _CURRENT.get()


@contextmanager
def noting(reads: Reads) -> Iterator[Reads]:
    """Within the block, whatever is read through an `AnalysedLog` is added to `reads`."""
    token = _CURRENT.set(reads)
    try:
        yield reads
    finally:
        _CURRENT.reset(token)
