"""Remembered heads are those of the log, at every size."""

import random
from dataclasses import replace

from deedlog.log import Selection
from deedlog_services.evaluator.heads import KnownHeads
from tests.prov_models.attribution.runs import log_of, step


def test_every_answer_is_the_logs_own_however_the_pages_fall(monkeypatch):
    monkeypatch.setattr("deedlog_services.evaluator.heads._KEPT", 3)
    dice = random.Random(1)
    log = log_of(*(step(f"s{at}", "a", episode=dice.choice("vwxyz")) for at in range(40)))
    heads = KnownHeads(log)
    for start in range(0, log.size(), 7):
        for again in (start, max(0, start - 10)):
            heads.take(log.select(Selection(again, content=False, limit=7)))
        for name in "vwxyz":
            for stop in (None, *range(log.size() + 1)):
                last = Selection(0, stop, name, reverse=True, content=False, limit=1)
                for each in (last, replace(last, reverse=False), replace(last, start=20)):
                    found, wanted = heads.select(each), log.select(each)
                    assert [it.index for it in found] == [it.index for it in wanted]


def test_a_known_head_is_not_read_again():
    log = log_of(step("1", "a"), step("2", "a"))
    heads = KnownHeads(log_of())
    heads.take(log.select(Selection(content=False)))
    last = heads.at(log.size()).first(Selection(episode="e", reverse=True, content=False))
    assert last.event.id == "2"
