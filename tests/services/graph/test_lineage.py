"""Lineage against a plain walk over the events, on random graphs."""

import random

import pytest

from deedlog.log import Selection
from deedlog_services.graph.lineage import trace
from deedlog_services.graph.projection import GraphProjection
from tests.support.logs import write_log

ARTIFACTS = "abcdef"


def projected(folder, events):
    log = write_log(folder / "log", events)
    (projection := GraphProjection(folder, log)).apply(log.select(Selection(content=False)))
    return projection.lineage.path


def step(episode, id, **fields):
    return {"episode": episode, "id": id, "type": "decision", "agent": "a", "parents": []} | fields


def test_a_citation_joins_a_source_to_what_followed(tmp_path):
    index = projected(
        tmp_path,
        [
            step("A", "write", used=["doc"], generated=["memo"]),
            step("B", "decide", cites=["memo"]),
            step("B", "pay", parents=["decide"], generated=["payment"]),
        ],
    )
    back, onward = trace(index, "payment"), trace(index, "doc", forward=True)
    assert (back["artifacts"], onward["artifacts"]) == (["doc", "memo"], ["memo", "payment"])
    assert [it["event"] for it in back["versions"] if it["artifact"] == "memo"] == ["write"]
    assert {it["basis"] for it in back["events"] + onward["events"]} == {"recorded"}


def random_events(chance):
    events = []
    for number in range(24):
        named = {
            it: chance.sample(ARTIFACTS, chance.random() < 0.4)
            for it in ("used", "cites", "generated")
        }
        parents = chance.sample(events, min(number, chance.random() < 0.4))
        refs = [{"episode": it["episode"], "id": it["id"]} for it in parents]
        events.append(step(chance.choice("PQRS"), str(number), parents=refs, **named))
    return events


def causes_of(events):
    def producer(at, name):
        made = [n for n in range(at) if name in events[n]["generated"]]
        own = [n for n in made if events[n]["episode"] == events[at]["episode"]]
        return (own or made)[-1:]

    def cited(at, name):
        for n in range(at, -1, -1):
            if events[n]["episode"] == events[at]["episode"]:
                if n < at and name in events[n]["generated"]:
                    return [n]
                if name in events[n]["used"]:
                    return producer(n, name)
        return producer(at, name)

    return [
        {int(ref["id"]) for ref in event["parents"]}
        | {n for name in event["used"] for n in producer(at, name)}
        | {n for name in event["cites"] for n in cited(at, name)}
        for at, event in enumerate(events)
    ]


@pytest.mark.parametrize("seed", range(25))
def test_lineage_reaches_what_a_plain_walk_reaches(seed, tmp_path):
    events = random_events(random.Random(seed))
    index, causes = projected(tmp_path, events), causes_of(events)
    for name in {
        it for event in events for it in event["used"] + event["cites"] + event["generated"]
    }:
        before = {at for at, it in enumerate(events) if name in it["generated"]}
        after = {at for at, it in enumerate(events) if name in it["used"] + it["cites"]}
        for at in range(len(events)):
            after |= {at} if causes[at] & after else set()
            before |= causes[-1 - at] if len(events) - 1 - at in before else set()
        for forward, expected in ((False, before), (True, after)):
            found = trace(index, name, forward=forward)["events"]
            assert {int(it["event"]) for it in found} == expected, (name, forward)
