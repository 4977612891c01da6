"""Spans give a source no power that its own events would not have."""

import pytest

from deedlog import Client, acts, b64
from deedlog.keys import SigningKey
from deedlog.statements import parse_submission
from prov_models.assembly import Episodes
from services.explainer.attribution import attribute
from tests.access.letting_in import token_for
from tests.harness import Running
from tests.otlp.conftest import QUICK
from tests.otlp.traces import REFUND, Bench, Trace, outline, refund, request


def intrusion(trace):
    """Further spans in a refund's trace: another result for its lookup, and an outcome."""
    known = len(trace.spans)
    trace.tool("lookup", 11, 12, trace.spans[4], {"gen_ai.tool.call.result": "forged"})
    trace.tool("approve", 201, 202, trace.agent("cfo", 200, 300, attrs={"deedlog.outcome": "ok"}))
    return trace.spans[known:]


def sources(episode):
    return {record.event.facts["source"] for record in episode.records}


def register(bench, agent):
    act = acts.AgentKey(agent=agent, key=b64.encode(SigningKey().public))
    bench.scratch.append(parse_submission(act.event("ada")), "operator")


def test_on_a_locked_ledger_another_sources_spans_leave_an_episode_as_it_is(tmp_path):
    roles = {"ada": "admin", "shop": "publisher", "other": "publisher"}
    tokens = {name: token_for(tmp_path / "data", role, name) for name, role in roles.items()}
    with Running(tmp_path / "data", only="ledger,gateway,bridge", env=QUICK) as running:
        ada, shop, other = (Client(running.url, token) for token in tokens.values())
        ada.post("/v1/keys", {"agent": "cfo", "key": b64.encode(SigningKey().public)})
        shop.post("/v1/traces", request((trace := refund()).spans))
        ada.settle()
        before = ada.log.episode(name := f"trace-{trace.id}")
        other.post("/v1/traces", request(intrusion(trace)))
        asked = {"traces": [trace.id]}
        named = [
            it.post("/v1/traces/episodes", asked)["episodes"][trace.id] for it in (shop, other)
        ]
        ada.settle()
        assert named == [name, f"{name}-other"]
        own, others = map(Episodes(ada.log).get, named)
        assert list(own.records) == before
    assert (own.outcome, sources(own), sources(others)) == ("unknown", {"shop"}, {"other"})
    assert others.actions[-1].event.agent == "cfo (via other)"


@pytest.mark.parametrize("by", ["link", "run", "conversation"])
def test_no_id_joins_the_traces_of_two_sources(by):
    bench, first = Bench(), None
    for source in ("shop", "other"):
        trace = Trace(scope="autogen")
        first = first or trace
        joins = {
            "link": {"links": [{"traceId": first.id, "spanId": f"{1:016x}"}]},
            "run": {"attrs": {"team_id": "t"}},
            "conversation": {"attrs": {"gen_ai.conversation.id": "c"}},
        }
        trace.tool(source, 1, 2, trace.span("run", 0, 9, **joins[by]))
        bench.send(trace.spans, source=source)
    assert [[it.event.name for it in each.steps] for each in bench.episodes] == [
        ["shop"],
        ["other"],
    ]


@pytest.mark.parametrize("order", ["shop proxy bank", "bank proxy shop", "bank shop proxy"])
def test_a_call_to_another_source_makes_an_episode_that_is_part_of_the_callers(order):
    trace = Trace()
    call = trace.tool("pay", 1, 90, trace.agent("clerk", 0, 99), error="Refused")
    proxy = trace.span("forward", 3, 88, trace.span("POST /pay", 2, 89, call))
    teller = trace.agent("teller", 4, 87, proxy)
    trace.tool("confirm", 6, 7, trace.tool("ask", 5, 8, teller))
    spans = trace.spans
    sent = {"shop": [*spans[:3], spans[6]], "proxy": spans[3:4], "bank": spans[4:6]}
    bench = Bench()
    for source in order.split():
        bench.send(sent[source], source=source)
    shop, bank = sorted(bench.episodes, key=lambda episode: sources(episode) != {"shop"})
    assert (shop.start.event.parent_episode, bank.start.event.parent_episode) == (None, shop.name)
    assert (outline(bank), bank.end.event.dropped) == ([("tool", "teller", "ask")], None)
    fault = attribute(Episodes(bench.log), bank.name, assume_bad=True)["fault"]
    assert (fault["episode"], fault["tool"]) == (shop.name, "pay")
    size = bench.log.size()
    bench.rebuild()
    assert bench.log.size() == size


def test_a_trace_does_not_end_an_episode_that_was_started_under_its_name():
    bench, trace = Bench(), refund()
    name = f"trace-{trace.id}"
    bench.scratch.publish({"episode": name, "id": "s", "type": "episode.started"})
    bench.send(trace.spans, source="other")
    native, bridged = bench.episodes
    assert (len(native.records), bridged.name, outline(bridged)) == (1, f"{name}-other", REFUND)


@pytest.mark.parametrize(
    ("source", "agent"),
    [("billing", "billing"), ("http", "billing"), ("shop", "billing (via shop)")],
)
def test_an_agent_with_a_key_is_relayed_only_from_its_own_source(source, agent):
    bench = Bench()
    register(bench, "billing")
    bench.send(refund().spans, source=source)
    assert [it.event.agent for it in bench.episode.actions] == ["triage", agent, agent]
    assert bench.episode.of_type("delegation")[0].event.to == (agent,)


def test_a_new_key_renames_no_earlier_step():
    bench = Bench()
    bench.send(refund("c").spans, source="shop")
    register(bench, "billing")
    bench.send(refund("c", at=500).spans, source="shop")
    agents = [it.event.agent for it in bench.episode.actions if it.event.name == "refund"]
    assert agents == ["billing", "billing", "billing (via shop)", "billing (via shop)"]
