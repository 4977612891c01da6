"""Keeps an Oxigraph store equal to the mapping of the log, by writing only what differs.

Records say which episodes to look at again, and each is then described from the log as it is now.
So the result does not depend on how the records were paged, and any of them may be applied twice.

Oxigraph takes twice the time and room for a quad as for a triple of its default graph. So there are
two stores: the triples of all graphs, which is kept ready, and the named graphs.
"""

import threading
from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyoxigraph as ox

from deedlog.format.records import Record
from deedlog.log import Log, is_run
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import LINK, kind_of
from deedlog_models.rdf import terms
from deedlog_models.rdf.mapping import Description, describe
from deedlog_models.rdf.records import concerns, conclusion
from deedlog_models.rdf.shared import AGENT_CLASSES, Kinds
from deedlog_models.rdf.terms import SHARED, TYPE, Triple
from deedlog_services.graph.claims import Claim, Claims
from deedlog_services.graph.lineage_index import LineageIndex, Rows, rows_of
from deedlog_services.graph.reads import WatchedLog, keys_of
from deedlog_services.runtime.following.tables import is_sound

VERSION = "6"  # raise it whenever the same log would give other quads or rows
_BULK_TRIPLES = 4000  # fewer load faster in a transaction than as new files
_BATCH_TRIPLES = 100_000
_WARM_TRIPLES = 800_000
_TRIPLE = "\t"  # begins the key of a shared triple, and parts its terms; no token holds one


def _opens(store: Path) -> bool:
    """RocksDB checks its list of files now, and each block as it is read."""
    with suppress(OSError, RuntimeError):
        ox.Store.read_only(str(store))
        return True
    return False


def is_damage(error: str) -> bool:
    """By the words of RocksDB or SQLite, since it may be all that a worker has left."""
    signs = ("Corruption", ".sst: No such file", "image is malformed", "is not a database")
    return any(each in error for each in signs)


PARTS = {"store": _opens, "claims.db": is_sound, "lineage.db": is_sound}


@dataclass(frozen=True)
class _Written:
    """An episode as the store has it, kept while more of its events are likely to come."""

    own: Collection[Triple]
    keys: set[str | int]  # of its claims
    records: dict[int, Record]
    has_end: bool


def _written(
    name: str, log: Log, parsed: Mapping[int, Record], kinds: Kinds
) -> tuple[Description, _Written]:
    episodes = Episodes(watched := WatchedLog(log, parsed), content=False)
    described, episode = describe(episodes, name, kinds), episodes.get(name)
    keys: set[str | int] = {*watched.keys_beyond(name), *map(_key, described.shared), log.size()}
    records = {record.index: record for record in episode.records}
    return described, _Written(described.own, keys, records, bool(episode.end))


@dataclass
class _Batch:
    added: dict[str, dict[Triple, None]] = field(default_factory=lambda: defaultdict(dict))
    removed: dict[str, list[Triple]] = field(default_factory=lambda: defaultdict(list))
    claimed: list[Claim] = field(default_factory=list)
    dropped: set[Claim] = field(default_factory=set)
    episodes: dict[str, _Written | None] = field(default_factory=dict)
    lineage: dict[str, Rows] = field(default_factory=dict)
    work: int = 0


