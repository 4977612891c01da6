"""The named queries and lineage. Every answer is worked out from `runs.TEAMS`."""

import pytest

from deedlog.errors import InvalidInput, NotFound
from deedlog_models.rdf.queries import QUERIES
from deedlog_services.graph.lineage import trace
from tests.prov_models.rdf.runs import (
    AWKWARD,
    ODD,
    TEAMS,
    by,
    episode,
    exported,
    lineage_of,
    rows,
    store_of,
)
from tests.support.logs import write_log

REPORT = ("report", "research", "write", "writer", None, "library")
RECEIPT = ("receipt", "refund", "pay", "biller", "executor", "billing")
ANSWERS = [
    (
        "responsible",
        {"artifact": "report"},
        [(*REPORT, who, basis, "8") for who, basis in [("ann", "inferred"), ("lead", "inferred")]]
        + [(*REPORT, "scout", "recorded", "8")],
    ),
    ("responsible", {"artifact": "receipt"}, [(*RECEIPT, "lead", "inferred", "18")]),
    (
        "role-activity",
        {"role": "reader"},
        [
            ("reader", "research", "find", "dl:Retrieval", None, "scout", "ok", "recorded", "6"),
            ("reader", "research", "pass", "dl:Handoff", None, "scout", "ok", "recorded", "7"),
        ],
    ),
    (
        "team-handoffs",
        {},
        [
            ("research", "give", "lead", "desk", "scout", "library", "recorded", "5"),
            ("research", "ask", "lead", "desk", "biller", "billing", "recorded", "10"),
        ],
    ),
    ("tool-failures", {}, [("pay", "billing", "1", "2", "0")]),
    ("policy-blocks", {}, [("refund", "limit", "cap", "guard", None, "allow", "recorded", "15")]),
    (
        "unreviewed-decisions",
        {},
        [("refund", "close", "biller", "billing", "0.5", "recorded", "19")],
    ),
    (
        "shared-memory",
        {},
        [("memo", "writer", "research", "note", "biller", "refund", "recall", "recorded", "13")],
    ),
    ("unretrieved-citations", {}, [("research", "write", "writer", "rumour", "recorded", "8")]),
    ("findings", {}, []),
    ("steps-by-agent", {"agent": "biller"}, [("biller", "5", "1", "0")]),
]


@pytest.mark.parametrize(("name", "values", "answer"), ANSWERS)
def test_a_named_query_gives_its_answer(teams, name, values, answer):
    assert rows(teams, QUERIES[name].bind(values)) == answer


def test_every_named_query_has_an_answer_and_every_parameter_narrows(teams):
    assert {name for name, _, _ in ANSWERS} == set(QUERIES)
    for query in QUERIES.values():
        for parameter in query.parameters:
            assert rows(teams, query.bind({parameter: "nothing"})) == []


def test_what_a_publisher_guessed_is_not_given_as_recorded(tmp_path):
    events = episode(
        "e",
        ("give", "delegation", by("a", team="S", to=["b"], inferred=["type", "to"])),
        ("make", "tool", by("b", "give", team="T", generated=["f"])),
        ("for", "tool", by("c", generated=["g"], on_behalf_of="d", inferred=["on_behalf_of"])),
        ("who", "tool", by("c", generated=["h"], inferred=["agent"])),
        ("sure", "tool", by("c", name="t", status="error", generated=["i"])),
        ("fail", "tool", by("c", name="t", status="error", inferred=["status"])),
    )
    log = write_log(tmp_path, events)
    store = store_of(log)

    def answer(name, **values):
        return rows(store, QUERIES[name].bind(values))

    assert [(row[0], *row[-3:-1]) for row in answer("responsible")] == [
        ("f", "a", "inferred"),
        ("g", "d", "inferred"),
        ("h", None, "inferred"),
        ("i", None, "recorded"),
    ]
    assert answer("team-handoffs") == [("e", "give", "a", "S", "b", "T", "inferred", "1")]
    assert answer("tool-failures") == [("t", None, "2", "2", "1")]
    assert answer("steps-by-agent", agent="c") == [("c", "4", "1", "1")]
    found = trace(lineage_of(log, tmp_path), "f")
    assert [each["inferred"] for each in found["events"]] == [["to", "type"], []]
    assert r"error\ninferred: status" in exported(log, "dot")


def test_findings_are_listed(tmp_path):
    found = rows(store_of(write_log(tmp_path, ODD)), QUERIES["findings"].bind({"kind": "cycle"}))
    assert found == [("odd", "cycle", "a", "b", "1")]


def test_a_parameter_is_only_ever_a_value(varied):
    store, query = store_of(varied), QUERIES["steps-by-agent"]
    for name in AWKWARD:
        assert rows(store, query.bind({"agent": name})) == [(name, "3", "1", "0")]
    for text in ('x" "biller', 'x\\u0022 "biller', '" UNDEF "'):
        assert rows(store, query.bind({"agent": text})) == []
    with pytest.raises(InvalidInput, match="has no parameter 'role'; it has agent"):
        query.bind({"role": "x"})


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lineage")
    return lineage_of(write_log(folder, TEAMS), folder)


def ids(found):
    return [each["event"] for each in found["events"]]


def test_lineage_back_to_the_sources(index):
    found = trace(index, "receipt")
    assert ids(found) == [
        *("plan", "give", "find", "pass", "write"),
        *("decide", "limit", "allow", "try", "pay"),
    ]
    assert found["artifacts"] == ["report", "rumour", "terms"]
    assert found["agents"] == ["ann", "biller", "guard", "lead", "scout", "writer"]
    assert found["teams"] == ["billing", "desk", "library"]
    nodes = {each["iri"] for each in found["events"] + found["versions"]}
    assert {link[end] for link in found["links"] for end in ("from", "to")} == nodes


def test_lineage_forward_finds_the_decisions_and_says_which_are_inferred(index):
    found = trace(index, "terms", forward=True)
    decisions = {e["event"]: e["basis"] for e in found["events"] if e["type"] == "decision"}
    assert decisions == {"decide": "recorded", "close": "inferred"}
    assert found["artifacts"] == ["memo", "receipt", "report"]
    assert not {"plan", "think"} & set(ids(found))
    assert ids(trace(index, "rumour", forward=True))[0] == "write"


def test_lineage_says_when_it_stops_short(index):
    assert not trace(index, "receipt")["truncated"]
    near, few = trace(index, "receipt", depth=2), trace(index, "receipt", limit=2)
    assert (ids(near), near["truncated"]) == (["try", "pay"], True)
    assert (ids(few), few["truncated"]) == (["pay"], True)
    with pytest.raises(NotFound, match="'absent'"):
        trace(index, "absent")


def test_lineage_shows_a_gap_and_follows_a_long_chain(tmp_path):
    chain = [(n, "tool", by("x", n - 1, generated=[f"f{n}"])) for n in range(1, 1201)]
    found = trace(lineage_of(write_log(tmp_path, episode("long", *chain)), tmp_path), "f1200")
    assert len(found["events"]) == 1200
    assert [(gap["episode"], gap["event"]) for gap in found["gaps"]] == [("long", "0")]
