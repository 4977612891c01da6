"""Which spans belong together, which episode they went to, and which still wait.

A leg is the spans that one source sent of one trace. A run is made of legs, all of one source, so
nobody's spans can change or end another's episode.

All of it is read from the log: from spans, from the bridge's own events, and from erasures. Taking
a record in twice changes nothing.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

from deedlog import strictjson
from deedlog.erasures import erased_by, is_erasure
from deedlog.events import is_step
from deedlog.records import Record
from services.bridge import dialects
from services.bridge.reading import Kind
from services.bridge.revision import cited, is_ours
from services.bridge.span import Span

_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS spans (
    idx INTEGER PRIMARY KEY, leg TEXT NOT NULL, trace TEXT NOT NULL, id TEXT NOT NULL, parent TEXT,
    is_remote INTEGER, is_work INTEGER, step TEXT
);
CREATE INDEX IF NOT EXISTS spans_by_leg ON spans (leg, is_work);
CREATE INDEX IF NOT EXISTS spans_by_trace ON spans (trace, id);
CREATE TABLE IF NOT EXISTS waiting (idx INTEGER PRIMARY KEY, leg TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS waiting_by_leg ON waiting (leg);
-- A key is another leg, or the digest of a run's or a conversation's id.
CREATE TABLE IF NOT EXISTS keys (
    idx INTEGER, key TEXT, leg TEXT NOT NULL, PRIMARY KEY (idx, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS keys_by_key ON keys (key, leg);
CREATE INDEX IF NOT EXISTS keys_by_leg ON keys (leg, key);
-- The traces that do nothing but create an agent.
CREATE TABLE IF NOT EXISTS creations (
    idx INTEGER PRIMARY KEY, agent TEXT NOT NULL, start REAL NOT NULL, leg TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS creations_by_agent ON creations (agent, start);
CREATE INDEX IF NOT EXISTS creations_by_leg ON creations (leg);
CREATE TABLE IF NOT EXISTS placed (leg TEXT PRIMARY KEY, episode TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS placed_by_episode ON placed (episode);
CREATE TABLE IF NOT EXISTS episodes (name TEXT PRIMARY KEY, first INTEGER NOT NULL) WITHOUT ROWID;
"""
_CONVERSATION = "conversation "
_MAX_ANCESTORS = 200
# Past this many spans, a conversation's next turn begins a new episode, linked to the last.
MAX_CONVERSATION_SPANS = 10_000


class Leg(str):
    """A trace's id and a source, as one text that the database can hold."""

    @classmethod
    def of(cls, trace: str, source: str) -> Self:
        return cls(f"{trace} {source}")

    @property
    def trace(self) -> str:
        return self.partition(" ")[0]

    @property
    def source(self) -> str:
        return self.partition(" ")[2]


@dataclass(frozen=True)
class Run:
    legs: frozenset[Leg]
    episode: str | None  # where some of it is published
    neighbours: tuple[str, ...]  # other episodes that share a key with it, the oldest first

    @property
    def source(self) -> str:
        return min(self.legs).source


class Caller(NamedTuple):
    episode: str
    step: str | None


