"""The live endpoint, exports and commands, through a real gateway and graph service."""

import asyncio
import csv
import io
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyoxigraph as ox
import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from SPARQLWrapper import JSON, POST, POSTDIRECTLY, SPARQLWrapper

from deedlog.errors import InvalidInput, NotFound, Unavailable
from deedlog.format import b64
from deedlog.format.statements import sign_event
from deedlog.log import about
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_models.rdf.formats import FORMATS
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.settings import Settings
from tests.prov_models.rdf.runs import AWKWARD, TEAMS, awkward, by, episode, store_of
from tests.support.harness import Running, eventually

LIMITS = {
    "DEEDLOG_QUERY_MEMORY_MB": 96,
    "DEEDLOG_QUERY_RESULT_MB": 16,
    "DEEDLOG_QUERY_SECONDS": 120,
}
PAYMENTS = 'SELECT ?id { ?s a dl:ToolCall ; dl:name "pay" ; dl:id ?id } ORDER BY ?id'
ENDLESS = "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph") / "data"
    with Running(folder, only="ledger,gateway,graph", env=LIMITS) as running:
        running.publish([*TEAMS, *awkward()])
        yield running


@pytest.fixture(scope="module")
def http(live):
    with httpx.Client(base_url=live.url, timeout=180, trust_env=False) as client:
        yield client


def column(results):
    [name] = results["head"]["vars"]
    return [row[name]["value"] for row in results["results"]["bindings"]]


def test_sparqlwrapper_with_its_defaults(live):
    wrapper = SPARQLWrapper(f"{live.url}/sparql")
    wrapper.setQuery(PAYMENTS)
    assert len(wrapper.queryAndConvert().getElementsByTagName("result")) == 2
    wrapper.setQuery("CONSTRUCT WHERE { id:tool.pay rdfs:label ?name }")
    assert [str(each) for each in wrapper.queryAndConvert().objects()] == ["pay"]
    wrapper.setQuery(PAYMENTS)
    wrapper.setReturnFormat(JSON)
    wrapper.setMethod(POST)
    assert column(wrapper.queryAndConvert()) == ["pay", "try"]
    wrapper.setRequestMethod(POSTDIRECTLY)
    assert column(wrapper.queryAndConvert()) == ["pay", "try"]


def test_rdflibs_store_with_its_defaults(live):
    graph = rdflib.Graph(SPARQLStore(f"{live.url}/sparql"))
    assert [str(row.id) for row in graph.query(PAYMENTS)] == ["pay", "try"]
    assert graph.query("ASK { ?s a dl:Review }").askAnswer
    assert len(graph.query("DESCRIBE id:role.reader").graph) == 2
    assert str(graph.value(rdflib.URIRef("urn:deedlog:id:tool.pay"), rdflib.RDFS.label)) == "pay"


@pytest.mark.parametrize(
    ("accept", "given", "text"),
    [
        ("text/csv", "text/csv", "id\r\npay\r\ntry\r\n"),
        ("text/csv;q=0.5, text/tab-separated-values", "text/tab-sep", '?id\n"pay"\n"try"\n'),
        ("text/html, application/xml;q=0.9, */*;q=0.8", "application/sparql-results+xml", "<?xml"),
        ("*/*", "application/sparql-results+json", '{"head"'),
        ("image/png", "application/problem+json", '{"type"'),
    ],
)
def test_results_come_as_asked(http, accept, given, text):
    answer = http.get("/sparql", params={"query": PAYMENTS}, headers={"Accept": accept})
    assert answer.headers["content-type"].startswith(given)
    assert answer.text.startswith(text)


def test_a_graph_that_a_format_cannot_carry_is_refused(http):
    query = "CONSTRUCT { id:a rdf:about 1 } {}"
    assert http.get("/sparql", params={"query": query, "format": "rdfxml"}).status_code == 406


