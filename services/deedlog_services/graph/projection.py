"""Keeps an Oxigraph store equal to the mapping of the log, by writing only what differs.

The feed says which episodes to look at again, and each is then described from the log as it is now:
only its new events if it has merely grown since it was last described, and else all of it.
So the result does not depend on how the records were paged, and any of them may be applied twice.

Oxigraph takes twice the time and room for a quad as for a triple of its default graph. So there are
two stores: the triples of all graphs, which is kept ready, and the named graphs.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyoxigraph as ox

from deedlog.format.records import Record
from deedlog.log import Log, is_run
from deedlog_models.analysis.reads import Reads, noting
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import subject_of
from deedlog_models.rdf import terms
from deedlog_models.rdf.mapping import Description, DescriptionGrounds, describe, describe_growth
from deedlog_models.rdf.records import conclusion
from deedlog_models.rdf.shared import AGENT_CLASSES, AgentKinds
from deedlog_models.rdf.terms import SHARED, TYPE, Triple
from deedlog_services.graph.claims import Claim, Claims
from deedlog_services.graph.lineage_index import LineageIndex, LineageRows, rows_of
from deedlog_services.runtime.following.feed import Why, changes_in
from deedlog_services.runtime.following.tables import is_sound

VERSION = "7"  # raise it whenever the same log would give other quads or rows
_BULK_TRIPLES = 4000  # fewer load faster in a transaction than as new files
_BATCH_TRIPLES = 100_000
_WARM_TRIPLES = 800_000
# The graph holds no content, and a conclusion's triples follow from its record alone.
_REASONS = Why.EVENT | Why.MENTION | Why.JUDGEMENT | Why.LINK
_TRIPLE_SEPARATOR = (
    "\t"  # begins the key of a shared triple, and parts its terms; no token holds one
)


def _opens(store: Path) -> bool:
    """Whether the store can be opened.

    RocksDB checks its list of files now, and each block as it is read.
    """
    with suppress(OSError, RuntimeError):
        ox.Store.read_only(str(store))
        return True
    return False


def is_damage(error: str) -> bool:
    """Whether an error's text from RocksDB or SQLite says that a file is damaged.

    It goes by the text, since that may be all that a dead worker has left.
    """
    signs = ("Corruption", ".sst: No such file", "image is malformed", "is not a database")
    return any(sign in error for sign in signs)


PARTS = {"store": _opens, "claims.db": is_sound, "lineage.db": is_sound}


@dataclass
class _Written:
    """An episode as the store has it, kept while more of its events are likely to come."""

    own: dict[Triple, None]
    claims: set[str | int]  # the keys of its shared triples, and the size of the log
    described: DescriptionGrounds | None = None  # None if it must be described whole the next time
    lineage: LineageRows | None = None


def _claims_of(description: Description, size: int) -> set[str | int]:
    return {*map(_key, description.shared), size}


@dataclass
class _Batch:
    """The changes to the store and the side tables that are written together."""

    added: dict[str, dict[Triple, None]] = field(default_factory=lambda: defaultdict(dict))
    removed: dict[str, list[Triple]] = field(default_factory=lambda: defaultdict(list))
    claimed: list[Claim] = field(default_factory=list)
    dropped: set[Claim] = field(default_factory=set)
    episodes: dict[str, _Written | None] = field(default_factory=dict)
    lineage: dict[str, LineageRows] = field(default_factory=dict)
    reads: dict[str, set[str]] = field(default_factory=dict)
    work: int = 0


class GraphProjection:
    """An Oxigraph store of the log's PROV triples, with its claims and its lineage index.

    With `named`, the triples are kept in named graphs and the lineage index is left empty.
    """

    def __init__(self, folder: Path, log: Log, *, named: bool = False) -> None:
        self.folder, self.named = folder, named
        for leftover in (folder / "store").glob("bulk*"):  # of a load that was killed
            leftover.unlink()
        self.store = ox.Store(folder / "store")
        self.generation = 0  # grows with every change of the store
        self.lineage = LineageIndex(folder / "lineage.db")
        self._log = log
        self._claims = Claims(folder / "claims.db")
        self._kinds = AgentKinds(log)
        self._recently_written: dict[str, _Written] = {}
        self._described_at: dict[str, int] = {}  # log sizes, while they are ahead of the records
        self._writing = threading.Lock()

    def apply(self, records: Sequence[Record]) -> None:
        """On return, all that follows from these records is in the store, and on the disk."""
        log = self._kinds.log = self._log.at(max(self._log.size(), records[-1].index + 1))
        batch, episodes = _Batch(), Episodes(log, content=False)
        self._retract_kinds([record for record in records if is_run(record.event.episode)], batch)
        for name, change in changes_in(log, records, _REASONS, self._claims).items():
            # It may have been described when the log held these records already, or not have come.
            if change.last_index >= self._described_at.get(name, 0) and episodes.records(name):
                self._describe(name, episodes, batch)
            if batch.work >= _BATCH_TRIPLES:
                self._write(batch, log.size())
                batch = _Batch()
        for record in records:
            if about := subject_of(record):
                batch.added[terms.iri("bundle", about)] |= dict.fromkeys(conclusion(record))
        self._write(batch, log.size())
        following = records[-1].index + 1
        self._described_at = {
            name: size for name, size in self._described_at.items() if size > following
        }

    def snapshot(self, target: Path) -> int:
        """Hard-link the store as it is between two writes, and return its generation."""
        with self._writing:
            self.store.backup(target)
            return self.generation

    def _retract_kinds(self, records: Sequence[Record], batch: _Batch) -> None:
        """Remove the classes that agents' new declarations contradict.

        A declaration settles an agent's class at once, however many episodes it is in.
        """
        declarations = (record.event for record in records if record.event.type == "agent.declared")
        for agent in {event.agent for event in declarations if event.agent and event.kind}:
            for kind, name in AGENT_CLASSES.items():
                triple = terms.iri("agent", agent), TYPE, name
                quad = ox.Quad(*map(terms.node, (*triple, SHARED) if self.named else triple))
                if kind != self._kinds.of(agent) and quad in self.store:
                    batch.removed[SHARED].append(triple)
                    for written in self._recently_written.values():
                        written.claims.discard(_key(triple))
            for written in self._recently_written.values():
                written.described = None

    def _describe(self, name: str, episodes: Episodes, batch: _Batch) -> None:
        """Add to the batch what differs between the store and the episode as it is now."""
        before, size = self._recently_written.pop(name, None), episodes.log.size()
        with noting(Reads.at(size)) as reads:
            earlier = before.described if before else None
            description, described, is_growth = describe_growth(
                episodes, name, self._kinds, earlier
            )
        now = _Written(description.own, _claims_of(description, size), described)
        # Only what is in memory is known to have been written. After a crash, any size may have.
        sizes = () if before else self._claims.sizes(name)
        olds = [before] if before else [self._written_at(name, old_size) for old_size in sizes]
        new_triples = [triple for triple in now.own if not (before and triple in before.own)]
        new_claims = now.claims - before.claims if before else now.claims
        batch.added[description.graph] |= dict.fromkeys(new_triples)
        batch.added[SHARED] |= {
            triple: None for triple in description.shared if _key(triple) in new_claims
        }
        batch.claimed += [(key, name) for key in new_claims]
        batch.work += len(now.own)
        if before and earlier and is_growth:
            gone = [triple for triple in earlier.overall if triple not in now.own]
            batch.removed[description.graph] += gone
            old_sizes = {key for key in before.claims if isinstance(key, int)} - {size}
            batch.dropped |= {(old_size, name) for old_size in old_sizes}
            for triple in gone:
                del before.own[triple]
            before.own |= now.own
            now = _Written(before.own, before.claims - old_sizes | now.claims, described)
        else:
            for old in olds:
                batch.removed[description.graph] += [
                    triple for triple in old.own if triple not in now.own
                ]
                batch.dropped |= {(key, name) for key in old.claims - now.claims}
        if not self.named:
            kept_rows = before.lineage if before and is_growth else None
            now.lineage = batch.lineage[name] = rows_of(description, kept_rows)
        batch.reads[name] = reads.keys
        batch.episodes[name] = None if episodes.get(name).end and not olds else now

    def _written_at(self, name: str, size: int) -> _Written:
        log = self._log.at(size)
        description = describe(Episodes(log, content=False), name, AgentKinds(log))
        return _Written(description.own, _claims_of(description, size))

    def _text(self, graphs: Mapping[str, Collection[Triple]]) -> str:
        if self.named:
            return "".join(terms.trig(*graph_and_triples) for graph_and_triples in graphs.items())
        return "".join(map(terms.turtle, graphs.values()))

    def _write(self, batch: _Batch, size: int) -> None:
        self._claims.add(batch.claimed)
        for key in {str(key) for key, _ in batch.dropped}:
            if key.startswith(_TRIPLE_SEPARATOR) and not self._claims.is_still_claimed(
                key, batch.dropped
            ):
                _, subject, predicate, value = key.split(_TRIPLE_SEPARATOR)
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
        with self._claims.batch():  # last, so that after a crash the feed names them again
            self._claims.drop(batch.dropped)
            for name, keys in batch.reads.items():
                self._claims.note_reads(name, keys)

        self._described_at |= dict.fromkeys(batch.episodes, size)
        self._recently_written |= {
            name: written for name, written in batch.episodes.items() if written
        }
        kept = sum(len(written.own) for written in self._recently_written.values())
        while kept > _WARM_TRIPLES and len(self._recently_written) > 1:
            kept -= len(self._recently_written.pop(next(iter(self._recently_written))).own)


def _key(triple: Triple) -> str:
    return _TRIPLE_SEPARATOR + _TRIPLE_SEPARATOR.join(triple)
