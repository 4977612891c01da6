"""A run reads the same, whatever the clocks of its processes say."""

from datetime import timedelta

import pytest

from deedlog.format import times
from deedlog_models.episodes.grounds import timing
from tests.support.traces import Bench, Trace, outline

SECOND = 1000


def said(asked, answer):
    return {
        "gen_ai.input.messages": [{"role": "user", "content": asked}],
        "gen_ai.output.messages": [{"role": "assistant", "content": answer}],
    }


def run(ahead, via=None, source="http"):
    """A lead asks a pricer in another process between its first call and its payment."""
    lead, remote = Trace(), Trace({"service.name": "pricing"})
    remote.id, remote._ids = lead.id, lead._ids
    top = lead.agent("lead", 0, 30 * SECOND)
    lead.model(0, SECOND, top, said("Refund order 1187", "Asking."))
    lead.tool("pay", 12 * SECOND, 13 * SECOND, top, {"gen_ai.tool.call.arguments": {"sum": 42.5}})
    parent = lead.span("ask", SECOND, 11 * SECOND, top, **via) if via else top
    at = (2 + ahead) * SECOND
    pricer = remote.agent("pricer", at, at + 8 * SECOND, parent)
    remote.model(at, at + 8 * SECOND, pricer, said("What is owed?", "42.50 EUR"))
    bench = Bench(lead.spans)
    bench.send(remote.spans, source=source)
    return bench.episode


def shape(episode):
    return outline(episode), [len(step.links) for step in episode.steps], episode.start.data


@pytest.mark.parametrize("source", ["http", "pricing"])
@pytest.mark.parametrize("via", [None, {"kind": 3}])
@pytest.mark.parametrize("ahead", [-3600, -5, 4, 15, 240])
def test_order_and_goal_do_not_follow_a_skewed_clock_but_times_are_kept(ahead, via, source):
    skewed, true = run(ahead, via, source), run(0, via, source)
    assert shape(skewed) == shape(true)
    assert timing(skewed) == timing(true)
    assert [agent for type, agent, _ in outline(true) if type != "delegation"] == [
        *("lead", "pricer", "lead")
    ]
    sent, real = (times.parse(episode.of_type("model")[1].event.time) for episode in (skewed, true))
    assert sent - real == timedelta(seconds=ahead)


def test_work_that_a_queue_sets_off_may_really_come_later():
    assert outline(run(240, {"kind": 4}))[-1] == ("model", "pricer", "m")