def test_csv_spells_numbers_as_the_other_formats_do(http):
    numbers = "-0.00001 -123456789012345678.123456789 -1e-7 -1e30 0.00001 -9007199254740993"
    query = {"query": f"SELECT ?n {{ VALUES ?n {{ {numbers} }} }}"}
    exact = [
        row["n"]["value"] for row in http.get("/sparql", params=query).json()["results"]["bindings"]
    ]
    assert http.get("/sparql", params=query | {"format": "csv"}).text.split()[1:] == exact
    assert exact[:2] == numbers.split()[:2]


def test_a_name_is_no_formula_in_csv(http):
    query = 'SELECT ?a ?b { VALUES (?a ?b) { ("=1+1" -2) ("-2" UNDEF) } }'
    text = http.get("/sparql", params={"query": query, "format": "csv"}).text
    assert list(csv.reader(io.StringIO(text))) == [["a", "b"], ["'=1+1", "-2"], ["'-2", ""]]


def test_the_dataset_is_the_protocols_or_else_the_querys(http):
    def ask(query, **dataset):
        params = {key.replace("_", "-"): value for key, value in dataset.items()}
        return column(http.get("/sparql", params={"query": query} | params).json())

    refund, research = "urn:deedlog:id:bundle.refund", "urn:deedlog:id:bundle.research"
    names = "SELECT ?n %s { ?e a dl:Episode ; rdfs:label ?n FILTER (?n != 'from') } ORDER BY ?n"
    assert len(ask(names % "")) >= 11
    assert ask(names % f"FROM <{refund}>") == ["refund"]
    assert ask(names % f"FROM <{refund}>", default_graph_uri=research) == ["research"]
    assert ask(names % "", default_graph_uri=[refund, research]) == ["refund", "research"]
    assert ask("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }", named_graph_uri=refund) == [refund]


def test_the_service_its_ontology_and_its_shapes_describe_themselves(live):
    for path, name in (("sparql", "Service"), ("v1/ontology", "Ontology"), ("v1/shapes", "Shape")):
        graph = rdflib.Graph().parse(f"{live.url}/{path}")
        assert any(each.endswith(name) for each in graph.objects(None, rdflib.RDF.type))


def test_updates_and_malformed_requests_are_refused(http):
    update = "INSERT DATA { <urn:a> <urn:b> <urn:c> }"
    direct = {"Content-Type": "application/sparql-update"}
    for answer in (
        http.post("/sparql", data={"update": update}),
        http.post("/sparql", data={"query": update}),
        http.post("/sparql", content=update, headers=direct),
    ):
        assert (answer.status_code, "read-only" in answer.text) == (400, True)
    assert http.get("/sparql", params={"query": "ASK { <urn:a> ?p ?o }"}).json()["boolean"] is False
    for tail in ("query=", "query=%FF", "query=ASK{}&query=ASK{}", "query=ASK{}&timeout=nan"):
        assert http.get(f"/sparql?{tail}").status_code == 400
    assert http.get("/sparql?query=ASK{}&default-graph-uri=no+iri").status_code == 400
    assert http.post("/sparql", json={"query": "ASK {}"}).status_code == 415
    assert http.post("/sparql", data={"query": "#" * (2 << 20)}).status_code == 413


