"""Spans that come late, in parts or after a crash end in the episode that they would have made."""

import json
import random

import pytest

from deedlog.format import acts
from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from deedlog.format.statements import parse_submission
from deedlog.log import MemoryLog, Selection
from deedlog_services.bridge import revision
from deedlog_services.bridge.assembly import events_for
from deedlog_services.formats.spans import otlp
from deedlog_services.grouping import runs
from tests.support.traces import REFUND, Bench, Trace, outline, refund


def meaning(episode):
    """All that an episode says, without what depends on how its spans came."""

    def said(node):
        fields = node.event.fields()
        for name in ("episode", "id", "supersedes", "parents", "evidence", "quotes", "facts"):
            fields.pop(name, None)
        return repr((sorted(fields.items()), node.data))

    return sorted(
        (said(node), sorted(said(episode.nodes[link.to.id]) for link in node.links))
        for node in episode.nodes.values()
        if node.event.name != "withdrawn"
    )


def in_parts(spans, seed, parts=5):
    spans = random.Random(seed).sample(spans, len(spans))
    return [spans[at::parts] for at in range(parts)]


def cited_spans(bench, episode):
    cited = Ranges(each for record in episode.records for each in revision.cited(record.event))
    return {bench.log.record(index).event.id for index in cited.indexes()}


@pytest.mark.parametrize("seed", range(25))
def test_any_order_of_arrival_gives_the_same_episode_and_every_span_is_cited(seed):
    spans = refund().spans
    bench = Bench(*in_parts(spans, seed))
    assert meaning(bench.episode) == meaning(Bench(spans).episode)
    assert len(cited_spans(bench, bench.episode)) == len(spans)


def test_a_missing_parent_is_dropped_evidence_until_it_comes():
    root, *rest = refund().spans
    bench = Bench(rest)
    assert (outline(bench.episode), bench.episode.end.event.dropped) == (REFUND, 1)
    bench.send([root])
    assert (outline(bench.episode), bench.episode.end.event.dropped) == (REFUND, None)
    assert bench.episode.start.data == {"goal": "Refund 17"}
    assert bench.episode.start.event.supersedes == "start"


@pytest.mark.parametrize("keep", range(8))
def test_a_crash_half_way_is_finished_with_no_doubles(keep):
    bench = Bench()
    bench.send(refund().spans, keep=keep)
    bench.rebuild()
    assert outline(bench.episode) == REFUND
    assert len(bench.episode.records) == len(REFUND) + 2


def test_a_rebuild_publishes_nothing():
    bench = Bench(*in_parts(refund("c").spans, 1), refund("c", at=500).spans)
    size = bench.log.size()
    bench.rebuild()
    assert bench.log.size() == size


def test_a_later_turn_joins_its_conversation_and_no_other():
    first = refund("c")
    others = (refund("d"), refund("c", resource={"service.name": "another app"}), refund())
    bench = Bench(first.spans, *(other.spans for other in others), refund("c", at=500).spans)
    assert [outline(each) for each in bench.episodes] == [REFUND * 2, REFUND, REFUND, REFUND]
    assert set(bench.episodes[0].replaced) == {"end"}


def test_a_very_long_conversation_goes_on_in_a_linked_episode(monkeypatch):
    monkeypatch.setattr(runs, "MAX_CONVERSATION_SPANS", 15)
    first, second = Bench(*(refund("c", at=200 * turn).spans for turn in range(4))).episodes
    assert outline(first) == outline(second) == REFUND * 2
    assert second.start.event.parent_episode == first.name


def test_published_episodes_that_turn_out_to_be_one_run_are_linked_and_not_merged():
    one, other = refund(), refund(at=500)
    bench = Bench(one.spans, other.spans)
    links = [{"traceId": other.id, "spanId": f"{1:016x}"}]
    bench.send([one.span("publish", 99, 100, one.spans[0], links=links)])
    first, second = bench.episodes
    assert outline(first) == outline(second) == REFUND
    assert (first.start.event.parent_episode, second.start.event.parent_episode) == (
        None,
        first.name,
    )


def test_traces_joined_by_a_link_before_publishing_are_one_episode():
    one, other = Trace(), Trace()
    one.tool("t", 1, 2, one.agent("a", 0, 9))
    other.agent("b", 10, 19, links=[{"traceId": one.id, "spanId": f"{1:016x}"}])
    assert [it[1] for it in outline(Bench(other.spans + one.spans).episode)] == ["a", "a", "b"]


def test_a_step_that_later_spans_show_to_be_a_double_is_withdrawn():
    trace = Trace()
    agent = trace.agent("a", 0, 9)
    outer = trace.model(1, 8, agent)
    between = trace.span("POST", 2, 7, outer)
    bench = Bench([agent, outer, trace.model(3, 6, between)])
    assert bench.episode.usage["input_tokens"] == 20
    bench.send([between])
    assert (outline(bench.episode), bench.episode.usage["input_tokens"]) == (
        [("model", "a", "m")],
        10,
    )
    assert [note.event.name for note in bench.episode.of_type("review")] == ["withdrawn"]
    assert bench.episode.outcome == "unknown"


def test_interleaved_spans_are_all_cited_though_one_envelope_cannot_hold_them(monkeypatch):
    monkeypatch.setattr(revision, "_RANGES_IN_ONE_EVENT", 4)
    run, noise = Trace(), Trace()
    agent = run.agent("a", 0, 99)
    pairs = [(run.span("io", n, n, agent), noise.span("io", n, n)) for n in range(10)]
    bench = Bench([agent, *(span for pair in pairs for span in pair)])
    assert len(cited_spans(bench, bench.episode)) == 11
    assert len(bench.episode.of_type("episode.ended")) == 1


@pytest.mark.parametrize("erased", ["span", "tool"])
def test_a_correction_neither_revives_erased_content_nor_undoes_what_rested_on_it(erased):
    root, *rest = refund().spans
    bench = Bench(rest)
    bench.send([root], keep=0)
    log = MemoryLog(
        Record(it.index, it.leaf) if it.event.type == erased and b"kettle" in it.content else it
        for it in bench.log.scan(Selection())
    )
    # The bridge has not come to this record yet, and still holds the spans as it read them.
    act = {"episode": "deedlog:ledger", "id": "gone", "type": "ledger.erasure"}
    log.add(
        Record(
            log.size(), log.record(0).leaf.partition(b"\n")[0] + b"\n" + json.dumps(act).encode()
        )
    )
    run = bench.runs.run_of(next(iter(bench.runs.waiting())))
    events = events_for(run, bench.runs, log, {})
    assert "kettle" not in repr(events)
    assert "withdrawn" not in repr(events)
    assert events[-1]["type"] == "episode.ended"


def test_a_turn_that_came_before_an_erasure_goes_to_the_erased_episode():
    bench = Bench(refund("c").spans)
    erasure = acts.Erasure(
        indexes=((1, bench.log.size() - 1),), episodes=(bench.episode.name,), cause="request"
    )
    for span in refund("c", at=500).spans:  # while the bridge is down
        bench.scratch.append(parse_submission(otlp.span_event(span)), "http")
    bench.scratch.append(parse_submission(erasure.event("ada")), "operator")
    bench.send([])
    assert outline(bench.episode) == REFUND * 2
