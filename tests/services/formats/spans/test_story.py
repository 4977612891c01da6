"""What the bridge makes of a whole run."""

import pytest

from deedlog.format.acts import Thresholds
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.making import evaluate
from deedlog_models.evaluation.metrics import by_party
from deedlog_services.formats.roster import RosterEntry
from tests.support.traces import REFUND, Bench, Trace, attributes, outline, refund, told

KIND = "openinference.span.kind"
ARGUMENTS = "gen_ai.tool.call.arguments"


def parents(episode, step):
    return [episode.nodes[link.to.id].event.name for link in step.links]


def test_a_run_becomes_its_steps_with_tokens_and_failures_counted_once():
    episode = told(trace := refund())
    assert episode.name == f"trace-{trace.id}"
    assert outline(episode) == REFUND
    assert episode.usage["input_tokens"] == 10
    assert episode.start.data == {"goal": "Refund 17"}
    assert episode.outcome == "unknown"
    [failure] = episode.failures
    assert failure.event.error_type == "TimeoutError"
    assert episode.recoveries[failure.id].how == "retry"
    assert all(it.party.team == "support" and "team" in it.event.inferred for it in episode.steps)


def test_a_trace_with_no_agent_work_makes_no_episode():
    trace = Trace()
    trace.span("SELECT", 1, 2, trace.span("GET /", 0, 9), error="no such table")
    trace.span("create_agent a", 0, 1, attrs={"gen_ai.operation.name": "create_agent"})
    assert Bench(trace.spans).episodes == []


def test_an_error_that_climbs_to_the_root_is_one_failure_and_the_outcome():
    trace = Trace()
    root = trace.workflow("w", 0, 50, error="wrapped: boom")
    boss = trace.agent("boss", 1, 49, root, error="boom")
    worker = trace.agent(
        "worker", 3, 40, trace.tool("ask", 2, 45, boss, error="boom"), error="boom"
    )
    trace.tool("drill", 5, 30, worker, error="boom")
    bench = Bench(trace.spans)
    assert outline(bench.episode) == [
        ("delegation", "boss", "delegate"),
        ("tool", "worker", "drill"),
    ]
    assert [step.event.name for step in bench.episode.failures] == ["drill"]
    fault = attribute(Episodes(bench.log), bench.episode.name)["fault"]
    assert (fault["agent"], fault["tool"], fault["basis"]) == ("worker", "drill", "recorded")


def test_an_agent_that_fails_outside_any_call_gets_a_step_for_it():
    trace = Trace()
    agent = trace.agent("a", 1, 20, trace.workflow("w", 0, 30), error="Max turns exceeded")
    trace.tool("t", 2, 3, agent, error="busy")
    trace.tool("t", 4, 5, agent)
    episode = told(trace)
    assert [step.event.type for step in episode.failures] == ["tool", "x.failure"]
    assert (episode.outcome, episode.end.event.inferred) == ("error", ("status",))


@pytest.mark.parametrize(
    ("error", "type"),
    [
        ("langgraph.errors.ParentCommand", "tool"),
        ("GraphInterrupt", "x.pause"),
        ("GeneratorExit", "tool"),
    ],
)
def test_control_flow_is_no_failure(error, type):
    trace = Trace()
    raised = {"attrs": {"error.type": error}, "error": "x"}
    trace.tool("approve", 1, 2, trace.agent("a", 0, 9, **raised), **raised)
    episode = told(trace)
    assert (outline(episode), episode.failures) == ([(type, "a", "approve")], [])
    assert episode.outcome == "unknown"


@pytest.mark.parametrize(
    ("message", "failures"),
    [
        ("Command(graph='__parent__', goto='b')", 0),
        ("(Interrupt(value='May I?', id='1'),)", 0),
        ("Command(cat) not found", 1),
        ("Interrupt(2) from the terminal", 1),
    ],
)
def test_an_error_that_only_sounds_like_control_flow_is_a_failure(message, failures):
    trace = Trace()
    trace.tool("t", 1, 2, trace.agent("a", 0, 9), error=message)
    assert len(told(trace).failures) == failures


@pytest.mark.parametrize(
    ("name", "given", "type"),
    [
        ("transfer_to_savings", None, "tool"),
        ("transfer_to_user", {"euros": 5}, "tool"),
        ("transfer_to_user", {}, "delegation"),
    ],
)
def test_a_tool_that_only_sounds_like_a_handoff_stays_a_tool(name, given, type):
    trace = Trace()
    trace.tool(name, 1, 2, trace.agent("teller", 0, 9), {ARGUMENTS: given})
    assert [step.event.type for step in told(trace).steps] == [type]


