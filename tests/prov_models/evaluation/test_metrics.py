from datetime import UTC, datetime, timedelta

import pytest

from deedlog.format.acts import Thresholds
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.evaluations import latest
from deedlog_models.evaluation.making import evaluate
from tests.prov_models.evaluation.runs import failed, plan, review, run, tool, within
from tests.support.logs import write_log


@pytest.fixture
def score(tmp_path):
    def score(events, name="e", **thresholds):
        return evaluate(Episodes(write_log(tmp_path, events)), name, Thresholds(**thresholds))

    return score


def test_the_worked_example_of_the_docs(score):
    bare = {"type": "tool", "name": "drive"}
    steps = ["route", failed("load"), tool("load", recovers=["s2"]), "check", bare]
    found = score(run("e", *steps, optimal_steps=4))
    assert (found["pei"], found["frr"], found["certified"]) == (0.8, 1.0, True)
    assert found["ti"] == pytest.approx(1 + 4 * (1 + 0.8 + 1) / 3)
    assert (found["reasons"], found["index"], found["state"]) == ([], None, "ended")


@pytest.mark.parametrize(
    ("steps", "start", "pei", "basis"),
    [
        ("ab", {"optimal_steps": 5}, 1.0, "declared"),
        ("abcd", {"optimal_steps": 1, "steps": ["a", "b"]}, 0.25, "declared"),
        ([plan("a"), *"abcd"], {"steps": ["a", "b"]}, 0.5, "declared"),
        ("", {"optimal_steps": 0}, 1.0, "declared"),
        ("a", {"steps": []}, 0.0, "declared"),
        ([plan(*"abc"), plan("a"), *"abcd"], {}, 0.75, "plan"),
        ("ab", {}, None, None),
    ],
)
def test_pei_and_its_basis(score, steps, start, pei, basis):
    found = score(run("e", *steps, **start))
    assert (found["pei"], found["pei_basis"], found["frr"]) == (pei, basis, None)


def test_history_takes_three_earlier_successes_of_the_task(score):
    events = [
        *run("quit", "a", task="t", outcome="error"),
        *run("other", "a", task="u"),
        *run("overruled", "a", task="t"),
        *within("overruled", review("error")),
        *run("running", "a", review("ok"), task="t", outcome=None),
        *run("approved", "a", review("ok"), task="t", outcome="error"),
        *run("first", *"abc", task="t"),
        *run("second", *"ab", task="t"),
        *run("third", plan(*"abc"), *"abcd", task="t"),
        *run("fourth", plan(*"abc"), *"abcd", task="t"),
        *run("boastful", *"abcd", task="t", optimal_steps=4),
        *run("modest", *"abcd", task="t", optimal_steps=2),
        *run("later", "a", task="t"),
        *within("fourth", review("ok")),
    ]
    assert score(events, "third")["pei_basis"] == "plan"
    assert [score(events, "fourth")[name] for name in ("pei", "pei_basis")] == [0.5, "history"]
    assert score(events, "boastful")["flags"] == [
        "history contradicts the declared optimum of 4: an earlier success took 2"
    ]
    assert score(events, "modest")["flags"] == []


def test_frr_counts_recovered_failures(score):
    steps = [failed("a"), tool("b", recovers=["s1"]), failed("c"), "c", failed("d"), failed("e")]
    found = score(run("e", *steps, outcome="error"))
    assert (found["frr"], found["recovered"], found["recovered_by_inference"]) == (0.5, 2, 1)


def test_ti_ignores_how_well_it_went(score):
    bad = run("bad", tool("a", status="error"), *"bcd", optimal_steps=1, outcome="error")
    assert score(bad, "bad")["ti"] == score(run("e", "a", optimal_steps=1))["ti"] == 5


@pytest.mark.parametrize(
    ("events", "shares"),
    [
        (run("e", tool("a", parents=["gone"]), optimal_steps=1), (3 / 4, 1, 1)),
        (run("e", tool("a", dropped=1), optimal_steps=1), (3 / 4, 1, 1)),
        (run("e", plan("a"), "a")[1:], (3 / 4, 1, 1)),
        (run("e", "a", optimal_steps=1, outcome=None), (3 / 4, 1, 2 / 3)),
        (run("e", plan("a"), "a", tool("b", data={"input": 1})), (1, 1 / 2, 1)),
        (run("e", tool("a", data=None, used=["x"], generated=["y"])), (1, 1, 2 / 3)),
    ],
)
def test_each_share_of_ti(score, events, shares):
    found = score(events)
    assert tuple(found["transparency"].values()) == pytest.approx(shares)
    assert found["ti"] == pytest.approx(1 + 4 * sum(shares) / 3)


BARE = tool("x", data=None)


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        (run("e", *"abcde", optimal_steps=4), None),
        (run("e", *map(str, range(24)), optimal_steps=19), "PEI 0.7917 is below 0.8"),
        (run("e", "a", *[BARE] * 3, optimal_steps=4), None),
        (run("e", "a", *[BARE] * 4, optimal_steps=5), "TI 3.933 is below 4"),
        (run("e", "a", optimal_steps=1, outcome="error"), "the outcome is error, not ok"),
        (run("e", "a"), "PEI is unknown: there is no declared optimum, history or plan"),
    ],
)
def test_certification_on_both_sides_of_each_threshold(score, events, reason):
    found = score(events)
    assert (found["certified"], found["reasons"]) == (not reason, [reason] if reason else [])


