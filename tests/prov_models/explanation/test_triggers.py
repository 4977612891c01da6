import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deedlog.format.acts import Thresholds
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.explanation.triggers import EpisodeWatches
from tests.prov_models.evaluation.runs import failed, plan, review, run, tool
from tests.support.logs import write_log

VIOLATION = {"type": "policy", "name": "weight", "status": "error"}
TACTICAL = {"type": "plan", "mode": "tactical"}


def raised(log, restart=False):
    watches, thresholds = EpisodeWatches(log), ThresholdHistory(log)
    found = []
    for record in log.episode("e", content=False):
        watches = EpisodeWatches(log) if restart else watches
        found += [(each.event.id, each.kind) for each in watches.follow(record, thresholds)[1]]
    return found


def decision(confidence):
    return {"type": "decision", "confidence": confidence}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([plan(*"abc"), *"cab"], []),
        ("abc", []),
        # 4/5 is exactly 0.2 below the peak, and 3/4 is more.
        ([plan(*"abcd"), *"abcd", "a"], []),
        ([plan(*"abc"), *"abc", *"aaa"], [("s5", "drift")]),
        (
            [plan(*"a" * 9), *"aaa", "x", *"aa", "x"],
            [("s5", "surprise"), ("s5", "drift"), ("s8", "drift")],
        ),
        ([plan("a"), *"xxy"], [("s2", "surprise"), ("s4", "surprise")]),
        ([plan(*"abcde"), *"abcd", tool(None)], []),
        ([plan("a", expected={"a": 0.05}), "a"], []),
        ([plan("a", expected={"a": 0.049}), "a"], [("s2", "surprise")]),
        ([{"type": "plan", "expected": {"a": 0.95}}, "b"], []),
        ([{"type": "plan", "expected": {"a": 0.96}}, "b"], [("s2", "surprise")]),
        ([decision(0.5), decision(None)], []),
        ([decision(0.49)], [("s1", "confidence")]),
        ([VIOLATION | {"status": "ok"}], []),
        ([VIOLATION, tool("a", recovers=["s1"])], [("s1", "policy")]),
        (
            [TACTICAL, TACTICAL, TACTICAL | {"mode": "strategic"}, TACTICAL],
            [("s1", "tactical"), ("s4", "tactical")],
        ),
        ([failed("a"), tool("b", agent="bystander")], []),
        ([failed("a"), tool("b", agent="mate", recovers=["s1"]), "c"], [("s2", "recovery")]),
        ([failed("a"), failed("a"), failed("a"), "a"], [("s2", "recovery")]),
        ([failed("a"), "a", failed("b"), "b"], [("s2", "recovery"), ("s4", "recovery")]),
        ([failed("a"), TACTICAL, tool("b", recovers=["s1"])], [("s2", "tactical")]),
        ([tool("b", recovers=["s2"]), failed("a"), "c"], []),
        ([plan("a", agent="mate"), plan("b"), tool("a", agent="mate"), "b"], []),
        ([decision(0.1), decision(0.2) | {"supersedes": "s1"}], [("s1", "confidence")]),
        ([decision(0.9), decision(0.2) | {"supersedes": "s1"}], [("s2", "confidence")]),
        ([{"type": "episode.ended"}, VIOLATION], []),
    ],
)
def test_each_trigger_fires_once_and_only_past_its_threshold(tmp_path, steps, expected):
    assert raised(write_log(tmp_path, run("e", *steps))) == expected


@pytest.mark.parametrize(
    ("steps", "pei", "mode"),
    [
        ([plan("a")], 1.0, "strategic"),
        (["a"], None, "strategic"),
        ([plan(*"a" * 7), *"a" * 10], 0.7, "strategic"),
        ([plan(*"a" * 9), *"a" * 13], 9 / 13, "tactical"),
        ([plan(*"abcd"), *"abc", failed("d")], 0.75, "tactical"),
        ([plan(*"abcd"), *"abc", failed("d"), "d"], 0.8, "strategic"),
        ([VIOLATION, "a"], None, "tactical"),
        ([VIOLATION, review("ok", name="override", parents=["s1"])], None, "strategic"),
        ([plan("a"), failed("a"), tool("a", supersedes="s2")], 1.0, "strategic"),
    ],
)
def test_running_pei_and_mode(tmp_path, steps, pei, mode):
    log = write_log(tmp_path, run("e", *steps, outcome=None))
    watch = EpisodeWatches(log).latest("e", ThresholdHistory(log))
    assert (watch.progress.pei, watch.mode(Thresholds())) == (pei, mode)


@pytest.mark.parametrize(
    ("steps", "failure", "drift"),
    [
        (["a"], None, None),
        ([failed("a")], "s1", None),
        ([failed("a"), "b"], "s1", None),  # the agent moved on, and `a` is still not done
        ([failed("a"), "b", "a"], None, None),
        ([failed("a"), "b", tool("c", recovers=["s1"])], None, None),
        ([VIOLATION, "a"], "s1", None),
        ([VIOLATION, review("ok", name="override", parents=["s1"])], None, None),
        ([plan("a"), "a", "a"], None, (1.0, 0.5)),
    ],
)
@pytest.mark.parametrize("last", [decision(0.1), TACTICAL])
def test_a_trigger_carries_the_trouble_that_still_stands(tmp_path, steps, last, failure, drift):
    log = write_log(tmp_path, run("e", *steps, last | {"id": "last"}, outcome=None))
    [trigger] = EpisodeWatches(log).latest("e", ThresholdHistory(log)).raised["last"]
    assert (trigger.failure and trigger.failure.id, trigger.drift) == (failure, drift)


STEPS = [
    *"abx",
    *(failed(name, kind) for name in "ab" for kind in ("timeout", "full")),
    plan(*"aab"),
    tool("b", agent="mate", recovers=["s2"]),
    tool("x", supersedes="s3"),
    TACTICAL,
    VIOLATION,
    decision(0.1),
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STEPS), max_size=12), st.integers(0, 5))
def test_a_restart_at_any_record_raises_the_same_triggers(steps, start_at):
    start, *events = run("e", *steps, steps=["a", "b"])
    events = [each for each in events if each["id"] != each.get("supersedes")]
    events.insert(start_at, start)
    with tempfile.TemporaryDirectory() as folder:
        log = write_log(Path(folder), events)
        assert raised(log) == raised(log, restart=True)


def test_a_flood_of_corrections_is_followed_in_linear_work_and_alike_after_a_restart(tmp_path):
    steps = run("e", *"a" * 1000, outcome=None)
    again = [it | {"id": f"again-{it['id']}", "supersedes": it["id"]} for it in steps[1:]]
    late = [VIOLATION | {"episode": "e", "id": "late", "agent": "worker"}]
    log = write_log(tmp_path, [*steps, *again, *late])
    records, select, read = log.episode("e", content=False), log.select, []
    log.select = lambda wanted: read.extend(page := select(wanted)) or page
    watches, thresholds = EpisodeWatches(log), ThresholdHistory(log)
    for record in records:
        watch, found = watches.follow(record, thresholds)
    assert len(read) < 20 * len(records)
    anew, found_anew = EpisodeWatches(log).follow(records[-1], thresholds)
    assert [each.kind for each in found] == ["policy"] and found_anew == found
    assert (anew.tools, vars(anew.ration)) == (watch.tools, vars(watch.ration))