class Runs:
    def __init__(self, path: Path | None = None) -> None:
        # The journal is deleted at each commit, so an erased key is left in no file.
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def take(self, records: Iterable[Record]) -> set[Leg]:
        """Take in the next records, and return the legs that got spans."""
        legs = set()
        with self._db:
            for record in records:
                if record.event.type == "span":
                    legs.add(self._add_span(record))
                elif is_ours(record):
                    self._add_event(record)
                elif is_erasure(record.event):
                    self._forget(list(erased_by(record.event)))
        return legs

    def settle(self, legs: Iterable[Leg]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM waiting WHERE leg = ?", zip(legs))

    def waiting(self) -> list[Leg]:
        """The legs with spans that wait, the oldest first."""
        return self._legs("SELECT leg FROM waiting GROUP BY leg ORDER BY min(idx)")

    def first_waiting(self) -> int | None:
        first: int | None = self._one("SELECT min(idx) FROM waiting")
        return first

    def episode_of(self, leg: Leg) -> str | None:
        episode: str | None = self._one("SELECT episode FROM placed WHERE leg = ?", leg)
        return episode

    def episode_in(self, trace: str, source: str) -> str | None:
        """The episode of this source's leg of a trace, or else of another's."""
        legs = (Leg.of(trace, source), *self.legs_in(trace))
        return next(filter(None, map(self.episode_of, legs)), None)

    def legs_of(self, episode: str) -> set[Leg]:
        return set(self._legs("SELECT leg FROM placed WHERE episode = ?", episode))

    def legs_in(self, trace: str) -> list[Leg]:
        # "!" is the character after the space.
        query = "SELECT DISTINCT leg FROM spans WHERE leg > ?1 AND leg < ?1 || '!' ORDER BY leg"
        return self._legs(query, trace)

    def first_index(self, episode: str) -> int:
        return int(self._one("SELECT first FROM episodes WHERE name = ?", episode))

    def last_index(self, leg: Leg) -> int:
        return int(self._one("SELECT max(idx) FROM spans WHERE leg = ?", leg) or 0)

    def has_work(self, run: Run) -> bool:
        return bool(run.episode) or any(map(self._has_work, run.legs))

    def lacks_a_parent(self, leg: Leg) -> bool:
        query = """SELECT 1 FROM spans AS child WHERE leg = ? AND parent NOT NULL AND NOT is_remote
            AND NOT EXISTS (SELECT 1 FROM spans WHERE trace = child.trace AND id = child.parent)"""
        return bool(self._one(query, leg))

    def is_creation(self, leg: Leg) -> bool:
        query = "SELECT 1 FROM creations WHERE leg = ?"
        return bool(self._one(query, leg)) and not self._has_work(leg)

    def creation_before(self, span: Span, agent: str) -> Leg | None:
        """The last trace in which this span's process created the agent, if no run has taken it."""
        query = "SELECT leg FROM creations WHERE agent = ? AND start <= ? ORDER BY start DESC"
        leg = self._one(query, _agent_key(span, agent), float(span.start))
        return Leg(leg) if leg and self.is_creation(leg) and not self.episode_of(leg) else None

    def caller_of(self, span: Span) -> Caller | None:
        """The nearest episode above a span whose parent another source sent, and the step in it.

        None for a call back to a source that is further up, since its episode is the outer one.
        """
        query = """SELECT leg, parent, episode, step FROM spans LEFT JOIN placed USING (leg)
            WHERE trace = ? AND id = ?"""
        caller, parent = None, span.parent
        for _ in range(_MAX_ANCESTORS):
            if not (row := self._db.execute(query, (span.trace, parent)).fetchone()):
                break
            leg, parent, episode, step = row
            if Leg(leg).source == span.source:
                return None
            if episode and caller in (None, Caller(episode, None)):
                caller = Caller(episode, step)
        return caller

    def sharing_a_trace(self, run: Run) -> list[str]:
        """Other sources' episodes in the traces of this run."""
        others = {each for leg in run.legs for each in self.legs_in(leg.trace)} - run.legs
        return sorted(set(filter(None, map(self.episode_of, others))))

    def run_of(self, leg: Leg) -> Run:
        """The run that a leg is part of. A leg that has been placed never moves."""
        episode = self.episode_of(leg)
        legs, neighbours = self._spread({leg} if episode is None else self.legs_of(episode))
        if episode is None:
            open_ones = [it for it in neighbours if neighbours[it] or not self._is_full(it)]
            episode = max(
                open_ones, key=lambda it: (neighbours[it], self.first_index(it)), default=None
            )
            if episode:
                legs, neighbours = self._spread(legs | self.legs_of(episode))
        return Run(frozenset(legs), episode, tuple(sorted(neighbours, key=self.first_index)))

    def _spread(self, legs: set[Leg]) -> tuple[set[Leg], dict[str, bool]]:
        """These legs and the unplaced ones joined to them; and the episodes at their edge.

        With each episode goes whether more than a conversation's id joins it.
        """
        neighbours: dict[str, bool] = {}
        waiting, seen = list(legs), set[str]()
        while waiting:
            leg = waiting.pop()
            keys = {leg, *self._column("SELECT DISTINCT key FROM keys WHERE leg = ?", leg)}
            for key in keys - seen:
                seen.add(key)
                query = """SELECT leg FROM keys WHERE key = ?1
                    UNION SELECT leg FROM spans WHERE leg = ?1"""
                for other in set(self._legs(query, key)) - legs:
                    if episode := self.episode_of(other):
                        is_firm = not key.startswith(_CONVERSATION)
                        neighbours[episode] = neighbours.get(episode, False) or is_firm
                    else:
                        legs.add(other)
                        waiting.append(other)
        return legs, neighbours

    def _has_work(self, leg: Leg) -> bool:
        return bool(self._one("SELECT 1 FROM spans WHERE leg = ? AND is_work = 1", leg))

    def _is_full(self, episode: str) -> bool:
        query = "SELECT count(*) FROM placed JOIN spans USING (leg) WHERE episode = ?"
        return bool(self._one(query, episode) >= MAX_CONVERSATION_SPANS)

    def _add_span(self, record: Record) -> Leg:
        span = Span.of(record)
        said, leg = dialects.read(span), Leg.of(span.trace, span.source)
        keys: set[str] = {Leg.of(trace, span.source) for trace in span.linked_traces - {span.trace}}
        if said.run:
            keys.add(f"run {_digest(span.source, said.run)}")
        if said.conversation:
            # An id such as "1" means something only to the application and framework that gave it.
            owner = (span.source, span.service, span.scope)
            keys.add(_CONVERSATION + _digest(*owner, said.conversation))
        is_work = said.kind is not Kind.PLUMBING
        row = (span.index, leg, span.trace, span.id, span.parent, span.has_remote_parent, is_work)
        query = "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, NULL)"
        if self._db.execute(query, row).rowcount:
            self._db.execute("INSERT INTO waiting VALUES (?, ?)", (span.index, leg))
            rows = [(span.index, key, leg) for key in keys]
            self._db.executemany("INSERT INTO keys VALUES (?, ?, ?)", rows)
            if said.creates and not span.parent:
                creation = (span.index, _agent_key(span, said.creates), float(span.start), leg)
                self._db.execute("INSERT INTO creations VALUES (?, ?, ?, ?)", creation)
        return leg

    def _add_event(self, record: Record) -> None:
        event = record.event
        self._db.execute(
            "INSERT OR IGNORE INTO episodes VALUES (?, ?)", (event.episode, record.index)
        )
        self._db.executemany(
            "INSERT OR IGNORE INTO placed SELECT leg, ? FROM spans WHERE idx BETWEEN ? AND ?",
            [(event.episode, first, last) for first, last in cited(event)],
        )
        if is_step(event.type) and event.quotes:
            self._db.executemany(
                "UPDATE spans SET step = ?1"
                " WHERE idx BETWEEN ?2 AND ?3 AND step IS NULL AND ?1 LIKE id || '-%'",
                [(event.id, first, last) for first, last in cited(event)],
            )
        if through := (event.facts or {}).get("through"):
            self._db.execute(
                "DELETE FROM waiting WHERE idx <= ?"
                " AND leg IN (SELECT leg FROM placed WHERE episode = ?)",
                (through, event.episode),
            )

    def _forget(self, erased: list[tuple[int, int]]) -> None:
        """Drop what was read from erased content. The legs that it has joined so far stay joined.

        Otherwise a turn that came just before its episode was erased would outlive it as a new one.
        """
        query = (
            "SELECT DISTINCT episode FROM keys JOIN placed USING (leg) WHERE idx BETWEEN ? AND ?"
        )
        for episode in sorted({name for each in erased for name in self._column(query, *each)}):
            placed = self.legs_of(episode)
            for leg in self._spread(set(placed))[0] - placed:
                self._db.execute("INSERT INTO placed VALUES (?, ?)", (leg, episode))
                self._db.execute("REPLACE INTO waiting VALUES (?, ?)", (self.last_index(leg), leg))
        self._db.executemany("DELETE FROM keys WHERE idx BETWEEN ? AND ?", erased)
        self._db.executemany("DELETE FROM creations WHERE idx BETWEEN ? AND ?", erased)

    def _column(self, query: str, *values: object) -> Iterator[Any]:
        return (row[0] for row in self._db.execute(query, values).fetchall())

    def _legs(self, query: str, *values: object) -> list[Leg]:
        return list(map(Leg, self._column(query, *values)))

    def _one(self, query: str, *values: object) -> Any:
        return next(self._column(f"{query} LIMIT 1", *values), None)


def _agent_key(span: Span, agent: str) -> str:
    """An agent of one process. A resource's `deedlog.*` hints may differ from span to span."""
    process = {key: it for key, it in span.resource.items() if not key.startswith("deedlog.")}
    return _digest(span.source, process, agent)


def _digest(*parts: object) -> str:
    return sha256(strictjson.dumps(parts)).hexdigest()[:32]
