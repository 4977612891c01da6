"""Exports, as other people's readers see them.

The slow readers take a few real runs of each source, or with DEEDLOG_TEST_THOROUGH=1 all of them.
"""

import graphlib
import os
import re
from collections import defaultdict
from itertools import islice

import pyshacl
import pytest
import rdflib
from prov.model import ProvAssociation, ProvCommunication, ProvDocument
from rdflib import OWL, PROV, RDF, RDFS

from deedlog.errors import NotFound
from deedlog.events import RESERVED_PREFIX
from deedlog.log import Selection
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.rdf import published
from deedlog_models.rdf.exports import ExportScope, export
from deedlog_models.rdf.formats import FORMATS
from deedlog_models.rdf.terms import expand, iri
from deedlog_services.importer import read_log
from tests.prov_models.rdf.runs import AWKWARD, by, episode, exported, rows, store_of
from tests.support.harness import data_folder
from tests.support.logs import read_events, write_log

DL = rdflib.Namespace("urn:deedlog:vocab:")
PARSERS = {"trig": "trig", "nquads": "nquads", "jsonld": "json-ld", "rdfxml": "xml"}
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def parse(text, format="turtle"):
    dataset = rdflib.Dataset().parse(data=text, format=format)
    graph = rdflib.Graph()
    graph += (quad[:3] for quad in dataset.quads())
    return graph


@pytest.fixture(scope="module")
def real_events():
    folders = [data_folder(name) for name in ("tau-bench", "who-and-when")]
    return list(read_events(*(path for each in folders for path in sorted(each.glob("*.json")))))


def traced_events():
    """What the bridge makes of the real traces, without the fields that only it may write."""
    log = read_log(*sorted(data_folder("otlp").glob("*.pb")))
    events = (record.to_json()["event"] for record in log.scan(Selection()))
    return [
        event | dict.fromkeys(("facts", "evidence", "quotes"))
        for event in events
        if not event["episode"].startswith(RESERVED_PREFIX)
    ]


def some_runs(events, step):
    names = list(dict.fromkeys(event["episode"] for event in events))
    chosen = set(names[:: 1 if os.environ.get("DEEDLOG_TEST_THOROUGH") else step])
    return [event for event in events if event["episode"] in chosen]


@pytest.fixture(scope="module", params=["varied", "real"])
def log(request, tmp_path_factory):
    if request.param == "varied":
        return request.getfixturevalue("varied")
    events = some_runs(request.getfixturevalue("real_events"), 70) + some_runs(traced_events(), 4)
    return write_log(tmp_path_factory.mktemp("real"), events)


@pytest.fixture(scope="module")
def graph(log):
    return parse(exported(log, "turtle"))


@pytest.mark.parametrize("format", PARSERS)
def test_every_rdf_format_gives_the_same_triples(log, graph, format):
    assert len(graph) > 500
    assert set(parse(exported(log, format), PARSERS[format])) == set(graph)


def associations(document):
    return {
        (each.args[0].uri, each.args[1].uri)
        for each in document.flattened().get_records(ProvAssociation)
    }


@pytest.mark.parametrize("format", ["json", "xml", "provn"])
def test_prov_reads_the_same_agents_on_the_same_activities(log, graph, format):
    text = exported(log, f"prov{format.removeprefix('prov')}")
    document = ProvDocument.deserialize(content=text, format=format)
    pairs = graph.subject_objects(PROV.wasAssociatedWith)
    assert associations(document) == {(str(activity), str(agent)) for activity, agent in pairs}
    assert len(document.bundles) == len(set(graph.subjects(RDF.type, DL.Episode)))


def test_the_shapes_hold(graph):
    conforms, _, report = pyshacl.validate(graph, shacl_graph=parse(published.document("shapes")))
    assert conforms, report[:3000]


def test_only_defined_terms_are_used_within_their_domains_and_ranges(graph):
    schema = parse((data_folder("prov") / "prov-o.ttl").read_text())
    schema += parse(published.document("ontology"))
    classes = defaultdict(set)
    for name in set(graph.objects(None, RDF.type)):
        assert (name, RDF.type, OWL.Class) in schema
        above = {OWL.Thing, *schema.transitive_objects(name, RDFS.subClassOf)}
        for subject in graph.subjects(RDF.type, name):
            classes[subject] |= above

    def choices(predicate, side):
        for each in schema.objects(predicate, side):
            union = schema.value(each, OWL.unionOf)
            yield set(schema.items(union)) if union else {each}

    for predicate in set(graph.predicates()) - {RDF.type, RDFS.label}:
        assert (predicate, RDF.type, None) in schema
        domains, ranges = ([*choices(predicate, side)] for side in (RDFS.domain, RDFS.range))
        for subject, value in graph.subject_objects(predicate):
            is_literal = isinstance(value, rdflib.Literal)
            kinds = {value.datatype or rdflib.XSD.string} if is_literal else classes[value]
            assert all(each & classes[subject] for each in domains), (subject, predicate)
            assert all(each & kinds for each in ranges), (predicate, value)


