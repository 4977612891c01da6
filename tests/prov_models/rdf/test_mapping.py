import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog_models.rdf.terms import iri
from tests.prov_models.rdf.runs import ODD, TEAMS, at, by, episode, exported, rows, store_of
from tests.support.logs import write_log


def values(store, subject, path):
    return {value for (value,) in rows(store, f"SELECT ?v {{ {subject} {path} ?v }}")}


@pytest.fixture
def graph_of(tmp_path):
    return lambda events: store_of(write_log(tmp_path, events))


def test_a_tool_call_names_its_agent_role_team_and_record(teams):
    pay = "id:event.refund--pay"
    assert values(teams, pay, "a") == {"dl:ToolCall", "dl:Step", "prov:Activity"}
    assert values(teams, pay, "dl:index") == {"18"}
    assert values(teams, pay, "prov:wasInformedBy/dl:id") == {"try"}
    assert values(teams, pay, "prov:wasAssociatedWith") == {"id:agent.biller", "id:tool.pay"}
    assert values(teams, pay, "prov:qualifiedAssociation/prov:hadRole/rdfs:label") == {"executor"}
    assert values(teams, pay, "^prov:hadActivity/^prov:qualifiedDelegation") == {"id:tool.pay"}
    assert values(teams, pay, "^dl:recoveredBy/dl:errorType") == {"timeout"}
    assert values(teams, "id:tool.pay", "prov:actedOnBehalfOf") == {"id:agent.biller"}


def test_delegations_are_qualified_by_the_handoff_or_the_episode(teams):
    found = rows(
        teams,
        "SELECT ?for ?in { id:agent.scout prov:qualifiedDelegation"
        " [ prov:agent ?for ; prov:hadActivity ?in ] }",
    )
    assert set(found) == {
        ("id:agent.lead", "id:event.research--give"),
        ("id:team.library", "id:episode.research"),
    }
    assert "prov:Organization" in values(teams, "id:team.library", "a")


def test_a_plan_is_recorded_for_its_child_and_inferred_further_down(teams):
    plan = {"id:output.research--plan"}
    for step, inferred in (("give", set()), ("write", plan)):
        association = f"id:association.research--{step}"
        assert values(teams, association, "prov:hadPlan") == plan
        assert values(teams, association, "dl:inferredPlan") == inferred


def test_a_version_is_used_across_episodes_and_teams(teams):
    version = "id:version.research--write--report"
    assert values(teams, version, "^prov:used/dl:team/rdfs:label") == {"billing"}
    assert values(teams, version, "prov:specializationOf") == {"id:artifact.report"}
    assert values(teams, version, "prov:wasAttributedTo") == {"id:agent.writer"}
    sources = values(teams, "id:version.refund--pay--receipt", "prov:wasDerivedFrom+")
    assert {version, "id:external.terms"} <= sources


def test_only_inferred_links_are_marked(teams):
    marked = rows(teams, "SELECT ?a ?b { ?x dl:inferredInformant ?y . ?x dl:id ?a . ?y dl:id ?b }")
    assert set(marked) == {("close", "pay"), ("end", "ask")}


def test_people_are_not_software(graph_of):
    store = graph_of(
        episode(
            "e",
            ("1", "message", by("later")),
            ("2", "message", by("user", kind="person", on_behalf_of="named")),
            ("3", "message", by("bot")),
            ("4", "agent.declared", {"agent": "later", "kind": "person"}),
            ("5", "agent.declared", {"agent": "later", "team": "t"}),
        )
    )
    assert values(store, "prov:Person", "^a/rdfs:label") == {"later", "user"}
    assert values(store, "prov:SoftwareAgent", "^a/rdfs:label") == {"bot"}


def test_odd_reports_become_findings_and_gaps(graph_of):
    store = graph_of(ODD)
    found = rows(
        store,
        "SELECT ?kind ?id ?other { id:episode.odd dl:finding [ dl:kind ?kind ;"
        " dl:about/dl:id ?id ; dl:other/(dl:id|dl:missingId) ?other ] }",
    )
    assert set(found) == {
        ("cycle", "a", "b"),
        ("missing parent", "a", "lost"),
        ("backward clock", "b", "a"),
    }
    assert "dl:Gap" in values(store, "id:event.odd--a", "prov:wasInformedBy/a")
    assert values(store, "dl:ToolCall", "^a/dl:id") == {"a", "b", "right"}
    assert values(store, "id:event.odd--wrong", "dl:supersededBy/dl:id") == {"right"}


def test_a_cycle_through_two_episodes_is_cut_and_reported(graph_of):
    store = graph_of(
        episode("p", ("1", "tool", by("x", at("q", "1"))))
        + episode("q", ("1", "tool", by("x", at("p", "1"))))
    )
    assert values(store, "id:episode.p", "dl:finding/dl:kind") == {"cycle"}
    derived = rows(store, "SELECT ?a ?b { ?a prov:wasDerivedFrom ?b }")
    assert derived == [("id:output.q--1", "id:output.p--1")]


def test_a_wide_event_gives_triples_in_proportion_to_its_size(graph_of):
    many = {"used": [f"u{n}" for n in range(200)], "generated": [f"g{n}" for n in range(200)]}
    store = graph_of(episode("w", ("1", "tool", by("x", **many))))
    assert len(store) < 20 * 400
    assert len(values(store, "id:version.w--1--g7", "prov:wasDerivedFrom+")) == 201


def test_events_out_of_order_give_the_same_graph(tmp_path):
    def graph(name, events):
        lines = exported(write_log(tmp_path / name, events), "nquads").splitlines()
        return {line for line in lines if not re.search(r"^#|vocab:(index|recordedAt)>", line)}

    # Log order decides what is declared, a missing `parents`, and a use without a digest.
    decided = {"d1", "d2", "close", "lint", "recall"}
    events = [event for event in TEAMS if event["id"] not in decided]
    events = [event | {"team": "t", "role": "r"} if "agent" in event else event for event in events]
    expected = graph("ordered", events)
    for seed in range(3):
        assert graph(str(seed), random.Random(seed).sample(events, len(events))) == expected


def test_the_graph_holds_no_content(varied):
    assert "SECRET" not in exported(varied, "nquads")


NAMES = st.lists(st.text("-_x.2E0é ", min_size=1, max_size=4), min_size=1, max_size=3)


@given(NAMES)
def test_an_iri_can_be_read_back_by_the_documented_grammar(names):
    local = iri("event", *names).removeprefix("id:event.")
    assert re.fullmatch(r"[\w-]+", local, re.ASCII)
    parts = local.split("--")
    assert [re.sub("_x([0-9A-F]+)_", lambda m: chr(int(m[1], 16)), p) for p in parts] == names
