"""Spans give a source no power that its own events would not have."""

from itertools import permutations

import pytest

from deedlog import Client
from deedlog.errors import Refused
from deedlog.format import acts, b64
from deedlog.format.statements import parse_submission
from deedlog.keys import SigningKey
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.formats.spans import otlp
from tests.services.bridge.conftest import QUICK
from tests.support.harness import Running
from tests.support.tokens import token_for
from tests.support.traces import REFUND, Bench, Trace, outline, refund, request

CONVERSATION = "gen_ai.conversation.id"


def intrusion(trace):
    """Further spans in a refund's trace, which would change its steps, its task and its outcome."""
    known = len(trace.spans)
    lookup, failed = trace.spans[4], trace.spans[7]
    trace.tool("lookup", 11, 12, lookup, {"gen_ai.tool.call.result": "forged"}, scope="second")
    trace.span("io", 13, 14, lookup, {"deedlog.generated": "forged"})
    trace.tool("fine", 57, 58, trace.agent("helper", 56, 59, failed))
    said = {"deedlog.outcome": "ok", "deedlog.task": "forged", "deedlog.goal": "forged"}
    said |= {"deedlog.roster": {"billing": {"role": "forged"}}, "deedlog.episode": "forged"}
    trace.tool("approve", 201, 202, trace.agent("cfo", -5, 300, attrs=said, error="forged"))
    return trace.spans[known:]


def sources(episode):
    return {record.event.facts["source"] for record in episode.records}


def said_by(episode, source):
    """What a source's events say, without their place among the others."""
    left_out = ("id", "supersedes", "parents", "inferred", "facts", "evidence")
    return [
        ({key: it for key, it in node.event.fields().items() if key not in left_out}, node.data)
        for node in (episode.start, *episode.steps)
        if node.event.facts["source"] == source and "type" not in node.event.inferred
    ]


def call_to_billing():
    """Lead asks billing through a proxy, and billing's database fails. By who sends them."""
    trace, failed = Trace(), {"error": "E: db down"}
    lead = trace.agent("lead", 0, 100, attrs={"deedlog.task": "bill"}, **failed)
    trace.model(1, 5, lead)
    proxy = trace.span("forward", 11, 49, trace.tool("ask_billing", 10, 50, lead, **failed))
    billing = trace.agent("billing", 12, 48, proxy, {"deedlog.task": "query"}, flags=768, **failed)
    trace.tool("db", 13, 47, billing, **failed)
    return trace, {"lead": trace.spans[:3], "proxy": trace.spans[3:4], "billing": trace.spans[4:]}


def register(bench, agent):
    act = acts.AgentKey(agent=agent, key=b64.encode(SigningKey().public))
    bench.scratch.append(parse_submission(act.event("ada")), "operator")


def test_on_a_locked_ledger_a_call_is_one_episode_that_only_its_starter_may_ask_about(tmp_path):
    roles = {"ada": "admin"} | dict.fromkeys(("lead", "proxy", "billing"), "publisher")
    tokens = {name: token_for(tmp_path / "data", role, name) for name, role in roles.items()}
    with Running(tmp_path / "data", only="ledger,gateway,bridge,explainer", env=QUICK) as running:
        clients = {name: Client(running.url, token) for name, token in tokens.items()}
        trace, sent = call_to_billing()
        name = f"trace-{trace.id}"
        for source in reversed(sent):
            clients[source].post("/v1/traces", request(sent[source]))
            asked = clients[source].post("/v1/traces/episodes", {"traces": [trace.id]})
            assert asked["episodes"] == {trace.id: name}
        clients["ada"].settle()
        assert clients["ada"].attribution(name)["fault"]["tool"] == "db"
        assert clients["lead"].get(f"/v1/episodes/{name}/advice")["episode"] == name
        clients["lead"].post(f"/v1/episodes/{name}/gate", {})
        start = {"episode": name, "id": "mine", "type": "episode.started"}
        clients["billing"].post("/v1/events", [start])
        with pytest.raises(Refused):
            clients["billing"].post(f"/v1/episodes/{name}/gate", {})


@pytest.mark.parametrize("order", list(permutations(("lead", "proxy", "billing"))), ids=" ".join)
def test_a_call_to_another_source_has_its_fault_handoff_and_outcome_in_any_order(order):
    bench, (_, sent) = Bench(), call_to_billing()
    register(bench, "lead")
    register(bench, "billing")
    for source in order:
        bench.send(sent[source], source=source)
    episode = bench.episode
    assert outline(episode) == [
        ("model", "lead", "m"),
        ("delegation", "lead", "delegate"),
        ("tool", "billing", "db"),
        ("tool", "lead", "ask_billing"),
    ]
    assert all(step.event.facts["source"] == step.event.agent for step in episode.steps)
    handoff = episode.steps[1].event
    assert (handoff.to, "to" in handoff.inferred) == (("billing",), True)
    assert [step.event.name for step in episode.failures] == ["db"]
    assert episode.steps[-1].failed
    assert (episode.outcome, episode.start.event.task) == ("error", "bill")
    assert (episode.end.event.facts["source"], episode.end.event.dropped) == ("lead", None)
    fault = attribute(Episodes(bench.log), episode.name)["fault"]
    assert (fault["agent"], fault["tool"], fault["basis"]) == ("billing", "db", "recorded")
    size = bench.log.size()
    bench.rebuild()
    assert bench.log.size() == size