def check_constraints(store):
    assert rows(store, "SELECT ?e { ?e prov:wasGeneratedBy ?a, ?b FILTER (?a != ?b) }") == []
    assert rows(store, "SELECT ?e { ?e a prov:Entity, prov:Activity }") == []
    assert rows(store, "SELECT ?s { ?s ?p ?o FILTER (isBlank(?s) || isBlank(?o)) }") == []
    order = graphlib.TopologicalSorter()
    for entity, source in rows(store, "SELECT ?a ?b { ?a prov:wasDerivedFrom ?b }"):
        order.add(entity, source)
    return list(order.static_order())  # raises on a cycle


def test_no_two_generations_no_cycle_and_no_entity_that_is_an_activity(varied):
    assert check_constraints(store_of(varied))


def test_all_real_runs_keep_the_constraints_and_count_exactly(real_events, tmp_path):
    store = store_of(write_log(tmp_path, real_events))
    check_constraints(store)
    calls = rows(
        store,
        "SELECT (COUNT(*) AS ?n) { ?call a dl:ToolCall ; dl:episode/rdfs:label ?name"
        ' FILTER STRSTARTS(?name, "gpt-4o-airline") }',
    )
    assert calls == [("1164",)]


def test_the_shapes_can_fail(varied):
    graph = parse(exported(varied, "turtle", "refund"))
    shapes = parse(published.document("shapes"))
    assert pyshacl.validate(graph, shacl_graph=shapes)[0]  # with what it borrows from `research`
    graph.remove((rdflib.URIRef(expand("id:tool.pay")), PROV.actedOnBehalfOf, None))
    assert not pyshacl.validate(graph, shacl_graph=shapes)[0]


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_name_comes_back_as_it_was(varied, name):
    agent = expand(iri("agent", name))
    for format, parser in (PARSERS | {"turtle": "turtle"}).items():
        graph = parse(exported(varied, format, name), parser)
        assert str(graph.value(rdflib.URIRef(agent), RDFS.label)) == name
    for format in ("json", "xml", "provn"):
        text = exported(varied, f"prov{format.removeprefix('prov')}", name)
        document = ProvDocument.deserialize(content=text, format=format)
        [record] = document.get_record(iri("agent", name))
        assert str(record.label) == name
        assert (expand(iri("event", name, name)), agent) in associations(document)


def test_prov_json_marks_inferred_links(varied):
    document = ProvDocument.deserialize(content=exported(varied, "provjson", "refund"))
    marked = [each for each in document.get_records(ProvCommunication) if each.extra_attributes]
    assert [[str(arg) for arg in each.args] for each in marked] == [
        ["id:event.refund--close", "id:event.refund--pay"]
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_names_its_checkpoint_even_when_empty(varied, format):
    origin, _, root, *_ = varied.checkpoint().split("\n")
    for text in (exported(varied, format, "refund"), exported(varied, format, start=5, stop=5)):
        assert origin in text
        assert root in text
    with pytest.raises(NotFound):
        exported(varied, format, "absent")


def test_an_export_holds_nothing_past_its_checkpoint(tmp_path):
    log = write_log(tmp_path, episode("e", ("early", "tool", by("x"))))
    checkpoint = log.checkpoint()
    write_log(tmp_path, episode("e", ("late", "tool", by("x"))))
    text = "".join(export(log, checkpoint, ExportScope(), "turtle"))
    assert '"early"' in text
    assert '"late"' not in text


def test_a_period_holds_each_episode_with_a_record_in_it(tmp_path):
    events = [{"episode": e, "id": n, "type": "tool", "agent": "x"} for n, e in enumerate("abacad")]
    log = write_log(tmp_path, events)
    assert list(ExportScope(start=3, stop=6).names(log)) == ["a", "c"]
    assert list(ExportScope(stop=3).names(log)) == ["a", "b"]


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_begins_before_the_last_episode_is_read(varied, format, monkeypatch):
    read, get = set(), Episodes.get
    monkeypatch.setattr(Episodes, "get", lambda self, name: read.add(name) or get(self, name))
    pieces = export(varied, varied.checkpoint(), ExportScope(), format)
    assert "staff" in "".join(islice(pieces, 3))
    assert read <= {"staff", "research"}


def test_pictures_dash_inferred_links_and_keep_names_as_text(varied):
    dot, mermaid = (exported(varied, format, "refund") for format in ("dot", "mermaid"))
    assert len(re.findall(r"-> \w+ \[style=dashed\]", dot)) == mermaid.count("-.->") == 1
    assert r"say \"hi\" \\: tool" in exported(varied, "dot", AWKWARD[0])
    for line in exported(varied, "mermaid").splitlines():
        if not line.startswith("%%"):
            assert line.count('"') in (0, 2)
            assert "<" not in line.replace("<br>", "")