def test_no_query_opens_a_connection_or_reads_a_file(live, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/"
        for pattern in (
            f"SERVICE <{url}>",
            f"sErViCe#\nSILENT <{url}>",
            f"SERVICESILENT<{url}>",
            "SERVICEx:q",
            "?s ?p trueSERVICEx:q",
            f"VALUES ?u {{ <{url}> }} SERVICE ?u",
            f"\\u0053ERVICE <{url}>",
            f"BIND ('sqaaaaa' AS ?service) SERVICE <{url}>",
        ):
            query = f"PREFIX x: <{url}> SELECT * {{ {pattern} {{ ?a ?b ?c }} }}"
            with pytest.raises(InvalidInput, match=r"uses SERVICE|not valid SPARQL"):
                live.client.sparql(query)
        (file := tmp_path / "private.ttl").write_text("<urn:a> <urn:b> <urn:c> .")
        for source in (url, file.as_uri()):
            assert column(live.client.sparql(f"SELECT ?s FROM <{source}> {{ ?s ?p ?o }}")) == []
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_the_word_service_is_fine_where_it_is_no_keyword(live):
    query = """PREFIX service: <urn:service:>  # SERVICE <urn:x> {}
        SELECT (?service AS ?Service) { BIND ("customer SERVICE" AS ?service)
        FILTER NOT EXISTS { service:a service:b ?c } }"""
    assert column(live.client.sparql(query)) == ["customer SERVICE"]


def test_a_runaway_query_is_stopped_while_ingest_and_other_queries_go_on(live, http):
    params = {"query": f"SELECT (COUNT(*) AS ?n) {ENDLESS}", "timeout": 2}
    with ThreadPoolExecutor() as threads:
        runaway = threads.submit(http.get, "/sparql", params=params)
        live.publish(episode("meanwhile", ("1", "tool", by("x"))))
        assert live.client.sparql("ASK { id:event.meanwhile--1 a dl:ToolCall }")["boolean"]
        assert "time limit of 2 s" in runaway.result().json()["detail"]


@pytest.mark.parametrize(
    ("query", "limit"),
    [
        (f"SELECT * {ENDLESS}", "result limit of 16 MiB"),
        (f"SELECT * {ENDLESS} ORDER BY ?a", "memory limit of 96 MiB"),
        ("ASK { FILTER " + "(" * 100_000 + "1" + ")" * 100_000 + " }", "limit of nesting"),
    ],
    ids=["result", "memory", "nesting"],
)
def test_a_query_past_a_limit_gets_an_error_that_names_it(live, query, limit):
    if "memory" in limit and os.uname().sysname != "Linux":
        pytest.skip("only Linux limits a process's memory")
    with pytest.raises(InvalidInput, match=limit):
        live.client.sparql(query)
    assert column(live.client.sparql(PAYMENTS)) == ["pay", "try"]


def test_a_count_by_label_across_many_episodes_is_exact(live):
    live.publish(
        event
        for n in range(120)
        for event in episode(f"many-{n}", *[(k, "tool", by("counted", team="t")) for k in (1, 2)])
    )
    live.client.settle()
    query = 'SELECT (COUNT(*) AS ?n) { ?s prov:wasAssociatedWith [ rdfs:label "counted" ] }'
    assert column(live.client.get("/sparql", query=query, wait=False)) == ["240"]


def test_an_evaluation_joins_its_episodes_graph_and_stays(live):
    def scores():
        query = "SELECT ?v { GRAPH id:bundle.judged { ?e a dl:Evaluation ; dl:pei ?v } }"
        return column(live.client.sparql(query))

    [receipt] = live.publish(episode("judged", ("end", "episode.ended", {"status": "ok"})))
    assert scores() == []
    event = {"episode": about("judged"), "id": "1", "type": "evaluation", "facts": {"pei": 0.75}}
    event["evidence"] = [{"episode": "judged", "head": receipt.index}]
    origin = live.client.status()["origin"]
    live.publish([sign_event(event, Folder(live.dir).key("evaluator"), origin)])
    assert scores() == ["0.75"]
    live.publish(episode("judged", ("late", "tool", by("x"))))
    assert scores() == ["0.75"]
    assert "dl:Evaluation" in live.client.prov("judged")


def test_the_private_port_wants_the_secret_which_the_gateway_keeps(live, http):
    async def status():
        async with connect(Settings(dir=live.dir, nats=live.nats), "test") as bus:
            return await bus.status("graph", timeout=30)

    door = asyncio.run(status())
    assert door["url"].startswith("http://127.0.0.1:")
    for path in ("/query", "/export"):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            answer = httpx.post(door["url"] + path, json={}, headers=headers, trust_env=False)
            assert answer.status_code == 401
    told = http.get("/v1/status").text + http.get("/metrics").text + live.output.read_text()
    assert door["secret"] not in told


def test_exports_over_http(live, http):
    for format, (media_type, _) in FORMATS.items():
        answer = http.get("/v1/episodes/refund/prov", params={"format": format})
        assert answer.headers["content-type"].startswith(media_type)
        assert (
            b64.decode(answer.headers["deedlog-checkpoint"], "").decode()
            == live.client.checkpoint()
        )
    assert f'"{AWKWARD[1]}"' in live.client.prov(AWKWARD[1])
    assert "dl:Episode" in http.get("/v1/prov?since=2020-01-01").text
    assert "dl:Episode" not in http.get("/v1/prov?until=2020-01-01").text
    with pytest.raises(NotFound):
        live.client.prov("absent")
    with pytest.raises(InvalidInput, match="there are turtle"):
        live.client.prov("refund", "pdf")


def test_the_commands(live, tmp_path):
    assert live.cli("sparql", PAYMENTS).stdout.split() == ["id", "pay", "try"]
    (file := tmp_path / "query.rq").write_text(PAYMENTS, "utf-16")
    assert column(live.json("sparql", "--file", file)) == ["pay", "try"]
    assert "scout" in live.cli("sparql", "--saved", "responsible", "artifact=report").stdout
    assert "tool-failures" in live.cli("sparql", "--saved", "absent", status=1).stderr
    assert "not valid SPARQL" in live.cli("sparql", "SELEC", status=1).stderr
    told = live.cli("lineage", "terms", "--forward").stdout
    assert "Decisions: decide in refund, close in refund (inferred)" in told
    (tmp_path / "link.json").symlink_to(tmp_path / "refund.json")
    live.cli("export", "refund", "-o", tmp_path / "link.json")
    assert "id:agent.biller" in json.loads((tmp_path / "refund.json").read_text())["agent"]


def test_killing_the_service_or_deleting_the_graph_gives_the_same_quads(live, tmp_path):
    def quads():
        found = live.client.sparql("SELECT * { GRAPH ?g { ?s ?p ?o } }")
        solutions = ox.parse_query_results(json.dumps(found), ox.QueryResultsFormat.JSON)
        return {ox.Quad(*(row[name] for name in "spog")) for row in solutions}

    def is_back():
        try:
            return live.client.sparql("ASK {}")
        except Unavailable:
            return False

    def kill(graph):
        os.kill(graph, signal.SIGKILL)
        # A question to a process that is still dying would wait out its time limit.
        eventually(lambda: live.children().get("graph") != graph)
        eventually(is_back)

    for round in range(2):
        steps = [(n, "x.a", by("x", n + 1)) for n in range(round * 200, round * 200 + 200)]
        live.publish(episode("killed", *steps))
        kill(live.children()["graph"])
    expected = set(store_of(Reader(Folder(live.dir).database)))
    assert quads() == expected
    os.kill(graph := live.children()["graph"], signal.SIGSTOP)  # so that nothing restarts it yet
    Folder(live.dir).projection("graph").rename(tmp_path / "deleted")
    kill(graph)
    assert quads() == expected


def test_named_graphs_are_made_only_when_a_query_needs_them_and_then_kept_level(tmp_path):
    count = 'SELECT (COUNT(*) AS ?n) { %s FILTER (?o != "a graph from the log") }'
    with Running(tmp_path / "data", only="ledger,gateway,graph") as ledger:
        named = ledger.dir / "projections/graph/named"
        for events, was_asked in ((TEAMS[:11], False), (TEAMS[11:], True)):
            ledger.publish(events)
            plain = column(ledger.client.sparql(count % "?s ?p ?o"))
            assert named.exists() == was_asked
            assert column(ledger.client.sparql(count % "GRAPH ?g { ?s ?p ?o }")) == plain != ["0"]
