"""The one interface through which a log is read, wherever it lies.

A reader implements `size` and `select`. The ledger indexes each record under the `tags` of its
envelope, so that following a link never takes a scan.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice

from deedlog.errors import NotFound
from deedlog.events import RESERVED_PREFIX, Citation, Event, Head, is_reserved
from deedlog.format.records import Record

LEDGER_EPISODE = f"{RESERVED_PREFIX}ledger"
TRACE_PREFIX = f"{RESERVED_PREFIX}trace:"
PAGE_RECORDS = 1000
PAGE_BYTES = 8 << 20


def is_run(episode: str) -> bool:
    """Whether this is an episode of agents' events, and not one of Deedlog's own."""
    return not episode.startswith(RESERVED_PREFIX)


def about(episode: str) -> str:
    """The reserved episode that holds the conclusions about `episode`."""
    return f"{RESERVED_PREFIX}about:{sha256(episode.encode()).hexdigest()}"


class Tag:
    """The keys under which records are indexed."""

    RULES = "rules"  # the records of `deedlog:ledger` that can change the charter: all but erasures

    @staticmethod
    def type(type: str) -> str:
        """Records of a type that is not a step: starts, ends, reviews, conclusions, `ledger.*`."""
        return f"type {type}"

    @staticmethod
    def generated(artifact: str, sha256: str | None = None) -> str:
        return f"version {sha256} {artifact}" if sha256 else f"generated {artifact}"

    @staticmethod
    def used(artifact: str) -> str:
        return f"used {artifact}"

    @staticmethod
    def declared(agent: str) -> str:
        return f"declared {agent}"

    @staticmethod
    def task(task: str) -> str:
        return f"task {task}"

    @staticmethod
    def names(episode: str) -> str:
        """Records of other episodes with a `parents` or `recovers` entry in this one."""
        return f"names {episode}"

    @staticmethod
    def corrects(episode: str) -> str:
        """Records of this episode with `supersedes`."""
        return f"corrects {episode}"

    @staticmethod
    def part_of(episode: str) -> str:
        return f"part-of {episode}"

    @staticmethod
    def quotes(episode: str) -> str:
        """Records that quote a head of this episode, and steps that rest on one."""
        return f"quotes {episode}"

    @staticmethod
    def cites(first: int, last: int) -> set[str]:
        """The tags of all records that quote an index in the range, and of steps that
        rest on one.
        """
        return {tag for bits in _BLOCK_BITS for tag in _blocks(bits, first, last)}

    @staticmethod
    def erased(episode: str) -> str:
        """Erasures of the whole of this episode, or of the one that it is about."""
        return f"erased {episode}"


# A cited range is filed under the one or two blocks that it touches, of the smallest size that can
# hold it. So citing takes two tags at most, and finding who cites an index one look-up a size.
_BLOCK_BITS = (5, 10, 15, 20, 63)


def _blocks(bits: int, first: int, last: int) -> list[str]:
    return [f"cites {bits} {block}" for block in range(first >> bits, (last >> bits) + 1)]


def _citation_tags(event: Event) -> Iterator[str]:
    for cited in (*event.quotes, *(event.evidence if is_run(event.episode) else ())):
        if not isinstance(cited, Head):
            first, last = cited
            yield from _blocks(
                next(bits for bits in _BLOCK_BITS if last - first < 1 << bits), first, last
            )
        else:
            yield Tag.quotes(cited.episode)


def _act_tags(event: Event) -> list[str]:
    if event.type != "ledger.erasure":
        return [Tag.RULES]
    episodes = (event.facts or {}).get("episodes")
    names = map(str, episodes) if isinstance(episodes, list) else ()
    return [Tag.erased(episode) for name in names for episode in (name, about(name))]


_TAGGED_TYPES = frozenset({"episode.started", "episode.ended", "review", "agent.declared"})


def tags(event: Event) -> set[str]:
    found = {Tag.used(artifact.id) for artifact in event.used} if event.used else set()
    for artifact in event.generated:
        found |= {Tag.generated(artifact.id), Tag.generated(artifact.id, artifact.sha256)}
    for ref in (*(event.parents or ()), *event.recovers):
        if ref.episode and ref.episode != event.episode:
            found.add(Tag.names(ref.episode))
    if event.supersedes:
        found.add(Tag.corrects(event.episode))
    if event.quotes or event.evidence:
        found.update(_citation_tags(event))
    if event.episode == LEDGER_EPISODE:
        found.update(_act_tags(event))
    if event.type in _TAGGED_TYPES or (is_reserved(event.type) and event.type != "span"):
        found.add(Tag.type(event.type))
    if event.type == "agent.declared" and event.agent:
        found.add(Tag.declared(event.agent))
    if event.type == "episode.started" and event.task:
        found.add(Tag.task(event.task))
    if event.type in ("episode.started", "span") and event.parent_episode:
        found.add(Tag.part_of(event.parent_episode))
    return found


@dataclass(frozen=True)
class Selection:
    """The records with `start <= index < stop` that meet every condition given."""

    start: int = 0
    stop: int | None = None
    episode: str | None = None
    id: str | None = None  # with `episode`
    tag: str | None = None
    firsts: bool = False  # only the first record of each episode that is not reserved
    reverse: bool = False
    content: bool = True
    limit: int = PAGE_RECORDS

    @classmethod
    def citing(cls, cited: Citation) -> "Selection":
        """The records that a citation names."""
        if isinstance(cited, Head):
            return cls(stop=min(cited.head + 1, 2**62), episode=cited.episode)
        return cls(cited[0], min(cited[1] + 1, 2**62))


class Log(ABC):
    """A readable log of records. A subclass supplies `size` and `select`, and gains the rest."""

    @abstractmethod
    def size(self) -> int:
        """How many records the latest checkpoint covers."""

    @abstractmethod
    def select(self, selection: Selection) -> list[Record]:
        """One page of the selected records.

        Large records may cut it short, but never to nothing.
        """

    def scan(self, selection: Selection) -> Iterator[Record]:
        """Every record selected, with one page in memory at a time."""
        while page := self.select(selection):
            yield from page
            if len(page) < selection.limit and page_bytes(page) < PAGE_BYTES:
                return
            if selection.reverse:
                selection = replace(selection, stop=page[-1].index)
            else:
                selection = replace(selection, start=page[-1].index + 1)

    def first(self, selection: Selection) -> Record | None:
        return next(iter(self.select(replace(selection, limit=1))), None)

    def record(self, index: int) -> Record:
        record = self.first(Selection(index, index + 1)) if 0 <= index < 2**62 else None
        if record is None:
            raise NotFound(f"there is no record {index}")
        return record

    def find(self, episode: str, id: str) -> Record | None:
        return self.first(Selection(episode=episode, id=id))

    def episode(self, name: str, *, content: bool = True) -> list[Record]:
        return list(self.scan(Selection(episode=name, content=content)))

    def index_at(self, stamp: str) -> int:
        """The index of the first record with `recorded_at >= stamp`, or the log's size."""
        low, high = 0, self.size()
        while low < high:
            middle = (low + high) // 2
            [record] = self.select(Selection(middle, middle + 1, content=False))
            low, high = (middle + 1, high) if record.header.recorded_at < stamp else (low, middle)
        return low

    def period(self, since: str | None, until: str | None) -> tuple[int, int]:
        """The `start` and `stop` of what was recorded at or after one stamp and before another."""
        return self.index_at(since) if since else 0, self.index_at(until) if until else self.size()

    def at(self, size: int | None = None) -> "Log":
        """This log as it was at a size, by default its present one, however it grows."""
        return _Prefix(self, self.size() if size is None else size)