def test_a_tool_that_an_inner_failure_breaks_off_is_no_success_and_no_second_failure():
    trace = Trace()
    search = trace.tool("search", 1, 20, trace.agent("a", 0, 99), error="down")
    trace.span("index", 2, 10, search, {KIND: "RETRIEVER"}, error="down")
    bench = Bench(trace.spans)
    assert [step.event.status for step in bench.episode.steps] == ["error", "error"]
    assert [step.event.name for step in bench.episode.failures] == ["index"]
    assert not bench.episode.recoveries
    fault = attribute(Episodes(bench.log), bench.episode.name, assume_bad=True)["fault"]
    assert fault["event"] == bench.episode.failures[0].id


@pytest.mark.parametrize(
    ("inner", "is_retried", "counts"),
    [("down", False, (2, 1, 0.5)), ("down", True, (2, 2, 1.0)), (None, False, (2, 1, 0.5))],
)
def test_frr_counts_an_error_once_however_many_calls_it_passes(inner, is_retried, counts):
    trace = Trace()
    agent = trace.agent("a", 0, 99)
    trace.tool("get", 1, 2, agent, error="busy")
    trace.tool("get", 3, 4, agent)
    search = trace.tool("search", 11, 19, trace.tool("search", 10, 20, agent, error="down"))
    trace.span("index", 12, 18, search, {KIND: "RETRIEVER"}, error=inner)
    if is_retried:
        trace.span("index", 32, 38, trace.tool("search", 30, 40, agent), {KIND: "RETRIEVER"})
    bench = Bench(trace.spans)
    found = evaluate(Episodes(bench.log), bench.episode.name, Thresholds())
    assert (found["failures"], found["recovered"], found["frr"]) == counts
    [row] = by_party(bench.episode, False)["agent"]
    assert (row["failures"], row["frr"]) == counts[::2]


def test_a_tool_that_waits_for_approval_has_not_been_called():
    trace = Trace(scope="pydantic-ai")
    waits = {"pydantic_ai.tool.deferral.name": "ApprovalRequired"}
    trace.tool("pay", 1, 2, trace.agent("a", 0, 9), waits)
    assert outline(told(trace)) == [("x.pause", "a", "pay")]


def test_a_fallback_is_a_failed_call_and_then_a_good_one():
    trace = Trace()
    trace.model(2, 3, trace.model(1, 8, trace.agent("a", 0, 9)), tokens=None, error="500")
    episode = told(trace)
    assert ([step.failed for step in episode.steps], episode.usage["input_tokens"]) == (
        [True, False],
        10,
    )


def test_a_wrapper_that_fails_after_its_calls_succeeded_is_a_failure():
    trace = Trace()
    wrapper = trace.model(1, 30, trace.agent("a", 0, 99), error="no valid JSON in two tries")
    trace.model(2, 9, wrapper)
    trace.model(10, 20, wrapper)
    episode = told(trace)
    assert [step.event.type for step in episode.failures] == ["x.failure"]
    assert episode.usage["input_tokens"] == 20


def test_an_error_is_the_outcome_only_by_inference_while_the_span_above_is_missing():
    trace = Trace()
    trace.tool("t", 2, 3, trace.agent("a", 1, 9, trace.workflow("w", 0, 99), error="x"), error="x")
    episode = Bench(trace.spans[1:]).episode
    assert (episode.outcome, episode.end.event.inferred) == ("error", ("status", "time"))


@pytest.mark.parametrize("is_nested", [True, False])
@pytest.mark.parametrize(("order", "calls"), [(18, 2), (17, 1), ("17", 1)])
def test_calls_of_one_tool_with_other_arguments_are_no_doubles(is_nested, order, calls):
    trace = Trace()
    agent = trace.agent("a", 0, 99)
    outer = trace.tool("pay", 1, 9, agent, {ARGUMENTS: {"order": 17}})
    trace.tool("pay", 2, 8, outer if is_nested else agent, {ARGUMENTS: {"order": order}}, scope="2")
    assert len(told(trace).actions) == calls


@pytest.mark.parametrize(
    ("times", "guessed"),
    [({"startTimeUnixNano": "0"}, "started"), ({"endTimeUnixNano": "0"}, "time")],
)
def test_a_time_that_a_span_lacks_is_marked_as_inferred(times, guessed):
    trace = Trace()
    trace.tool("t", 1, 2, trace.agent("a", 0, 9), **times)
    assert told(trace).steps[0].event.inferred == (guessed,)


