"""Unrelated requests under one job's span are separate runs."""

import random

import pytest

from tests.support.traces import Bench, Trace

ASKED = ["Renew card 7314", "Renew card 8820", "Renew card 1500"]


def job(name="nightly job", asked=ASKED, agents=("clerk",) * 3, attrs=None, each=None, **fields):
    """The second request fails."""
    trace = Trace()
    root = trace.span(name, 0, 1000, attrs=attrs, **fields)
    for number, (question, agent) in enumerate(zip(asked, agents, strict=True)):
        at, error = 100 * (number + 1), "locked" if number == 1 else None
        said = {"gen_ai.input.messages": [{"role": "user", "content": question}]}
        turn = trace.agent(agent, at, at + 50, root, each and each(number), error=error)
        trace.model(at + 1, at + 5, turn, said)
        trace.tool("renew", at + 10, at + 20, turn, error=error)
    return trace


def runs(bench):
    found = [(run.start.data["goal"], run.outcome, len(run.steps)) for run in bench.episodes]
    return sorted(found)


APART = sorted(zip(ASKED, ("unknown", "error", "unknown"), (2, 2, 2), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_each_request_is_a_run_in_whatever_order_the_spans_come(seed):
    spans = job().spans
    random.Random(seed).shuffle(spans)
    bench = Bench(*([span] for span in spans)) if seed else Bench(spans)
    assert runs(bench) == APART
    size = bench.log.size()
    bench.rebuild()
    assert bench.log.size() == size


@pytest.mark.parametrize("keep", [1, 4, 7, 11])
def test_a_publication_that_is_cut_short_is_finished(keep):
    bench = Bench()
    bench.send(job().spans, keep=keep)
    bench.rebuild()
    assert runs(bench) == APART


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"name": "main"}, 3),
        ({"agents": ["Cl\u00e9rk", "cle\u0301rk", "CL\u00c9RK"]}, 3),
        ({"name": "POST /ask", "kind": 2, "each": lambda number: {"user.id": f"u{number}"}}, 3),
        ({"name": "POST /ask", "kind": 2}, 1),
        ({"name": "main", "asked": ["Outline it", "Draft it", "Shorten it"]}, 1),
        ({"asked": ["Find card 7314", "Renew card 7314", "Post card 7314"]}, 1),
        ({"agents": ["clerk", "clerk", "summariser"]}, 1),
        ({"agents": ["planner", "clerk", "clerk"]}, 1),
        ({"each": lambda _: {"gen_ai.conversation.id": "chat"}}, 1),
        ({"attrs": {"deedlog.goal": "Renew all cards"}}, 1),
    ],
)
def test_work_stays_one_run_unless_its_parts_are_clearly_unrelated(options, count):
    assert len(Bench(job(**options).spans).episodes) == count
