"""Groups spans into runs, and records which episode each went to and which are still unpublished.

A trace is in one run, whichever sources sent its spans; the bridge may then find several unrelated
requests in it (`formats/spans/batches.py`). Only those that head it can join it to other traces, so
nobody can draw another's trace into an episode by adding a span to it.

A conversation's id joins the traces of one person. An id such as "1" may be given to many, so once
two traces under it name different people, each joins only those that name the same people. Until
then a turn that names nobody goes with the rest, as one before a login does.

All of it is read from the log: from spans, from the bridge's own events, and from erasures. Taking
a record in twice changes nothing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from itertools import filterfalse, groupby, pairwise
from operator import itemgetter
from pathlib import Path

from deedlog.answers.log import UndecidedScores, Unplaced
from deedlog.format import strictjson
from deedlog.format.erasures import erased_by, is_erasure
from deedlog.format.records import Record
from deedlog.format.subjects import subjects_of
from deedlog_services.formats import outcomes
from deedlog_services.formats.spans import dialects, mapping
from deedlog_services.formats.spans.mapping import SpanRule
from deedlog_services.formats.spans.reading import Kind
from deedlog_services.formats.spans.span import Span
from deedlog_services.grouping import idle, undecided
from deedlog_services.grouping.published import REQUEST_MARK, cited, first_episode_of, is_bridges
from deedlog_services.grouping.recent import RecentSpans
from deedlog_services.runtime.following.tables import Tables

# In plain SQL, since `deedlog analyze` makes these tables on each run and would wait a fifth of a
# second for sqlite-utils to load.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS spans (
    idx INTEGER PRIMARY KEY, source TEXT NOT NULL, trace TEXT NOT NULL, id TEXT NOT NULL,
    parent TEXT, is_remote INTEGER, is_work INTEGER, sign INTEGER
);
CREATE INDEX IF NOT EXISTS spans_by_work ON spans (trace, is_work DESC);
CREATE INDEX IF NOT EXISTS spans_by_trace ON spans (trace, id);
CREATE TABLE IF NOT EXISTS waiting (idx INTEGER PRIMARY KEY, trace TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS waiting_by_trace ON waiting (trace);
-- A key is the digest of a source and of a trace's, a run's or a conversation's id.
CREATE TABLE IF NOT EXISTS keys (
    idx INTEGER, key TEXT, trace TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (idx, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS keys_by_key ON keys (key, trace);
CREATE INDEX IF NOT EXISTS keys_by_trace ON keys (trace, key);
-- The digest of each subject that a span names.
CREATE TABLE IF NOT EXISTS people (
    idx INTEGER, person TEXT, trace TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (idx, person)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS people_by_trace ON people (trace, source, person);
-- The traces that do nothing but create an agent.
CREATE TABLE IF NOT EXISTS creations (
    idx INTEGER PRIMARY KEY, agent TEXT NOT NULL, start REAL NOT NULL, trace TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS creations_by_agent ON creations (agent, start);
CREATE INDEX IF NOT EXISTS creations_by_trace ON creations (trace);
CREATE TABLE IF NOT EXISTS placed (trace TEXT PRIMARY KEY, episode TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS placed_by_episode ON placed (episode);
CREATE TABLE IF NOT EXISTS episodes (name TEXT PRIMARY KEY, first INTEGER NOT NULL) WITHOUT ROWID;
"""
# The keys of some traces, which other traces have too; and which of the first have one key.
_BEYOND = """SELECT DISTINCT key, source, trace, episode FROM keys LEFT JOIN placed USING (trace)
    WHERE key IN (SELECT key FROM keys WHERE trace IN (SELECT value FROM json_each(?1)))
    AND trace NOT IN (SELECT value FROM json_each(?1)) ORDER BY key"""
_HOLDERS = "SELECT trace FROM keys WHERE key = ? AND trace IN (SELECT value FROM json_each(?))"
_PEOPLE = """SELECT DISTINCT trace, person FROM people
    WHERE trace IN (SELECT trace FROM keys WHERE key = ?) AND source = ?"""
_NOTE_IF_IDLE = """INSERT INTO idle SELECT trace, sign, idx FROM spans WHERE trace = ?1
    AND NOT EXISTS (SELECT 1 FROM placed WHERE trace = ?1) ORDER BY sign DESC, idx DESC LIMIT 1"""
_MAY_BEAR = re.compile(rb'"source":"bridge"|deedlog:')
_CONVERSATION = "conversation "
# Past this many spans, a conversation's next turn begins a new episode, linked to the last.
MAX_CONVERSATION_SPANS = 10_000


