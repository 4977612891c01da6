"""What an erasure takes of the spans that no event cites."""

import pytest

from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog_services.formats.spans import otlp
from tests.support.operator import Operator, start
from tests.support.traces import Trace


@pytest.fixture
def operator(tmp_path):
    operator = Operator(tmp_path)
    yield operator
    operator.close()


def signed(operator, service, source, event):
    body = sign_event(event, operator.folder.key(service), operator.writer.charter.origin)
    [[receipt]] = operator.writer.append([(source, strictjson.dumps(body))])
    return receipt.index


def span(operator, entry, source="shop"):
    return signed(operator, "gateway", source, otlp.span_event(entry))


def cite(operator, episode, index):
    event = {"episode": episode, "id": f"end{index}", "type": "episode.ended"}
    signed(operator, "bridge", "bridge", event | {"evidence": [[index, index]]})


def test_a_trace_that_names_an_episode_and_has_none_of_its_own_is_erased_with_it(operator):
    operator.put(start("order", goal="Refund Ann"))
    plumbing, child = Trace(), Trace()
    named = {"deedlog.episode": "order"}
    plumbing.span("SELECT Ann", 1, 2, plumbing.span("POST /", 0, 9, attrs=named))
    indexes = [
        span(operator, each) for each in (*plumbing.spans, child.agent("a", 0, 9, attrs=named))
    ]
    cite(operator, "part of it", indexes[-1])
    operator.erase(episode="order")
    assert [operator.log.record(it).content is None for it in indexes] == [True, True, False]


def test_a_late_span_of_an_erased_episode_takes_no_other_sources_spans(operator):
    cite(operator, "old", span(operator, Trace().agent("a", 0, 9), "other"))
    operator.erase(episode="old")
    trace = Trace()
    before = span(operator, trace.agent("b", 0, 9))
    cite(operator, "old", late := span(operator, trace.span("joins the old one", 1, 2), "other"))
    indexes = (before, late, span(operator, trace.tool("t", 3, 4)))
    assert [operator.log.record(it).content is None for it in indexes] == [False, True, False]
