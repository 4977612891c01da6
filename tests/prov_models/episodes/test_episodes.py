import gc
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.format.records import Record, build_leaf
from deedlog.format.statements import parse_submission
from deedlog.log import MemoryLog
from deedlog_models.episodes.assembly import Episodes

A, B = "a" * 64, "b" * 64


def model(*events):
    log, lengths = MemoryLog(), {}
    for index, given_ in enumerate(events):
        event = {"episode": "e", "type": "tool", "agent": "a"} | given_
        source = event.pop("source", "s")
        seq = lengths[event["episode"]] = lengths.get(event["episode"], -1) + 1
        made = parse_submission(event)
        leaf = build_leaf(made, index=index, recorded_at="", source=source, seq=seq, prev=None)
        log.add(Record(index, leaf, made.salt, made.content))
    return Episodes(log)


def episode(*events):
    return model(*events).get("e")


def links(found, id):
    """What an event depends on, with a "?" where that is inferred."""
    return {
        f"{'' if link.to.episode == found.name else link.to.episode + '/'}{link.to.id}"
        + "?" * link.inferred
        for link in found.nodes[id].links
    }


def end(**fields):
    return {"id": "end", "type": "episode.ended", "agent": None} | fields


def test_without_parents_a_step_follows_its_own_source():
    found = episode({"id": 1}, {"id": 2, "source": "t"}, {"id": 3}, {"id": 4, "parents": []}, end())
    assert [links(found, id) for id in "1234"] == [set(), set(), {"1?"}, set()]
    assert links(found, "end") == {"2?", "3?", "4?"}


def test_a_child_that_arrives_first_closes_no_cycle():
    found = episode({"id": "child", "parents": ["parent"]}, {"id": "parent"})
    assert list(found.nodes) == ["parent", "child"]
    assert (links(found, "parent"), found.findings) == (set(), ())


def test_oddities_are_findings():
    found = episode(
        {"id": 1, "parents": [2]},
        {"id": 2, "parents": [1], "time": "2026-01-02T00:00:00Z"},
        {"id": 3, "parents": [2, "lost"], "time": "2026-01-01T00:00:00Z"},
    )
    assert {(each.kind, each.event) for each in found.findings} == {
        ("cycle", "1"),
        ("missing parent", "3"),
        ("backward clock", "3"),
    }


def test_only_the_same_source_supersedes():
    found = episode(
        {"id": 1, "status": "error"},
        {"id": 2, "parents": [1]},
        {"id": 3, "supersedes": 1},
        {"id": 4, "supersedes": 2, "source": "other"},
    )
    assert list(found.nodes) == ["3", "2", "4"]
    assert (links(found, "2"), found.failures) == ({"3"}, [])


def test_a_digest_finds_its_version_even_if_that_comes_later():
    episodes = model(
        {"episode": "old", "id": 1, "generated": [{"id": "doc", "sha256": A}]},
        {"id": 1, "used": [{"id": "doc", "sha256": B}]},
        {"episode": "new", "id": 1, "generated": [{"id": "doc", "sha256": B}]},
    )
    assert links(episodes.get("e"), "1") == {"new/1"}


def test_without_a_digest_the_latest_earlier_version_holds():
    found = episode(
        {"episode": "x", "id": 1, "generated": ["doc"]},
        {"episode": "y", "id": 1, "generated": ["doc"]},
        {"id": 1, "parents": [], "used": ["doc"], "generated": ["doc"]},
        {"id": 2, "parents": [], "used": ["doc"]},
        {"episode": "z", "id": 1, "generated": ["doc"]},
    )
    assert (links(found, "1"), links(found, "2")) == ({"y/1?"}, {"1"})


def test_a_use_never_means_a_descendants_output():
    version = [{"id": "doc", "sha256": A}]
    found = episode(
        {"id": 1, "used": version, "generated": version},
        {"episode": "x", "id": 1, "parents": [{"episode": "e", "id": 1}], "generated": version},
    )
    assert links(found, "1") == set()