@pytest.mark.parametrize("has_calls", [True, False])
def test_an_error_from_a_source_that_is_called_without_a_tool_is_one_failure(has_calls):
    bench, trace = Bench(), Trace()
    lead = trace.agent("lead", 0, 99, error="HTTP 500")
    calls = [trace.model(1, 5, lead)] if has_calls else []
    post = trace.span("POST", 10, 50, lead, error="HTTP 500")
    trace.tool("db", 12, 48, trace.agent("billing", 11, 49, post, error="down"), error="down")
    bench.send(trace.spans[-2:], source="billing")
    bench.send([lead, *calls, post], source="lead")
    assert [step.event.name for step in bench.episode.failures] == ["db"]
    assert attribute(Episodes(bench.log), bench.episode.name)["fault"]["tool"] == "db"


def test_another_sources_spans_add_steps_and_change_nothing_else():
    bench, trace = Bench(), refund()
    register(bench, "cfo")
    bench.send(trace.spans, source="shop")
    before = said_by(bench.episode, "shop")
    bench.send(intrusion(trace), source="other")
    episode = bench.episode
    assert said_by(episode, "shop") == before
    assert (episode.outcome, episode.end.event.facts["source"]) == ("unknown", "shop")
    added = [fields for fields, _ in said_by(episode, "other") if fields["type"] == "tool"]
    assert sorted((it["agent"], it["name"]) for it in added) == [
        ("app", "lookup"),
        ("cfo (via other)", "approve"),
        ("helper", "fine"),
    ]


def test_a_source_that_passes_a_run_on_may_state_its_task():
    bench, trace = Bench(), Trace()
    front = trace.span("POST /", 0, 99, attrs={"deedlog.task": "refund"})
    bench.send([trace.agent("a", 1, 9, front, error="boom")], source="shop")
    bench.send([front], source="front")
    start = bench.episode.start.event
    assert (start.task, start.facts["source"], bench.episode.outcome) == ("refund", "shop", "error")


def test_a_models_proxy_counts_no_tokens_again():
    bench, trace = Bench(), Trace()
    trace.model(2, 7, trace.model(1, 8, trace.agent("a", 0, 9)))
    bench.send(trace.spans[2:], source="proxy")
    bench.send(trace.spans[:2], source="shop")
    assert (outline(bench.episode), bench.episode.usage["input_tokens"]) == (
        [("model", "a", "m")],
        10,
    )


def test_a_source_that_is_called_does_not_join_its_callers_runs():
    bench = Bench()
    for source in ("shop", "desk"):
        trace = Trace()
        call = trace.tool("ask", 1, 8, trace.agent(source, 0, 9))
        trace.agent("billing", 2, 7, call, {CONVERSATION: "1"})
        for span in trace.spans:
            sender = "billing" if span is trace.spans[2] else source
            bench.scratch.append(parse_submission(otlp.span_event(span)), sender)
    bench.send([])
    assert list(map(sources, bench.episodes)) == [{"shop", "billing"}, {"desk", "billing"}]


def test_a_link_to_an_erased_episode_draws_no_trace_into_it():
    bench, old, trace = Bench(), refund(), refund()
    bench.send(old.spans, source="other")
    erasure = acts.Erasure(
        indexes=((1, bench.log.size() - 1),), episodes=(bench.episode.name,), cause="request"
    )
    bench.scratch.append(parse_submission(erasure.event("ada")), "operator")
    link = trace.span("link", 0, 1, links=[{"traceId": old.id, "spanId": f"{1:016x}"}])
    bench.send([link], source="other")
    bench.send(trace.spans[:-1], source="shop")
    assert [it.name for it in bench.episodes] == [f"trace-{old.id}", f"trace-{trace.id}"]


@pytest.mark.parametrize("by", ["link", "run", "conversation"])
def test_no_id_joins_the_traces_of_two_sources(by):
    bench, first = Bench(), None
    for source in ("shop", "other"):
        trace = Trace(scope="autogen")
        first = first or trace
        joins = {
            "link": {"links": [{"traceId": first.id, "spanId": f"{1:016x}"}]},
            "run": {"attrs": {"team_id": "t"}},
            "conversation": {"attrs": {CONVERSATION: "c"}},
        }
        trace.tool(source, 1, 2, trace.span("run", 0, 9, **joins[by]))
        bench.send(trace.spans, source=source)
    assert [[it.event.name for it in each.steps] for each in bench.episodes] == [
        ["shop"],
        ["other"],
    ]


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