class Projection:
    def __init__(self, folder: Path, log: Log, *, named: bool = False) -> None:
        self.folder, self.named = folder, named
        for leftover in (folder / "store").glob("bulk*"):  # of a load that was killed
            leftover.unlink()
        self.store = ox.Store(folder / "store")
        self.generation = 0  # grows with every change of the store
        self.lineage = LineageIndex(folder / "lineage.db")
        self._log = log
        self._claims = Claims(folder / "claims.db")
        self._kinds = Kinds(log)
        self._warm: dict[str, _Written] = {}
        self._described_at: dict[str, int] = {}  # log sizes, while they are ahead of the records
        self._writing = threading.Lock()

    def apply(self, records: Sequence[Record]) -> None:
        """On return, all that follows from these records is in the store, and on the disk."""
        log = self._kinds.log = self._log.at(max(self._log.size(), records[-1].index + 1))
        events = [each for each in records if is_run(each.event.episode)]
        parsed = {record.index: record for record in records}
        batch = _Batch()
        self._retract_kinds(events, batch)
        links = [each for each in records if kind_of(each.event) == LINK]
        for name in self._changed_by(events, links):
            self._describe(name, log, parsed, batch)
            if batch.work >= _BATCH_TRIPLES:
                self._write(batch, log.size())
                batch = _Batch()
        for record in records:
            if about := concerns(record):
                batch.added[terms.iri("bundle", about)] |= dict.fromkeys(conclusion(record))
        self._write(batch, log.size())
        following = records[-1].index + 1
        self._described_at = {k: at for k, at in self._described_at.items() if at > following}

    def snapshot(self, target: Path) -> int:
        """Hard-link the store as it is between two writes, and return its generation."""
        with self._writing:
            self.store.backup(target)
            return self.generation

    def _changed_by(self, records: Sequence[Record], links: Sequence[Record]) -> list[str]:
        in_order = sorted((*records, *links), key=lambda each: each.index)
        latest = {key: record.index for record in in_order for key in keys_of(record)}
        changes = [(record.event.episode, record.index) for record in records]
        changes += [(name, latest[key]) for key, name in self._claims.on(latest)]
        unseen = (name for name, index in changes if index >= self._described_at.get(name, 0))
        return list(dict.fromkeys(unseen))

    def _retract_kinds(self, records: Sequence[Record], batch: _Batch) -> None:
        """A declaration settles an agent's class at once, however many episodes it is in."""
        declarations = (each.event for each in records if each.event.type == "agent.declared")
        for agent in {each.agent for each in declarations if each.agent and each.kind}:
            for kind, name in AGENT_CLASSES.items():
                triple = terms.iri("agent", agent), TYPE, name
                quad = ox.Quad(*map(terms.node, (*triple, SHARED) if self.named else triple))
                if kind != self._kinds.of(agent) and quad in self.store:
                    batch.removed[SHARED].append(triple)
                    for written in self._warm.values():
                        written.keys.discard(_key(triple))

    def _describe(self, name: str, log: Log, parsed: dict[int, Record], batch: _Batch) -> None:
        before = self._warm.pop(name, None)
        known = ChainMap(before.records, parsed) if before else parsed
        described, now = _written(name, log, known, self._kinds)
        if not self.named:
            batch.lineage[name] = rows_of(described)
        # Only what is in memory is known to have been written. After a crash, any size may have.
        sizes = () if before else self._claims.sizes(name)
        olds = [before] if before else [self._written_at(name, size, parsed) for size in sizes]
        new = now.keys - before.keys if before else now.keys
        own = [it for it in now.own if it not in before.own] if before else now.own
        batch.added[described.graph] |= dict.fromkeys(own)
        batch.added[SHARED] |= {it: None for it in described.shared if _key(it) in new}
        batch.claimed += [(key, name) for key in new]
        for old in olds:
            batch.removed[described.graph] += [it for it in old.own if it not in now.own]
            batch.dropped |= {(key, name) for key in old.keys - now.keys}
        batch.episodes[name] = None if now.has_end and not olds else now
        batch.work += len(now.own)

    def _written_at(self, name: str, size: int, parsed: dict[int, Record]) -> _Written:
        log = self._log.at(size)
        return _written(name, log, parsed, Kinds(log))[1]

    def _text(self, graphs: Mapping[str, Collection[Triple]]) -> str:
        if self.named:
            return "".join(terms.trig(*each) for each in graphs.items())
        return "".join(map(terms.turtle, graphs.values()))

    def _write(self, batch: _Batch, size: int) -> None:
        self._claims.add(batch.claimed)
        for key in {str(key) for key, _ in batch.dropped}:
            if key.startswith(_TRIPLE) and not self._claims.outlives(key, batch.dropped):
                _, subject, predicate, value = key.split(_TRIPLE)
                batch.removed[SHARED].append((subject, predicate, value))
        removed, added = self._text(batch.removed), self._text(batch.added)
        if removed or added:
            is_bulk = sum(map(len, batch.added.values())) >= _BULK_TRIPLES
            load = self.store.bulk_load if is_bulk else self.store.load
            with self._writing:
                self.generation += 1
                # Removals come first: the store may spell a literal otherwise than it was given.
                for quad in terms.quads(removed):
                    self.store.remove(quad)
                load(terms.PROLOGUE + added, ox.RdfFormat.TRIG, lenient=True)
                self.store.flush()
        self.lineage.replace(batch.lineage)
        self._claims.drop(batch.dropped)

        self._described_at |= dict.fromkeys(batch.episodes, size)
        self._warm |= {name: written for name, written in batch.episodes.items() if written}
        kept = sum(len(written.own) for written in self._warm.values())
        while kept > _WARM_TRIPLES and len(self._warm) > 1:
            kept -= len(self._warm.pop(next(iter(self._warm))).own)


def _key(triple: Triple) -> str:
    return _TRIPLE + _TRIPLE.join(triple)
