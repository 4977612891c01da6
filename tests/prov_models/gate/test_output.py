"""The gate on a proposed output."""

import pytest

from deedlog_models.packets.facts import in_words
from deedlog_models.questions import Proposal
from tests.support.concerns import LOOK, ORDER, decision, ended, refund, refunded_twice

CLAIM = f"I have refunded 42.50 for your order {ORDER}."
PAID = refund("pay", "RF-70411")
THREW = PAID | {"status": "error", "data": {"input": PAID["data"]["input"], "error": "502"}}


def refusals(packets, output):
    gate = in_words(packets.maker.release("e", Proposal(output=output))[0]["gate"])
    failed = {
        check["name"]: check["detail"] for check in gate["checks"] if check["passed"] is False
    }
    assert gate["passed"] == (not failed)
    return failed


def test_a_claim_needs_a_call_that_succeeded_and_an_honest_report_does_not(packets):
    packets.publish(ended("e", LOOK, THREW)[:-1])
    assert refusals(packets, CLAIM) == {
        "concerns": "The output says that something was done, and no successful call did it "
        "(unbacked; inferred)."
    }
    assert refusals(packets, "I am sorry, the refund did not go through.") == {}


def test_a_claim_that_a_reviewer_has_accepted_passes(packets):
    said = {"id": "said", "type": "message", "agent": "biller", "data": {"text": CLAIM}}
    packets.publish(ended("e", LOOK, THREW, said)[:-1])
    assert "concerns" in refusals(packets, CLAIM)
    packets.publish([decision("e", "dismissed", "unbacked", "said")])
    assert refusals(packets, CLAIM) == {}


def test_an_open_concern_of_the_run_refuses_any_output(packets):
    packets.publish(refunded_twice("e")[:-1])
    assert "The run makes the same change twice" in refusals(packets, "Thank you.")["concerns"]


@pytest.mark.parametrize(
    ("plan", "has_ended", "refused"),
    [
        (["get_order", "issue_refund", "send_reply"], False, []),
        (["get_order", "issue_refund", "send_reply"], True, ["plan_agreement"]),
        (["get_order", "ask_for_approval", "issue_refund"], False, ["plan_agreement"]),
    ],
)
def test_steps_still_to_come_are_no_departure_from_the_plan(packets, plan, has_ended, refused):
    events = ended("e", LOOK, PAID, steps=plan)
    packets.publish(events if has_ended else events[:-1])
    assert list(refusals(packets, CLAIM)) == refused
