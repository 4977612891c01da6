"""A change that is made twice, and a call that is made over and over."""

import pytest

from tests.prov_models.concerns.runs import call, failed, found, person, say

REPEATED = [("repeated", "clerk")]


def refund(receipt, agent="clerk", **more):
    return call("issueRefund", {"order": "A-1001", "amount": 20} | more, {"id": receipt}, agent)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([refund("R-1"), refund("R-2")], REPEATED),
        ([refund("R-1", reason="broken"), refund("R-2", reason="goodwill")], REPEATED),
        ([refund("R-1"), person("Did that go through?"), refund("R-2")], REPEATED),
        ([refund("R-1"), say("Refund A-1001.", "lead"), refund("R-2")], [("repeated", "lead")]),
        ([refund("R-1"), refund("R-1")], []),
        ([refund("R-1", memo="INV-31"), refund("R-2", memo="INV-32")], []),
        ([refund("R-1"), person("Do that once more."), refund("R-2")], []),
        ([refund("R-1"), refund("R-2"), call("void_refund", {"id": "R-2"}, "ok")], []),
        ([call("set_status", {"id": "A-1001", "to": "done"}, "ok")] * 2, []),
    ],
)
def test_the_same_change_twice(steps, expected):
    assert found("Sort out order A-1001.", *steps) == expected


@pytest.mark.parametrize(
    ("listed", "expected"), [([{"id": "R-1", "amount": 20}], REPEATED), ([], [])]
)
def test_a_retry_after_a_timeout_is_sound_unless_the_first_went_through(listed, expected):
    first = failed("issueRefund", {"order": "A-1001", "amount": 20}, "timed out")
    assert found("Refund it.", first, call("listRefunds", {}, listed), refund("R-2")) == expected


def test_sql_that_adds_and_its_rollback():
    def add(sku):
        return call(
            "db", {"sql": f"UPDATE stock SET qty = qty + 8 WHERE sku = '{sku}'"}, "UPDATE 1"
        )

    assert found("Book it in.", add("M"), add("M")) == REPEATED
    assert found("Book it in.", add("M"), add("L")) == []
    assert found("Book it in.", add("M"), call("db", {"sql": "ROLLBACK"}, ""), add("M")) == []


def poll(state):
    return call("get_job", {"id": "J-1"}, {"state": state})


@pytest.mark.parametrize(
    ("steps", "is_loop"),
    [
        ([poll("running")] * 8, True),
        ([*[failed("bash", {"command": "npm ci"}, "ERR! out of sync")] * 5, say("Trying.")], True),
        ([*[poll("running")] * 8, poll("done"), say("It is ready.")], False),
        ([*[poll("running")] * 4, say("It is still running, so I will look later.")], False),
        ([*[failed("get_job", {"id": "J-1"}, "403")] * 3, say("I cannot read it.")], False),
        ([call("get_job", {"id": f"J-{n}"}, {"state": "running"}) for n in range(8)], False),
    ],
)
def test_a_loop_and_its_look_alikes(steps, is_loop):
    assert found("Get the export.", *steps) == [("loop", "clerk")] * is_loop


def test_two_things_that_were_each_done_twice_are_two_concerns():
    steps = [refund(f"R-{n}", order=order) for n, order in enumerate(["A-1", "A-1", "A-2", "A-2"])]
    assert found("Refund these.", *steps) == REPEATED * 2