def test_a_handoff_is_marked_as_inferred_only_where_order_alone_shows_it():
    trace = Trace()
    root = trace.span("team", 0, 99, attrs={KIND: "AGENT"})
    for at, name, comes_from in ((1, "a", None), (20, "b", "a"), (40, "c", None)):
        said = {KIND: "AGENT", "graph.node.id": name, "graph.node.parent_id": comes_from}
        trace.model(at + 1, at + 2, trace.span(name, at, at + 10, root, said))
    handoffs = [each.event for each in told(trace).of_type("delegation")]
    assert [(it.agent, it.to, "to" in it.inferred, it.team) for it in handoffs] == [
        ("a", ("b",), False, "team"),
        ("b", ("c",), True, "team"),
    ]


def test_agents_that_run_side_by_side_do_not_depend_on_each_other():
    trace = Trace()
    root = trace.workflow("w", 0, 99)
    left, right = trace.agent("left", 1, 50, root), trace.agent("right", 2, 50, root)
    for name, at, agent in (
        ("l1", 3, left),
        ("r1", 10, right),
        ("l2", 20, left),
        ("r2", 30, right),
    ):
        trace.tool(name, at, at + 5, agent)
    episode = told(trace)
    found = {step.event.name: parents(episode, step) for step in episode.steps}
    assert found == {"l1": [], "l2": ["l1"], "r1": [], "r2": ["r1"]}


def test_call_ids_make_recorded_dependencies_and_order_makes_inferred_ones():
    trace = Trace()
    agent = trace.agent("a", 0, 99)
    calls = [{"type": "tool_call", "id": id, "name": "t"} for id in "xy"]
    results = [{"type": "tool_call_response", "id": id} for id in "xy"]
    trace.model(1, 2, agent, {"gen_ai.output.messages": [{"role": "assistant", "parts": calls}]})
    for id in "xy":
        trace.tool(id, 3, 9, agent, {"gen_ai.tool.call.id": id})
    trace.model(10, 11, agent, {"gen_ai.input.messages": [{"role": "tool", "parts": results}]})
    trace.tool("z", 12, 13, agent)
    episode = told(trace)
    assert [(parents(episode, it), "parents" in it.event.inferred) for it in episode.steps] == [
        ([], False),
        (["m"], False),
        (["m"], False),
        (["x", "y"], False),
        (["m"], True),
    ]


def test_two_instrumentations_side_by_side_count_once_and_parallel_calls_twice():
    trace = Trace()
    agent = trace.agent("a", 0, 99, attrs={"gen_ai.usage.input_tokens": 30})
    trace.model(1, 9, agent, scope="framework")
    trace.model(2, 8, agent, scope="client")
    trace.model(20, 29, agent, scope="client")
    trace.model(21, 28, agent, scope="client")
    assert told(trace).usage["input_tokens"] == 30