@pytest.mark.parametrize(
    ("later", "certified"),
    [
        ([], False),
        ([review("ok", "r2", parents=["s2"])], False),
        ([review("ok", "r2", parents=["s1"], name="appeal")], False),
        ([review("ok", "r2", parents=["s1"])], True),
        ([review("ok", "r2", parents=["review"], name="override")], True),
        ([review("ok", "r2", parents=["s2"], supersedes="review")], True),
        ([tool("redo", id="redo", agent="driver", recovers=["s1"])], True),
    ],
)
def test_a_failed_review_stands_until_it_is_answered(score, later, certified):
    events = run("e", "a", "b", optimal_steps=3)
    found = score([*events, *within("e", review("error", parents=["s1"]), *later)])
    assert (found["outcome"], found["certified"]) == ("ok", certified)


@pytest.mark.parametrize(
    ("outcome", "later", "reasons"),
    [
        (None, [], ["the episode has not ended"]),
        ("error", [], ["it ended in error after the review that passed it"]),
        ("error", [review("ok", "r2")], []),
        ("ok", [], []),
    ],
)
def test_an_approval_on_the_way_does_not_certify_what_follows(score, outcome, later, reasons):
    events = run("e", "a", review("ok", name="approval"), "b", optimal_steps=2, outcome=outcome)
    found = score([*events, *within("e", *later)])
    assert (found["certified"], found["reasons"]) == (not reasons, reasons)


APPEAL = review(None, "appeal", name="appeal")


@pytest.mark.parametrize("named", [["end", "appeal"], ["appeal"]])
def test_an_episode_that_was_overridden_on_appeal_can_be_approved_again(score, named):
    events = run("e", "a", optimal_steps=1)
    events += within("e", APPEAL, review("error", "r1", name="override", parents=named))
    assert "a failed review is left standing" in score(events)["reasons"]
    assert score([*events, *within("e", review("ok", "r2", name="approval"))])["certified"]


def test_the_answer_to_an_incident_gives_a_run_with_no_end_its_outcome(score, tmp_path):
    events = run("e", "a", outcome=None) + within("e", review(None, "flag", name="incident"))
    events += within("e", APPEAL | {"parents": ["flag"]})

    def still_open():
        return [it.id for it in Episodes(write_log(tmp_path, events)).get("e").open_requests]

    assert still_open() == ["flag", "appeal"]
    events += within("e", review("error", name="confirmation", parents=["flag"]))
    assert (still_open(), score(events)["outcome"]) == (["appeal"], "error")


def test_a_failed_review_in_another_episode_counts(score):
    audit = within("audit", review("error", parents=[{"episode": "e", "id": "s1"}]))
    found = score([*run("e", "a", optimal_steps=1), *audit])
    assert found["reasons"] == ["a failed review is left standing"]
    assert found["as_of"] == found["head"] + 1


def test_an_episode_that_never_ends_is_open_and_then_stale(score, tmp_path):
    events = run("e", "a", outcome=None)
    assert score(events)["state"] == "open"
    later = datetime.now(UTC) + timedelta(days=30)
    assert latest(write_log(tmp_path, events), "e", later)["state"] == "stale"


def test_each_agent_role_and_team_has_its_own_figures(score):
    loader = {"agent": "loader", "role": "hands", "team": "fleet"}
    steps = [plan("a", "b"), tool("a", team="fleet"), failed("b", **loader), tool("b", **loader)]
    found = score(run("e", *steps))
    figures = {row["name"]: (row["pei"], row["frr"]) for row in found["agents"]}
    assert figures == {"driver": (1.0, None), "loader": (0.5, 1.0)}
    assert [row["name"] for row in found["roles"]] == [None, "hands"]
    assert found["teams"][-1]["pei"] == 2 / 3


@pytest.mark.parametrize("halt", ["call_declined", "call_stopped"])
def test_a_call_that_was_declined_or_stopped_is_no_action(score, halt):
    halted = tool("b", status="error", error_type=halt)
    found = score(run("e", "a", halted, "b", steps=["a", "b"]))
    assert (found["actions"], found["pei"]) == (2, 1.0)
    assert [(agent["actions"], agent["pei"]) for agent in found["agents"]] == [(2, 1.0)]


@pytest.mark.parametrize("halt", ["call_declined", "call_stopped"])
def test_a_call_that_was_declined_or_stopped_is_no_part_of_historys_optimum(score, halt):
    halted = tool("b", status="error", error_type=halt)
    earlier = [event for name in "xyz" for event in run(name, "a", halted, "b", task="t")]
    found = score([*earlier, *run("e", *"abcd", task="t")])
    assert (found["optimal"], found["pei"], found["pei_basis"]) == (2, 0.5, "history")