@dataclass(frozen=True)
class TracedRun:
    """The traces that become one episode."""

    traces: frozenset[str]
    episode: str | None  # where some of it is published
    neighbours: tuple[str, ...]  # other episodes that share a key with it, the oldest first


class RunGrouper(Tables):
    """An index of the log's spans, which tells the traces that make up one run."""

    SQL = _SCHEMA + idle.SCHEMA + undecided.SCHEMA
    rules: Sequence[SpanRule] = ()
    outcome_rules: Sequence[outcomes.OutcomeRule] = ()

    def __init__(self, path: Path = Path(":memory:")) -> None:
        super().__init__(path)
        self.recent = RecentSpans()

    def take(self, records: Iterable[Record]) -> set[str]:
        """Take in the next records, and return the traces that got spans."""
        traces = set()
        with self._transaction():
            # Most records are agents' own events, which need not even be parsed.
            for record in (candidate for candidate in records if _MAY_BEAR.search(candidate.leaf)):
                if record.event.type == "span":
                    traces.add(self._add_span(record))
                elif is_bridges(record):
                    self._add_event(record)
                elif is_erasure(record.event):
                    self._forget(list(erased_by(record.event)))
        return traces

    def read_again(self, records: Iterable[Record]) -> None:
        """Take spans in anew, so that they wait."""
        with self._transaction() as db:
            for record in records:
                for table in ("spans", "waiting", "keys", "people", "creations", "undecided"):
                    db.execute(f"DELETE FROM {table} WHERE idx = ?", [record.index])
                self._add_span(record)

    def traces_after(self, trace: str, limit: int) -> list[str]:
        query = "SELECT DISTINCT trace FROM spans WHERE trace > ? ORDER BY trace LIMIT ?"
        return self.column(query, trace, limit)

    def settle(self, traces: Iterable[str]) -> None:
        """Note that these traces have been looked at, whether or not they made an episode."""
        rows = list(zip(traces))
        with self._transaction() as db:
            db.executemany("DELETE FROM waiting WHERE trace = ?", rows)
            db.executemany("DELETE FROM idle WHERE trace = ?", rows)
            db.executemany(_NOTE_IF_IDLE, rows)

    def unplaced(self) -> list[Unplaced]:
        """The traces that made no episode, by reason; those most like agents' work come first."""
        latest = "SELECT trace, idx FROM idle WHERE sign = ? ORDER BY idx DESC LIMIT 1"
        with self._using():
            counts = self.rows("SELECT sign, traces FROM idle_counts WHERE traces ORDER BY 1 DESC")
            return [
                Unplaced(
                    reason=idle.REASONS[sign],
                    looks_like_work=sign >= idle.WorkSign.LIKELY,
                    traces=count,
                    trace=trace,
                    record=index,
                )
                for sign, count in counts
                for trace, index in self.rows(latest, [sign])
            ]

    def undecided_scores(self) -> UndecidedScores | None:
        """The scores from which no outcome follows, if there are any."""
        for count, trace, index in self.rows(undecided.TOTAL_AND_LATEST):
            return UndecidedScores(scores=count, trace=trace, record=index)
        return None

    def settle_before(self, index: int) -> None:
        done = "SELECT trace FROM waiting GROUP BY trace HAVING max(idx) < ?"
        with self._transaction() as db:
            self.settle(self.column(done, index))
            db.execute("DELETE FROM waiting WHERE idx < ?", (index,))

    def waiting(self) -> list[str]:
        """The traces with spans that wait, the oldest first."""
        return self.column("SELECT trace FROM waiting GROUP BY trace ORDER BY min(idx)")

    def first_waiting(self) -> int | None:
        first: int | None = self.one("SELECT min(idx) FROM waiting")
        return first

    def episode_of(self, trace: str) -> str | None:
        episode: str | None = self.one("SELECT episode FROM placed WHERE trace = ?", trace)
        return episode

    def traces_of(self, episode: str) -> set[str]:
        return set(self.column("SELECT trace FROM placed WHERE episode = ?", episode))

    def later_requests(self, episode: str) -> list[str]:
        """The episodes of the other requests that this one's job holds, the oldest first."""
        query = "SELECT name FROM episodes WHERE name > ?1 AND name < ?1 || 'g' ORDER BY first"
        names = self.column(query, episode + REQUEST_MARK)
        return [name for name in names if first_episode_of(name) == episode]

    def first_index(self, episode: str) -> int:
        return int(self.one("SELECT first FROM episodes WHERE name = ?", episode))

    def last_index(self, trace: str) -> int:
        return int(self.one("SELECT max(idx) FROM spans WHERE trace = ?", trace) or 0)

    def indexes_of(self, traces: Iterable[str]) -> list[int]:
        query = "SELECT idx FROM spans WHERE trace IN (SELECT value FROM json_each(?)) ORDER BY 1"
        return self.column(query, json.dumps(list(traces)))

    def has_work(self, run: TracedRun) -> bool:
        return bool(run.episode) or any(map(self._has_work, run.traces))

    def lacks_a_parent(self, trace: str) -> bool:
        query = """SELECT 1 FROM spans AS child WHERE trace = ? AND parent NOT NULL
            AND NOT is_remote
            AND NOT EXISTS (SELECT 1 FROM spans WHERE trace = child.trace AND id = child.parent)"""
        return bool(self.one(query, trace))

    def creations_among(self, traces: Iterable[str]) -> set[str]:
        query = "SELECT trace FROM creations WHERE trace IN (SELECT value FROM json_each(?))"
        return set(filterfalse(self._has_work, self.column(query, json.dumps(list(traces)))))

    def creation_before(self, span: Span, agent: str) -> str | None:
        """The last trace in which this span's process created the agent, if no run has taken it."""
        query = "SELECT trace FROM creations WHERE agent = ? AND start <= ? ORDER BY start DESC"
        trace = self.one(query, _agent_key(span, agent), float(span.start))
        return trace if trace and not (self._has_work(trace) or self.episode_of(trace)) else None

    def heads(self, trace: str) -> list[str]:
        """The source that started a trace's run, and then those that only passed it on to it.

        That is who sent the first span of agents' work or, above it, the outermost. Only its own
        parents lead up from that span, so a run passes to its caller and to nobody else.
        """
        id = self.one("SELECT id FROM spans WHERE trace = ? ORDER BY is_work DESC, idx", trace)
        query = "SELECT source, is_work, parent FROM spans WHERE trace = ? AND id = ?"
        heads: list[str] = []
        seen = set()
        while id not in seen and (rows := self.rows(query, (trace, id))):
            seen.add(id)
            source, is_work, id = rows[0]
            heads = [source] if is_work else heads if source in heads else [*heads, source]
        return heads

    def run_of(self, trace: str) -> TracedRun:
        """The run that a trace is part of. A trace that has been placed never moves."""
        episode = self.episode_of(trace)
        traces, neighbours = self._spread({trace} if episode is None else self.traces_of(episode))
        if episode is None:
            open_ones = [name for name in neighbours if neighbours[name] or not self._is_full(name)]
            ranks = {name: (neighbours[name], self.first_index(name)) for name in open_ones}
            episode = max(ranks, key=ranks.__getitem__, default=None)
            if episode:
                traces, neighbours = self._spread(traces | self.traces_of(episode))
        oldest_first = tuple(sorted(neighbours, key=self.first_index))
        return TracedRun(frozenset(traces), episode, oldest_first)

    def _spread(self, traces: set[str]) -> tuple[set[str], dict[str, bool]]:
        """These traces and the unplaced ones joined to them; and the episodes at their edge.

        With each episode goes whether more than a conversation's id joins it.
        """
        neighbours: dict[str, bool] = {}
        heads, looked_at = cache(self.heads), 0
        while looked_at < (looked_at := len(traces)):
            own = json.dumps(list(traces))
            for (key, source), rows in groupby(self.rows(_BEYOND, [own]), itemgetter(0, 1)):
                if not any(source in heads(holder) for holder in self.column(_HOLDERS, key, own)):
                    continue
                is_firm = not key.startswith(_CONVERSATION)
                beyond = [(other, episode) for _, _, other, episode in rows]
                if not is_firm:
                    beyond = self._of_same_people(key, source, traces, beyond)
                for other, episode in beyond:
                    # One trace of an episode is enough to show that it is a neighbour.
                    if neighbours.get(episode, -1) >= is_firm or source not in heads(other):
                        continue
                    if episode:
                        neighbours[episode] = is_firm
                    else:
                        traces.add(other)
        return traces, neighbours

    def _of_same_people(
        self, key: str, source: str, own: set[str], others: list[tuple[str, str | None]]
    ) -> list[tuple[str, str | None]]:
        """Of a conversation's other traces, each with its episode, those that may join `own`."""
        named: dict[str, set[str]] = defaultdict(set)
        for trace, person in self.rows(_PEOPLE, (key, source)):
            named[trace].add(person)
        by_size = sorted(named.values(), key=len)
        if all(fewer <= more for fewer, more in pairwise(by_size)):
            return others
        ours = set().union(*(named[trace] for trace in own))
        theirs: dict[str, set[str]] = defaultdict(set)
        for trace, episode in others:
            theirs[episode or trace] |= named[trace]
        return [(trace, episode) for trace, episode in others if theirs[episode or trace] == ours]

    def _has_work(self, trace: str) -> bool:
        return bool(self.one("SELECT 1 FROM spans WHERE trace = ? AND is_work = 1", trace))

    def _is_full(self, episode: str) -> bool:
        query = "SELECT count(*) FROM placed JOIN spans USING (trace) WHERE episode = ?"
        return bool(self.one(query, episode) >= MAX_CONVERSATION_SPANS)

    def _add_span(self, record: Record) -> str:
        span, db = self.recent.add(record), self._db
        said, trace, source = dialects.read(span, self.rules), span.trace, span.source
        linked = () if record.content is None else (trace, *span.linked_traces)
        keys = {f"trace {_digest(source, linked_trace)}" for linked_trace in linked}
        if said.run:
            keys.add(f"run {_digest(source, said.run)}")
        if said.conversation:
            # An id such as "1" means something only to the application and framework that gave it.
            owner = (source, span.service, span.scope)
            keys.add(_CONVERSATION + _digest(*owner, said.conversation))
        is_work = said.kind is not Kind.PLUMBING or mapping.ATTRIBUTE in span.attributes
        row = (span.index, source, trace, span.id, span.parent, span.has_remote_parent, is_work)
        sign = idle.WorkSign.NONE if record.content is None else idle.sign_of(span, said)
        query = "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        if db.execute(query, (*row, int(sign))).rowcount:
            db.execute("INSERT INTO waiting VALUES (?, ?)", (span.index, trace))
            rows = [(span.index, key, trace, source) for key in keys]
            db.executemany("INSERT INTO keys VALUES (?, ?, ?, ?)", rows)
            people = [(span.index, _digest(name), trace, source) for name in subjects_of(record)]
            db.executemany("INSERT INTO people VALUES (?, ?, ?, ?)", people)
            self._note_scores(span)
            if said.creates and not span.parent:
                creation = (span.index, _agent_key(span, said.creates), float(span.start), trace)
                db.execute("INSERT INTO creations VALUES (?, ?, ?, ?)", creation)
        return trace

    def _note_scores(self, span: Span) -> None:
        if outcomes.ATTRIBUTE in span.attributes:
            self._db.execute("INSERT OR IGNORE INTO ruled VALUES (?)", [span.trace])
            self._db.execute("DELETE FROM undecided WHERE trace = ?", [span.trace])
        if count := undecided.count_in(span, self.outcome_rules):
            self._db.execute(undecided.NOTE, (span.index, span.trace, count))

    def _add_event(self, record: Record) -> None:
        event, db = record.event, self._db
        db.execute("INSERT OR IGNORE INTO episodes VALUES (?, ?)", (event.episode, record.index))
        if first_episode_of(event.episode) != event.episode:
            return  # the job's first episode holds the trace, and is published last
        db.executemany(
            "INSERT OR IGNORE INTO placed SELECT trace, ? FROM spans WHERE idx BETWEEN ? AND ?",
            [(event.episode, first, last) for first, last in cited(event)],
        )
        if through := (event.facts or {}).get("through"):
            db.execute(
                "DELETE FROM waiting WHERE idx <= ?"
                " AND trace IN (SELECT trace FROM placed WHERE episode = ?)",
                (through, event.episode),
            )

    def _forget(self, erased: list[tuple[int, int]]) -> None:
        """Drop what was read from erased content. The traces that it has joined stay joined.

        Otherwise a turn that came just before its episode was erased would outlive it as a new one.
        """
        db = self._db
        query = """SELECT DISTINCT episode FROM keys JOIN placed USING (trace)
            WHERE idx BETWEEN ? AND ?"""
        for episode in sorted(
            {name for index_range in erased for name in self.column(query, *index_range)}
        ):
            placed = self.traces_of(episode)
            for trace in self._spread(set(placed))[0] - placed:
                db.execute("INSERT INTO placed VALUES (?, ?)", (trace, episode))
                db.execute("REPLACE INTO waiting VALUES (?, ?)", (self.last_index(trace), trace))
        for table in ("keys", "people", "creations", "undecided"):
            db.executemany(f"DELETE FROM {table} WHERE idx BETWEEN ? AND ?", erased)


def _agent_key(span: Span, agent: str) -> str:
    """An agent of one process. A resource's `deedlog.*` hints may differ from span to span."""
    process = {key: value for key, value in span.resource.items() if not key.startswith("deedlog.")}
    return _digest(span.source, process, agent)


def _digest(*parts: object) -> str:
    return sha256(strictjson.dumps(parts)).hexdigest()[:32]
