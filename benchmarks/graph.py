"""The PROV projection and a lineage query, each beside its baseline, in one process.

Projection is set against pyoxigraph's `bulk_load` of the same quads, and lineage against a
property path in rdflib's memory store. One long episode shows the cost of one more event.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import pyoxigraph as ox
import rdflib

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, median_ms, seconds
from deedlog.log import Log, Selection
from deedlog_ledger.folder import Folder
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.graph.lineage import trace
from deedlog_services.graph.projection import GraphProjection

CHAIN = 10  # episodes that each build on the report of the one before
ANCESTORS = """
SELECT DISTINCT ?step ?index ?id ?episode ?name ?status ?agent ?role ?team WHERE {
  ?artifact ^prov:specializationOf/prov:wasGeneratedBy/prov:wasInformedBy* ?step .
  ?step dl:index ?index ; dl:id ?id ; dl:episode/rdfs:label ?episode ; dl:name ?name ;
    dl:status ?status ; dl:agent/rdfs:label ?agent ; dl:role/rdfs:label ?role ;
    dl:team/rdfs:label ?team
}"""


def step(episode: str, number: int) -> dict[str, Any]:
    return {
        "episode": episode,
        "id": f"s{number}",
        "type": ("model", "tool", "decision")[number % 3],
        "name": f"name-{number % 7}",
        "agent": f"agent-{number % 4}",
        "role": "executor",
        "team": f"team-{number % 2}",
        "parents": [f"s{number - 1}"] if number else [],
    }


def runs(count: int) -> Iterator[dict[str, Any]]:
    for run in range(count):
        name = f"run-{run}"
        steps = [step(name, number) for number in range(18)]
        steps[0]["used"] = [f"report-{run - 1}" if run % CHAIN else "handbook"]
        steps[-1]["generated"] = [f"report-{run}"]
        yield {"episode": name, "id": "start", "type": "episode.started"}
        yield from steps
        yield {"episode": name, "id": "end", "type": "episode.ended", "status": "ok"}


def catch_up(projection: GraphProjection, log: Log, position: int) -> None:
    while page := log.select(Selection(position, content=False)):
        projection.apply(page)
        position = page[-1].index + 1


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    folder = Folder(scratch / "ledger")
    log = rig.write(folder, runs(sizes.episodes))
    projection = GraphProjection(scratch, log)
    ours = log.size() / seconds(catch_up, projection, log, 0)
    quads = projection.store.dump(format=ox.RdfFormat.N_QUADS)
    bare = ox.Store(scratch / "bare")
    theirs = log.size() / seconds(bare.bulk_load, quads, ox.RdfFormat.N_QUADS)
    what = f"Projection to PROV, {len(bare) / log.size():.0f} triples an event"
    yield Row(what, ours, "events/s", ("`bulk_load`", theirs), ("≥", 0.5))

    graph = rdflib.Graph()
    triples = ox.serialize((quad.triple for quad in bare), format=ox.RdfFormat.N_TRIPLES)
    graph.parse(data=triples, format="nt")

    def in_rdflib(artifact: str) -> int:
        bound = {"artifact": rdflib.URIRef(f"{PREFIXES['id']}artifact.{artifact}")}
        return len(graph.query(ANCESTORS, initNs=PREFIXES, initBindings=bound))

    def in_deedlog(artifact: str) -> int:
        return len(trace(projection.lineage.path, artifact)["events"])

    report = f"report-{CHAIN - 1}"
    if (found := in_deedlog(report)) != in_rdflib(report):
        raise RuntimeError("the two lineage queries find different steps")
    ours, theirs = (median_ms(query, [report] * 9) for query in (in_deedlog, in_rdflib))
    yield Row(f"A lineage query, {found} steps", ours, "ms", ("rdflib", theirs), ("faster", 10))

    def grow(start: int, stop: int) -> float:
        position = log.size()
        rig.write(folder, (step("long", number) for number in range(start, stop)))
        return 1000 * seconds(catch_up, projection, log, position)

    steps = sizes.steps
    whole = ("all of them", grow(0, steps))
    more = median(grow(at, at + 1) for at in range(steps, steps + 3))
    yield Row(f"Projecting one more step after {steps:,}", more, "ms", whole)
