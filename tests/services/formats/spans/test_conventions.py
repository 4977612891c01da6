"""What spans say between the lines, and what is left when nothing reads them."""

import json

import pytest

from deedlog.errors import InvalidInput
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.evaluator.embedding import situation_text
from deedlog_services.formats.spans.mapping import read_mapping
from deedlog_services.formats.unread import unread_in
from deedlog_services.gateway.listing import detail
from tests.support.harness import deedlog
from tests.support.traces import OPERATION, Bench, Trace, outline, request, told

KIND, RESULT = "openinference.span.kind", "gen_ai.tool.call.result"
MAPPING = """
[[span]]
kind = "agent"
when = {"acme.type" = "worker"}
input = "acme.request"

[[span]]
kind = "tool"
when = {"span.name" = "run *"}
name = "acme.tool_name"
input = "acme.args"
error = "acme.problem"
"""


@pytest.mark.parametrize(
    ("attrs", "guessed"),
    [
        ({"error.type": "timeout"}, False),
        ({RESULT: {"content": [], "isError": True}}, False),
        ({RESULT: {"status": "error"}}, True),
        ({RESULT: "Error: no such order"}, True),
    ],
)
def test_a_failure_needs_no_error_status(attrs, guessed):
    trace = Trace()
    trace.tool("pay", 1, 2, agent := trace.agent("a", 0, 9), attrs)
    trace.tool("read", 3, 4, agent, {RESULT: {"errors_found": 0, "error": None}})
    [failure] = told(trace).failures
    assert (failure.event.name, "status" in failure.event.inferred) == ("pay", guessed)


def test_hidden_content_is_no_goal_and_matches_nothing():
    trace, hidden = Trace(), dict.fromkeys(("input.value", "output.value"), "__REDACTED__")
    trace.span(
        "pay", 1, 2, trace.span("a", 0, 9, None, hidden | {KIND: "AGENT"}), hidden | {KIND: "TOOL"}
    )
    episode = told(trace)
    assert [node.data for node in episode.nodes.values()] == [{}] * 3
    assert situation_text("__REDACTED__") == ""


def test_reasoning_instructions_and_cached_tokens_stand_apart():
    trace, part = Trace(), "llm.output_messages.0.message.contents.{}.message_content.{}"
    said = {part.format(0, "type"): "reasoning", part.format(0, "text"): "Maybe 41."}
    said |= {part.format(1, "text"): "42", "llm.output_messages.0.message.role": "assistant"}
    said |= {KIND: "LLM", "gen_ai.system_instructions": "Be brief."}
    trace.model(0, 1, attrs=said | {"gen_ai.usage.cache_read.input_tokens": 90}, tokens=10)
    episode = told(trace)
    kept = [episode.steps[0].data[key] for key in ("reasoning", "instructions", "cached_tokens")]
    assert kept == ["Maybe 41.", "Be brief.", 90]
    assert (episode.end.data["output"], episode.usage) == ("42", {"input_tokens": 100})


def test_plans_memory_rerankers_and_resources_are_steps():
    trace = Trace()
    agent = trace.agent("a", 0, 99)
    trace.span("plan a", 1, 2, agent, {OPERATION: "plan"})
    trace.span("search_memory", 3, 4, agent, {OPERATION: "search_memory"})
    trace.span("rank", 5, 6, agent, {KIND: "RERANKER", "reranker.query": "kettles"})
    trace.span(
        "read", 7, 8, agent, {"mcp.method.name": "resources/read", "mcp.resource.uri": "x:y"}
    )
    steps = told(trace).steps
    assert [each.event.type for each in steps] == ["plan", "memory", "retrieval", "retrieval"]
    assert [each.data.get("input") for each in steps[2:]] == ["kettles", "x:y"]


