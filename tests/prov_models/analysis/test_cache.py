"""The shared analysis against its twin: the same question, worked out afresh."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from deedlog.errors import NotFound
from deedlog_models.analysis.cache import AnalysedLog, AnalysisCache
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import link_event
from deedlog_models.episodes.model import EventRef
from tests.services.graph.test_projection import tangle
from tests.support.operator import Operator, start, step


@pytest.fixture
def operator(tmp_path):
    with closing(Operator(tmp_path)) as made:
        made.analysed = AnalysedLog(made.log, AnalysisCache(made.log))
        yield made


def analysis(log, name, content, size):
    episodes = Episodes(log, content=content, size=size)
    try:
        return episodes.get(name), attribute(episodes, name, assume_bad=True)
    except NotFound:
        return None


@pytest.mark.parametrize("seed", range(12))
def test_it_gives_what_a_fresh_analysis_would_at_any_size(operator, seed):
    dice, recorded = random.Random(seed), []
    for event in tangle(dice):
        [receipt] = operator.send(event | {"data": {"input": dice.randrange(3)}})
        if receipt.status == "recorded":
            recorded.append((receipt.index, EventRef(event["episode"], event["id"])))
        ends = dice.sample(recorded, 2) if len(recorded) > 1 and dice.random() < 0.3 else None
        if ends and ends[0][1].episode != ends[1][1].episode:
            operator.send(operator.signed(link_event(*ends), "explainer"))
        if recorded and dice.random() < 0.05:
            operator.erase(record=dice.choice(recorded)[0])
        for _ in range(8):
            size = dice.choice([None, None, dice.randint(1, operator.log.size())])
            asked = dice.choice("pqr"), dice.random() < 0.7, size
            assert analysis(operator.analysed, *asked) == analysis(operator.log, *asked), asked


def test_an_episode_is_kept_until_a_record_changes_it(operator):
    operator.put(
        start("a", goal="g"), step(1, "a", "first", used=[{"id": "f", "sha256": "a" * 64}])
    )
    size, graph = operator.log.size(), Episodes(operator.analysed).get("a")
    operator.put(step(1, "b"), operator.conclusion("x", "a", "why"))
    assert Episodes(operator.analysed).get("a") is graph
    assert Episodes(operator.analysed, size=size).get("a") is graph

    operator.put(step(2, "b", generated=[{"id": "f", "sha256": "a" * 64}]))
    changed = Episodes(operator.analysed).get("a")
    assert [link.to for link in changed.node("1").links if link.via == "artifact"] == [("b", "2")]
    operator.put(step(2, "a"))
    assert Episodes(operator.analysed).get("a").records[1] is graph.records[1]  # it was extended


def test_an_erasure_empties_it_and_a_part_under_way_is_not_kept(operator):
    [index] = operator.put(step(1, "a", "private"))
    before_erasure = Episodes(operator.analysed)

    def read_then_erase():
        text = before_erasure.log.record(index).data
        operator.erase(record=index)
        operator.analysed.cache.catch_up()
        return text

    assert before_erasure.get("a").node("1").data == {"text": "private"}
    assert before_erasure.part("text", read_then_erase) == {"text": "private"}
    as_it_was = Episodes(operator.analysed.at(index + 1))
    assert (as_it_was.get("a").node("1").data, as_it_was.part("text", dict)) == ({}, {})


def test_threads_that_ask_at_once_share_one_computation(operator):
    together, computed = Barrier(8), []

    def ask(_):
        episodes = Episodes(operator.analysed)
        together.wait()
        return episodes.part("slow", lambda: computed.append(sum(range(10**6))) or object())

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(ask, range(8)))) == len(computed) == 1
