"""An episode, a period or a whole log, written in any format with one episode in memory at a time.

An export is made from the log as it was at a checkpoint, and names that checkpoint. In RDF it does
so outside the triples, so that exports of the same events are the same graph.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import pyoxigraph as ox

from deedlog.log import Log, Selection, is_run
from deedlog.proofs import Checkpoint
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.grounds import ran_in
from deedlog_models.rdf import pictures, terms
from deedlog_models.rdf.mapping import Description, describe
from deedlog_models.rdf.records import conclusions
from deedlog_models.rdf.shared import AgentKinds
from deedlog_models.rdf.terms import PREFIXES, PROLOGUE, SHARED, TYPE, Triple, expand, is_iri

Graphs = Iterable[tuple[str, list[Triple]]]
# Shared triples are written once until there are this many. A repeat changes no RDF graph.
_REMEMBERED = 100_000


@dataclass(frozen=True)
class ExportScope:
    """Which episodes to export.

    That is one episode, or in full every episode with a record at `start <= index < stop`, or every
    episode that began within `ran`.
    """

    episode: str | None = None
    start: int = 0
    stop: int | None = None
    ran: tuple[str | None, str | None] | None = None  # or each that began between these stamps

    def names(self, log: Log) -> Iterator[str]:
        if self.episode is not None:
            yield self.episode
            return
        seen: set[str] = set()
        wanted = Selection(self.start, self.stop, firsts=not self.start, content=False)
        for record in log.scan(wanted):
            name = record.event.episode
            if name in seen or not is_run(name) or (self.ran and not self.holds(log, name)):
                continue
            if len(seen) >= _REMEMBERED:
                seen.clear()
            seen.add(name)
            if not record.header.seq or not replace(self, stop=record.index).holds(log, name):
                yield name

    def holds(self, log: Log, name: str) -> bool:
        """Whether the named episode is in this scope."""
        if self.episode is not None:
            return name == self.episode
        if self.ran:
            return log.first(Selection(episode=name, content=False)) is not None and ran_in(
                log, name, *self.ran
            )
        return log.first(Selection(self.start, self.stop, name, content=False)) is not None


def export(log: Log, checkpoint: str, scope: ExportScope, format: str) -> Iterator[str]:
    """The export in pieces. An unknown episode is refused before the first of them."""
    episodes = Episodes(log.at(Checkpoint.unverified(checkpoint).size), content=False)
    log = episodes.log
    if scope.episode is not None:
        episodes.get(scope.episode)
    if format in pictures.WRITERS:
        return pictures.WRITERS[format](map(episodes.get, scope.names(log)), checkpoint)
    descriptions = _descriptions(episodes, scope)
    if format in _WRITERS:
        return _WRITERS[format](_graphs(log, scope, descriptions), checkpoint)
    from deedlog_models.rdf import documents  # prov and lxml are slow to load

    return documents.write(format, descriptions, checkpoint, bundled=scope.episode is None)


def _descriptions(episodes: Episodes, scope: ExportScope) -> Iterator[Description]:
    kinds = AgentKinds(episodes.log)
    for name in scope.names(episodes.log):
        described = describe(episodes, name, kinds)
        described.own.update(conclusions(episodes.log, name))
        yield described


def _graphs(log: Log, scope: ExportScope, descriptions: Iterable[Description]) -> Graphs:
    written: set[Triple] = set()
    for described in descriptions:
        yield described.graph, list(described.own)
        others = {SHARED: described.shared}
        for name, triples in described.borrowed.items():
            if not scope.holds(log, name):
                others[terms.iri("bundle", name)] = triples
        if len(written) >= _REMEMBERED:
            written.clear()
        for graph, triples in others.items():
            if new := [triple for triple in triples if triple not in written]:
                written.update(new)
                yield graph, new


def _turtle(graphs: Graphs, checkpoint: str) -> Iterator[str]:
    yield pictures.comment("#", checkpoint) + PROLOGUE
    yield from (f"\n{terms.turtle(triples)}" for _, triples in graphs)


def _trig(graphs: Graphs, checkpoint: str) -> Iterator[str]:
    yield pictures.comment("#", checkpoint) + PROLOGUE
    yield from (f"\n{terms.trig(graph, triples)}" for graph, triples in graphs)


def _nquads(graphs: Graphs, checkpoint: str) -> Iterator[str]:
    yield pictures.comment("#", checkpoint)
    for graph, triples in graphs:
        lines = ox.serialize(terms.quads(terms.trig(graph, triples)), format=ox.RdfFormat.N_QUADS)
        yield (lines or b"").decode()


def _jsonld(graphs: Graphs, checkpoint: str) -> Iterator[str]:
    """Write JSON-LD by hand, since rdflib writes the double 1.0 so that it reads as an integer."""

    def value(token: str) -> object:
        if is_iri(token):
            return {"@id": token}
        text, datatype = terms.read_literal(token)
        return {"@value": text, "@type": datatype} if datatype else text

    # The context maps `checkpoint` to nothing, so it gives no triple.
    head = {"@context": PREFIXES | {"checkpoint": None}, "checkpoint": checkpoint}
    yield json.dumps(head, ensure_ascii=False)[:-1] + ', "@graph": ['
    comma = ""
    for _, triples in graphs:
        nodes = []
        for subject, group in terms.by_subject(triples).items():
            said: dict[str, list[object]] = {}
            for _, predicate, token in group:
                key, json_value = (
                    ("@type", token) if predicate == TYPE else (predicate, value(token))
                )
                said.setdefault(key, []).append(json_value)
            fields = {
                key: values[0] if len(values) == 1 else values for key, values in said.items()
            }
            nodes.append(json.dumps({"@id": subject} | fields, ensure_ascii=False))
        yield f"{comma}\n" + ",\n".join(nodes)
        comma = ","
    yield "\n]}\n"


def _rdfxml(graphs: Graphs, checkpoint: str) -> Iterator[str]:
    import rdflib  # slow to load

    def term(token: str) -> rdflib.term.Node:
        if token == TYPE or is_iri(token):
            return rdflib.URIRef(expand(token))
        text, datatype = terms.read_literal(token)
        return rdflib.Literal(text, datatype=datatype and expand(datatype), normalize=False)

    spaces = "".join(f'\n  xmlns:{prefix}="{space}"' for prefix, space in PREFIXES.items())
    # An origin may hold "--", which an XML comment cannot.
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<?deedlog-checkpoint\n{checkpoint}?>\n'
    yield f"<rdf:RDF{spaces}>\n"
    for _, triples in graphs:
        graph = rdflib.Graph("SimpleMemory", bind_namespaces="none")  # it keeps their order
        for prefix, space in PREFIXES.items():
            graph.bind(prefix, space)
        graph += (
            (term(subject), term(predicate), term(value)) for subject, predicate, value in triples
        )
        yield graph.serialize(format="xml").partition("\n>\n")[2].removesuffix("</rdf:RDF>\n")
    yield "</rdf:RDF>\n"


_WRITERS: dict[str, Callable[[Graphs, str], Iterator[str]]] = {
    "turtle": _turtle,
    "trig": _trig,
    "nquads": _nquads,
    "jsonld": _jsonld,
    "rdfxml": _rdfxml,
}