def test_the_resource_gives_a_team_and_labels_and_the_user_is_a_subject():
    given = {
        "service.namespace": "sales",
        "service.version": "2.1",
        "deployment.environment.name": "prod",
    }
    trace = Trace(given)
    trace.model(
        0, 1, attrs={"user.id": "u-7", "gen_ai.prompt.name": "greet", "gen_ai.prompt.version": 3}
    )
    bench = Bench(trace.spans)
    found, [step] = detail(Episodes(bench.log), bench.episode.name), bench.episode.steps
    labels = {"model": ["m"], "version": ["2.1"], "prompt": ["greet@3"], "environment": ["prod"]}
    assert (found["labels"], found["teams"], found["inferred_agents"]) == (
        labels,
        ["sales"],
        ["app"],
    )
    assert "team" in step.event.inferred and bench.episode.start.data["subjects"] == ["u-7"]


def test_a_lead_with_no_call_of_its_own_delegates_to_each_helper():
    trace = Trace()
    lead = trace.agent("lead", 0, 99)
    trace.tool("find", 11, 12, trace.agent("a", 10, 20, lead))
    trace.tool("book", 31, 32, trace.agent("b", 30, 40, lead))
    episode = told(trace)
    assert [(it.event.agent, *it.event.to) for it in episode.of_type("delegation")] == [
        ("lead", "a"),
        ("lead", "b"),
    ]
    assert {step.party.team for step in episode.steps} == {None}


def test_an_answer_that_only_the_delegating_call_holds_is_the_helpers():
    trace = Trace()
    ask = trace.tool("ask", 1, 20, trace.agent("lead", 0, 99), {RESULT: "It is 425."})
    trace.tool("look", 3, 4, trace.agent("helper", 2, 19, ask))
    episode = told(trace)
    assert outline(episode) == [
        ("delegation", "lead", "delegate"),
        ("tool", "helper", "look"),
        ("message", "helper", None),
    ]
    assert [step.data for step in episode.steps] == [{}, {}, {"text": "It is 425."}]


def test_spans_that_look_like_work_and_make_no_step_are_listed():
    trace = Trace()
    agent = trace.agent("a", 0, 99)
    trace.span("SELECT", 2, 3, trace.tool("pay", 1, 4, agent), {"acme.tool_name": "inner"})
    trace.span("GET /agent", 5, 6, agent, {"http.request.method": "GET"})
    trace.span("format", 7, 8, agent)
    trace.span("run", 9, 10, agent, {"acme.tool_name": "refund"})
    trace.span("dream", 11, 12, agent, {OPERATION: "dream"})
    end = told(trace).end
    assert [each["what"] for each in unread_in(end.data)] == [
        "the span 'run' with acme.tool_name",
        "the span 'dream' with gen_ai.operation.name",
    ]
    assert end.event.dropped == 2


def acme():
    trace = Trace()
    worker = trace.span("clerk", 0, 9, None, {"acme.type": "worker", "acme.request": "Refund 17"})
    trace.span(
        "run 1",
        1,
        2,
        worker,
        {"acme.tool_name": "refund", "acme.args": {"n": 17}, "acme.problem": "declined"},
    )
    return trace


def test_an_unknown_framework_says_why_it_made_nothing_and_a_mapping_reads_it(tmp_path):
    (file := tmp_path / "t.json").write_text(json.dumps(request(acme().spans)))
    (rules := tmp_path / "acme.toml").write_text(MAPPING)
    said = deedlog("analyze", file).stderr
    assert "1 trace made no episode" in said and "acme.tool_name" in said and "--mapping" in said
    [found] = json.loads(
        deedlog("analyze", file, "--mapping", rules, "--assume-bad", "--json").stdout
    )
    fault = found["attribution"]["fault"]
    assert (fault["agent"], fault["tool"], fault["detail"], found["unread"]) == (
        "clerk",
        "refund",
        "declined",
        [],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "span"),
        ("[[span]]\nkind = 'tol'\nwhen = {a = 'b'}", "kind"),
        (MAPPING + "inputs = 'x'", "inputs"),
    ],
)
def test_a_bad_mapping_is_refused_by_its_cause(tmp_path, text, cause):
    (path := tmp_path / "m.toml").write_text(text)
    with pytest.raises(InvalidInput, match=f"the mapping .*{cause}"):
        read_mapping(path)