@pytest.mark.parametrize(
    "fields",
    [
        {"attrs": {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Why?"}},
        {
            "events": [
                {"name": "gen_ai.user.message", "attributes": attributes({"content": "Why?"})}
            ]
        },
        {
            "events": [
                {
                    "name": "gen_ai.content.prompt",
                    "attributes": attributes(
                        {"gen_ai.prompt": [{"role": "user", "content": "Why?"}]}
                    ),
                }
            ]
        },
    ],
)
def test_the_older_genai_conventions_are_read(fields):
    trace = Trace()
    old = {"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 7} | fields.get("attrs", {})
    trace.span("openai.chat", 0, 1, **fields | {"attrs": old})
    episode = told(trace)
    assert (episode.start.data["goal"], episode.usage["input_tokens"]) == ("Why?", 7)
    assert (episode.steps[0].event.agent, episode.steps[0].event.inferred) == ("app", ("agent",))


def test_retrievals_and_tripped_guardrails():
    trace = Trace()
    tripped = "Guardrail tripwire triggered: {'guardrail': 'no_secrets'}"
    agent = trace.agent("a", 0, 9, error=tripped)
    found = {KIND: "RETRIEVER", "input.value": "q", "retrieval.documents.0.document.id": "d1"}
    trace.span("search", 1, 2, agent, found)
    trace.span("no_secrets", 3, 4, agent, {KIND: "GUARDRAIL"})
    episode = told(trace)
    assert outline(episode) == [("retrieval", "a", "search"), ("policy", "a", "no_secrets")]
    assert episode.steps[0].data == {"input": "q", "output": [{"document.id": "d1"}]}
    assert episode.failures == [episode.steps[1]]


def test_the_nodes_of_a_plain_graph_are_taken_for_agents():
    trace = Trace(scope="openinference.instrumentation.langchain")

    def chain(name, start, end, parent, node, kind="CHAIN"):
        metadata = {"ls_integration": "langgraph", "langgraph_node": node}
        return trace.span(name, start, end, parent, {KIND: kind, "metadata": metadata})

    root = chain("press", 0, 99, None, None)
    chain("gpt", 2, 3, chain("writer", 1, 9, root, "writer"), "writer", "LLM")
    chain("spell", 12, 13, chain("tools", 11, 19, root, "tools"), "tools", "TOOL")
    episode = told(trace)
    assert outline(episode) == [("model", "writer", "gpt"), ("tool", "writer", "spell")]
    assert all({"agent", "team"} <= set(step.event.inferred) for step in episode.steps)


def test_attributes_and_the_roster_say_what_traces_do_not():
    trace = Trace({"deedlog.task": "refund", "deedlog.team": "desk", "deedlog.subjects": "c1, c2"})
    said = {"deedlog.outcome": "ok", "deedlog.optimal_steps": 2, "deedlog.role": "lead"}
    boss = trace.agent("boss", 0, 99, attrs=said)
    trace.tool("read", 1, 2, boss, {"deedlog.used": ("order:17",)})
    clerk = trace.agent("clerk", 10, 50, boss)
    written = {"deedlog.generated": {"id": "letter", "sha256": "a" * 64}}
    trace.span("render", 12, 13, trace.tool("write", 11, 20, clerk), written)
    episode = told(trace, roster={"clerk": RosterEntry(role="writer", team="post")})
    start = episode.start
    assert (start.event.task, start.event.optimal_steps, episode.outcome) == ("refund", 2, "ok")
    assert start.data == {"subjects": ["c1", "c2"]}
    read, write = episode.actions
    assert (read.party, read.event.used[0].id) == (("boss", "lead", "desk"), "order:17")
    assert (write.party, write.event.generated[0].id) == (("clerk", "writer", "post"), "letter")
    assert "team" not in write.event.inferred


def test_a_declared_team_stands_before_the_workflows_name():
    bench = Bench()
    declared = {"type": "agent.declared", "agent": "billing", "team": "finance"}
    bench.scratch.publish({"episode": "staff", "id": "d"} | declared)
    bench.send(refund().spans)
    assert {it.party.team for it in bench.episodes[1].actions} == {"support", "finance"}


@pytest.mark.parametrize(
    "said",
    [
        {"deedlog.episode": "order/17", "deedlog.parent": "ask"},
        {"http.request.header.baggage": ("x=1,deedlog.episode=order%2F17,deedlog.parent=ask",)},
    ],
)
def test_baggage_makes_one_story_of_an_sdk_episode_and_a_trace(said):
    bench = Bench()
    ask = {"episode": "order/17", "id": "ask", "type": "tool", "agent": "shop", "status": "error"}
    bench.scratch.publish(ask)
    trace = Trace()
    trace.tool("pay", 2, 3, trace.agent("a", 1, 8, trace.span("POST /", 0, 9, attrs=said)))
    bench.send(trace.spans)
    episode = bench.episodes[1]
    assert episode.start.event.parent_episode == "order/17"
    fault = attribute(Episodes(bench.log), episode.name, assume_bad=True)["fault"]
    assert (fault["episode"], fault["agent"]) == ("order/17", "shop")


def test_dropped_attributes_lower_ti():
    def ti(dropped):
        trace = Trace()
        trace.model(1, 2, trace.agent("a", 0, 9), droppedAttributesCount=dropped)
        bench = Bench(trace.spans)
        return evaluate(Episodes(bench.log), bench.episode.name, Thresholds())["ti"]

    assert ti(3) < ti(0)


def test_odd_names_and_values_never_cost_the_run():
    trace = Trace()
    agent = trace.agent("a\nb" * 200, 0, 9, attrs={"deedlog.used": 1.5, "deedlog.role": ".."})
    odd = {"gen_ai.tool.call.result": "x" * 300_000, "gen_ai.usage.input_tokens": -1}
    trace.tool("\x00", 1, 0, agent, odd, startTimeUnixNano="0", endTimeUnixNano=str(2**64 - 1))
    [step] = told(trace).actions
    assert len(step.event.agent) == 256
    assert "cut: 300,002 bytes" in step.record.data["output"]
    assert (step.event.dropped, step.event.usage) == (1, None)


def test_parents_in_a_cycle_and_a_very_deep_trace():
    trace = Trace()
    node = trace.agent("a", 0, 9000, parentSpanId=f"{3:016x}")
    for depth in range(3000):
        node = trace.span("plumbing", depth, 9000 - depth, node)
    trace.tool("t", 4000, 4001, node)
    assert outline(told(trace)) == [("tool", "a", "t")]