def page_bytes(records: Iterable[Record]) -> int:
    return sum(len(record.leaf) + len(record.content or b"") for record in records)


class _Prefix(Log):
    """A view of a log's first records, which stays the same while the log grows."""

    def __init__(self, log: Log, size: int) -> None:
        self._log = log
        self._size = size

    def size(self) -> int:
        return self._size

    def select(self, selection: Selection) -> list[Record]:
        stop = self._size if selection.stop is None else min(selection.stop, self._size)
        return self._log.select(replace(selection, stop=stop))


class MemoryLog(Log):
    """Records held in memory, added in log order. There may be gaps, as in a bundle."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._all: list[Record] = []
        self._firsts: list[Record] = []
        self._by_id: dict[tuple[str | None, str], list[Record]] = {}
        self._by_episode: dict[str, list[Record]] = defaultdict(list)
        self._by_tag: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        event = record.event
        self._all.append(record)
        self._by_id[event.episode, event.id] = [record]
        self._by_episode[event.episode].append(record)
        if _is_first(record):
            self._firsts.append(record)
        for tag in tags(event):
            self._by_tag[tag].append(record)

    def size(self) -> int:
        return self._all[-1].index + 1 if self._all else 0

    def select(self, selection: Selection) -> list[Record]:
        pool = self._candidates(selection)
        stop = self.size() if selection.stop is None else selection.stop
        span = range(*(bisect_left(pool, bound, key=_index) for bound in (selection.start, stop)))
        found = (
            record if selection.content else Record(record.index, record.leaf)
            for record in map(pool.__getitem__, reversed(span) if selection.reverse else span)
            if selection.episode in (None, record.event.episode)
            and (selection.tag is None or selection.tag in tags(record.event))
            and (not selection.firsts or _is_first(record))
        )
        return list(islice(found, selection.limit))

    def _candidates(self, selection: Selection) -> list[Record]:
        if selection.id is not None:
            return self._by_id.get((selection.episode, selection.id), [])
        if selection.episode is not None:
            return self._by_episode.get(selection.episode, [])
        if selection.tag is not None:
            return self._by_tag.get(selection.tag, [])
        return self._firsts if selection.firsts else self._all


def _index(record: Record) -> int:
    return record.index


def _is_first(record: Record) -> bool:
    return record.header.seq == 0 and is_run(record.event.episode)
