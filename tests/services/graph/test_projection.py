"""The store, kept up record by record, against its twin: an export of the whole log."""

import os
import random

import pyoxigraph as ox
import pytest

from deedlog.log import Log, Selection
from deedlog_models.rdf import terms
from deedlog_services.graph.claims import Claims
from deedlog_services.graph.lineage import trace
from deedlog_services.graph.lineage_index import LineageIndex
from deedlog_services.graph.projection import GraphProjection
from tests.prov_models.rdf.runs import TEAMS, at, by, episode, rows, store_of
from tests.prov_models.rdf.test_exports import check_constraints
from tests.support.logs import write_log

SEEDS = range(200 if os.environ.get("DEEDLOG_TEST_THOROUGH") else 8)


class Growing(Log):
    def __init__(self, log):
        self.whole, self.shown = log, 0

    def size(self):
        return self.shown

    def select(self, selection):
        return self.whole.at(self.shown).select(selection)


def tangle(chance):
    """Few names and ids, so that events name, correct and contradict one another in any order."""
    places = [at(name, str(n)) for name in "pqr" for n in range(8)]

    def some(choices):
        return chance.sample(choices, chance.choice([0, 0, 1, 1, 2]))

    artifacts = [{"id": id, "sha256": digest} for id in "fg" for digest in (None, "a" * 64)]
    types = ["tool", "tool", "plan", "delegation", "review", "agent.declared", "episode.ended"]
    for place in chance.sample(places, 21):
        event = place | {"type": chance.choice(types), "agent": chance.choice("wxyz")}
        optional = {
            "parents": some(places),
            "recovers": some(places),
            "used": some(artifacts),
            "generated": some(artifacts),
            "to": some("wxyz"),
            "supersedes": chance.choice(
                [None, str((int(place["id"]) + chance.randrange(1, 8)) % 8)]
            ),
            "status": chance.choice(["ok", "error"]),
            "kind": chance.choice(["person", "software"]),
            "team": chance.choice("ST"),
            "name": chance.choice(["override", "n"]),
            "score": chance.choice([1, 1e-9, 1e22, -0.0]),
            "time": chance.choice(["2026-01-01T00:00:00.123456789Z", 0]),
        }
        yield event | {key: value for key, value in optional.items() if chance.random() < 0.6}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_paging_restarts_and_crashes_give_the_graph_of_the_log(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    whole = write_log(tmp_path / "log", tangle(chance))
    log, position = Growing(whole), 0
    named = seed % 4 == 3
    projection = GraphProjection(tmp_path, log, named=named)

    def crash(*_):
        raise OSError

    while position < whole.size():
        log.shown = min(whole.size(), max(log.shown, position + chance.choice([1, 1, 1, 4])))
        page = log.select(Selection(position, content=False, limit=chance.choice([1, 3])))
        with monkeypatch.context() as patch:
            if chance.random() < 0.15:  # before the store is written, or after
                points = [(terms, "quads"), (LineageIndex, "replace"), (Claims, "drop")]
                patch.setattr(*chance.choice(points), crash)
            try:
                projection.apply(page)
                position += len(page)
            except OSError:
                projection = None  # which closes its store
        projection = projection or GraphProjection(tmp_path, log, named=named)
    expected = store_of(whole)
    assert set(projection.store) == (set(expected) if named else flat(expected))
    assert len({quad.triple for quad in expected}) == len(expected)  # each is in one graph
    check_constraints(expected)
    if not named:
        check_lineage(projection.lineage.path, expected)


def flat(store):
    return {ox.Quad(*quad.triple) for quad in store}


def check_lineage(index, store):
    """A walk of the index finds the steps that a property path finds in the graph."""
    back = "(prov:wasInformedBy|prov:used|prov:wasGeneratedBy)*"
    for (name,) in rows(store, "SELECT ?name { [] a dl:Artifact ; rdfs:label ?name }"):
        versions = f"?version prov:specializationOf id:artifact.{name}"
        for forward, path in ((False, back), (True, f"^{back}")):
            query = f"""SELECT DISTINCT ?index ?id ?agent {{
                {versions} ; {path} ?step . ?step a prov:Activity ; dl:index ?index ; dl:id ?id
                OPTIONAL {{ ?step dl:agent/rdfs:label ?agent }}
            }} ORDER BY ?index"""
            found = trace(index, name, forward=forward)
            steps = [(str(each["index"]), each["event"], each["agent"]) for each in found["events"]]
            assert (steps, found["truncated"]) == (rows(store, query), False)


def follow(folder, *pages):
    projection, position = None, 0
    for events in pages:
        log = write_log(folder / "log", events)
        projection = projection or GraphProjection(folder, log)
        projection.apply(log.select(Selection(position, content=False)))
        position = log.size()
        assert set(projection.store) == flat(store_of(log))
        yield projection


def test_late_records_change_the_episodes_that_waited_for_them(tmp_path):
    staff, research, refund = TEAMS[:2], TEAMS[2:11], TEAMS[11:]
    gap = terms.node("id:gap.refund--research--ask")
    gaps = [
        any(projection.store.quads_for_pattern(gap, None, None))
        for projection in follow(tmp_path, refund, research, staff)
    ]
    assert gaps == [True, False, False]


def test_a_growing_episode_writes_only_what_is_new(tmp_path, monkeypatch):
    sizes, turtle = [], terms.turtle
    steps = episode("long", *[(n, "tool", by("x", name="t")) for n in range(202)])
    [projection] = follow(tmp_path, steps[:200])
    monkeypatch.setattr(terms, "turtle", lambda new: sizes.append(len(new)) or turtle(new))
    projection.apply([write_log(tmp_path / "log", steps[200:201]).record(201)])
    assert 0 < sum(sizes) < 40