def test_role_and_team_come_from_earlier_events_and_then_the_declaration():
    found = episode(
        {"id": 0},
        {"episode": "d", "id": 1, "type": "agent.declared", "role": "clerk", "team": "ops"},
        {"id": 1},
        {"id": 2, "role": "lead"},
        {"id": 3},
    )
    assert [node.party[1:] for node in found.steps] == [
        (None, None),
        ("clerk", "ops"),
        ("lead", "ops"),
        ("lead", "ops"),
    ]


@pytest.mark.parametrize(
    ("review", "outcome"),
    [
        ({}, "error"),
        ({"parents": ["end"]}, "error"),
        ({"parents": [1]}, "ok"),
        ({"name": "appeal"}, "ok"),
        ({"status": None}, "ok"),
    ],
)
def test_which_reviews_override_the_outcome(review, outcome):
    verdict = {"id": "r", "type": "review", "status": "error"} | review
    assert episode({"id": 1}, end(status="ok"), verdict).outcome == outcome


def test_an_appeal_is_open_until_a_review_names_it():
    appeal = {"id": "p", "type": "review", "name": "appeal"}
    answer = {"id": "r", "type": "review", "parents": ["p"], "status": "ok"}
    assert [each.id for each in episode(appeal).open_requests] == ["p"]
    assert episode(appeal, answer).open_requests == []


@pytest.mark.parametrize(
    ("then", "outcome", "how"),
    [
        ({"recovers": [1]}, "error", "recovers"),
        ({"recovers": [1], "status": "error"}, "error", None),
        ({"name": "t", "data": {"input": 1}}, "error", "retry"),
        ({"name": "t", "data": {"input": 2}}, "error", None),
        ({"name": "other"}, "ok", None),
        ({"name": "other", "agent": "b"}, "ok", None),
    ],
)
def test_recovery(then, outcome, how):
    failed = {"id": 1, "name": "t", "status": "error", "data": {"input": 1}}
    recovery = episode(failed, {"id": 2} | then, end(status=outcome)).recoveries.get("1")
    assert (recovery and recovery.how) == how


def test_a_policy_is_cleared_only_on_the_record():
    violated = {"id": 1, "type": "policy", "status": "error"}
    override = {"id": "r", "type": "review", "name": "override", "parents": [1]}
    assert episode(violated, {"id": 2}, end(status="ok")).recoveries == {}
    assert episode(violated, override).recoveries["1"].how == "override"


def test_unknown_usage_is_not_zero():
    usage = episode(*({"id": n, "usage": {"input_tokens": 2}} for n in range(2))).usage
    assert usage == {"input_tokens": 4}


ids = st.integers(0, 7)
artifacts = st.lists(
    st.fixed_dictionaries({"id": st.sampled_from("xy"), "sha256": st.sampled_from([None, A])}),
    max_size=2,
)
tangles = st.fixed_dictionaries(
    {"used": artifacts, "generated": artifacts, "source": st.sampled_from("st")},
    optional={
        "parents": st.lists(ids, max_size=3),
        "supersedes": ids,
        "type": st.sampled_from(["episode.ended", "review"]),
    },
)


@given(st.lists(tangles, min_size=1, max_size=8))
def test_however_tangled_every_event_comes_after_its_causes(events):
    events = [
        event | {"id": n} | ({"supersedes": None} if event.get("supersedes") == n else {})
        for n, event in enumerate(events)
    ]
    found = episode(*events)
    assert len(found.nodes) + len(found.replaced) == len(events)
    seen = set()
    for node in found.nodes.values():
        assert {link.to.id for link in node.links} <= seen
        seen.add(node.id)


def test_what_was_read_is_freed_without_the_garbage_collector():
    episodes = model({"id": 1})
    gc.disable()
    try:
        kept = weakref.ref(episodes.get("e"))
        del episodes
        assert kept() is None
    finally:
        gc.enable()
