"""What an erasure takes of the spans that no event cites."""

import pytest

from deedlog import strictjson
from deedlog.statements import sign_event
from services.runtime import otlp
from tests.custody.desk import Desk, start
from tests.otlp.traces import Trace


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.close()


def signed(desk, service, source, event):
    body = sign_event(event, desk.folder.key(service), desk.writer.charter.origin)
    [[receipt]] = desk.writer.append([(source, strictjson.dumps(body))])
    return receipt.index


def span(desk, entry, source="shop"):
    return signed(desk, "gateway", source, otlp.span_event(entry))


def cite(desk, episode, index):
    event = {"episode": episode, "id": f"end{index}", "type": "episode.ended"}
    signed(desk, "bridge", "bridge", event | {"evidence": [[index, index]]})


def test_a_trace_that_names_an_episode_and_has_none_of_its_own_is_erased_with_it(desk):
    desk.put(start("order", goal="Refund Ann"))
    plumbing, child = Trace(), Trace()
    named = {"deedlog.episode": "order"}
    plumbing.span("SELECT Ann", 1, 2, plumbing.span("POST /", 0, 9, attrs=named))
    indexes = [span(desk, each) for each in (*plumbing.spans, child.agent("a", 0, 9, attrs=named))]
    cite(desk, "part of it", indexes[-1])
    desk.erase(episode="order")
    assert [desk.log.record(it).content is None for it in indexes] == [True, True, False]


def test_a_late_span_of_an_erased_episode_takes_no_other_sources_spans(desk):
    cite(desk, "old", span(desk, Trace().agent("a", 0, 9), "other"))
    desk.erase(episode="old")
    trace = Trace()
    before = span(desk, trace.agent("b", 0, 9))
    cite(desk, "old", late := span(desk, trace.span("joins the old one", 1, 2), "other"))
    indexes = (before, late, span(desk, trace.tool("t", 3, 4)))
    assert [desk.log.record(it).content is None for it in indexes] == [False, True, False]
