import pytest

from deedlog_ledger.erasure.planning import ErasureTarget, plan_erasure
from deedlog_models.concerns.standing import standing_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation import evaluations
from tests.support.concerns import LOOK, decision, ended, refund, refunded_once, refunded_twice


def states(packets, name):
    return [concern.state for concern in standing_concerns(Episodes(packets.log), name)]


def evaluation(packets, name):
    return evaluations.RecordedEvaluation.latest(packets.log, name).facts


def test_only_the_last_review_of_that_kind_and_step_decides(packets):
    packets.publish(refunded_twice("e"))
    packets.publish([decision("e", "dismissed", kind="loop", id="other kind")])
    packets.publish([decision("e", "dismissed", at="look", id="other step")])
    assert states(packets, "e") == ["open"]
    packets.publish([decision("e", "dismissed"), decision("e", "confirmed")])
    assert states(packets, "e") == ["confirmed"]
    assert Episodes(packets.log).get("e").outcome == "ok"


@pytest.mark.parametrize(("receipt", "state"), [("RF-70412", "dismissed"), ("RF-99999", "open")])
def test_a_dismissal_lapses_if_its_step_is_corrected_to_say_something_else(packets, receipt, state):
    correction = refund("fixed", receipt) | {"episode": "e", "supersedes": "again"}
    packets.publish([*refunded_twice("e"), decision("e", "dismissed"), correction])
    assert states(packets, "e") == [state]


@pytest.mark.parametrize(("reviews", "left"), [([], []), (["confirmed"], ["confirmed"])])
def test_a_correction_takes_away_an_open_concern_and_not_a_confirmed_one(packets, reviews, left):
    packets.run([*refunded_twice("e"), *(decision("e", review) for review in reviews)])
    packets.run([LOOK | {"episode": "e", "id": "fixed", "supersedes": "again"}])
    assert states(packets, "e") == left
    assert ("concern" in evaluation(packets, "e")["reasons"]) == bool(left)


def test_a_run_with_a_concern_sets_no_optimum_for_its_task(packets):
    careful = [LOOK | {"id": f"look{n}", "name": f"get_part_{n}"} for n in range(4)]
    packets.run(refunded_twice("short", task="kettle", steps=None))
    for name in "abcd":
        packets.run(ended(name, *careful, refund("pay", "RF-70411"), task="kettle", steps=None))
    facts = evaluation(packets, "d")
    assert (facts["optimal"], facts["certified"]) == (5, True)
    assert evaluations.check(packets.log, "d")["result"] == "matches"


def test_a_run_that_was_erased_before_any_check_is_never_certified(packets):
    packets.publish(refunded_twice("e"))
    index = Episodes(packets.log).get("e").nodes["again"].index
    for batch in plan_erasure(packets.log, ErasureTarget(record=index)).batches("request"):
        packets.publish([act.event("tester", {}) for act in batch], "operator")
    for number in range(2):
        packets.run(
            [{"episode": "e", "id": number, "type": "review", "agent": "ada", "status": "ok"}]
        )
        assert evaluation(packets, "e")["reasons"] == ["content_unchecked"]
    assert packets.run(refunded_once("whole"))["evaluation"]["certified"]
