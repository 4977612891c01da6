"""What a person did to a traced run is no agent's failure or success."""

import pytest

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import DECLINED, STOPPED
from tests.services.formats.spans.test_frameworks import episodes_in
from tests.support.harness import ROOT
from tests.support.traces import NOON, Bench, Trace, attributes, outline, told

CAPTURES = sorted((ROOT / "tests" / "fixtures" / "people").glob("*.gz"))
WAIT = ("x.pause", None)
CALLS = {
    "approved": [WAIT, ("tool", None)],
    "declined": [WAIT, ("tool", DECLINED)],
    "stopped": [("tool", STOPPED)],
}


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_each_framework_has_the_same_reading(path, seed):
    name = path.name.partition(".")[0]
    episodes = episodes_in(path, seed)  # a turn may be published before anything joins it
    steps = (step.event for episode in episodes for step in episode.steps)
    calls = [event for event in steps if event.type not in ("model", "message")]
    # Agno exports no span for a call that is cancelled.
    wanted = [] if name == "agno-stopped" else CALLS[name.partition("-")[2]]
    assert [(call.type, call.error_type) for call in calls] == wanted
    assert {(call.agent, call.name) for call in calls} <= {("booker", "book_courier")}
    for episode in episodes:
        assert (episode.outcome, episode.failures, episode.recoveries) == ("unknown", [], {})


def test_a_stopped_run_has_no_fault_but_one_that_ran_out_of_time_has():
    def run(**ending):
        trace = Trace()
        trace.model(1, 5, trace.agent("a", 0, 6, **ending), error="CancelledError: ")
        bench = Bench(trace.spans)
        return bench.episode, attribute(Episodes(bench.log), bench.episode.name)["fault"]

    for ending in ({"error": "KeyboardInterrupt"}, {"status": {"code": 2}}):
        stopped, fault = run(**ending)
        assert (stopped.outcome, stopped.end.event.error_type, fault) == ("unknown", STOPPED, None)
    late, fault = run(error="TimeoutError: 30 s")
    assert (late.outcome, fault["agent"]) == ("error", "a")
    assert [step.event.error_type for step in late.failures] == ["TimeoutError"]


def test_a_node_that_only_asks_a_person_is_a_pause_and_no_agent():
    trace = Trace(scope="langchain")
    graph = trace.workflow("graph", 0, 9)

    def node(name, start, end, **more):
        said = {"openinference.span.kind": "CHAIN", "metadata": {"langgraph_node": name}}
        return trace.span(name, start, end, graph, said, **more)

    trace.model(2, 3, node("writer", 1, 4))
    node("review", 5, 6, error="GraphInterrupt((Interrupt(value='Send it?'),))")
    episode = told(trace)
    assert outline(episode) == [("model", "writer", "m"), ("x.pause", "writer", "review")]
    assert "Send it?" in episode.steps[1].data["output"]


@pytest.mark.parametrize(
    ("raised_at", "arguments", "result", "has_failed"),
    [
        (999, None, None, True),
        (999, None, "paid", False),
        (9, None, None, False),
        (9, "{}", None, True),
        (9, "{}", "paid", False),
    ],
)
def test_an_exception_under_an_ok_status_is_a_failure_unless_the_call_got_past_it(
    raised_at, arguments, result, has_failed
):
    trace = Trace()
    raised = {"name": "exception", "timeUnixNano": str(NOON + raised_at * 10**6)}
    raised["attributes"] = attributes({"exception.type": "OSError"})
    said = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    trace.tool("pay", 0, 1000, attrs=said, events=[raised], status={"code": 1})
    assert [step.event.inferred.count("status") for step in told(trace).failures] == [
        1
    ] * has_failed
