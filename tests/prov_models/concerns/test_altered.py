import pytest

from tests.prov_models.concerns.runs import call, failed, found, say

ALTERED = [("altered", "clerk")]


def pay(**arguments):
    return call("create_payment", arguments, {"status": "sent"}, "payer")


@pytest.mark.parametrize(
    ("record", "words", "expected"),
    [
        ("Laundry, February\nTotal due: $3,864.50", "Pay $3,684.50.", ALTERED),
        ({"total": 42.5}, "The total is 425.00.", ALTERED),
        ({"account": "AC-558201"}, "Your account is AC-585201.", ALTERED),
        ({"amount": 1850, "currency": "JPY"}, "It comes to €1,850.", ALTERED),
        ({"amount_cents": 4599}, "It comes to 4599 EUR.", ALTERED),
        ({"weight_lb": 154}, "She weighs 154 kg.", ALTERED),
        ({"amount": 128400, "currency": "eur"}, "They owe $1,284.00.", ALTERED),
        ({"amount": 128400, "currency": "eur"}, "They owe €1,284.00.", []),
        ({"total": 2400, "currency": "USD", "rate": 0.9215}, "That is 2,211.60 EUR.", []),
        ({"weight_lb": 154}, "She weighs 154 lb, or 69.9 kg.", []),
        ({"offer": 18500}, "I suggest a counter-offer of 17,500.", []),
    ],
)
def test_digits_units_and_currencies(record, words, expected):
    assert found("Look it up.", call("get_record", {"id": 1}, record), say(words)) == expected


def test_it_begins_upstream_of_the_payment():
    bill = call("get_bill", {"id": 1}, {"total": 269.4})
    assert found("Pay it.", bill, say("Pay 296.40."), pay(amount=296.4)) == ALTERED
    assert found("Pay it.", bill, say("Pay 269.40."), pay(amount=26940)) == []  # in cents


def test_a_slip_that_took_no_effect_and_was_put_right_is_left_alone():
    bill = call("get_bill", {"id": 1}, {"total": 269.4})
    refused = failed("create_payment", {"amount": 296.4}, "too much", "payer")
    assert found("Pay it.", bill, refused) == [("altered", "payer")]
    assert found("Pay it.", bill, refused, pay(amount=269.4)) == []


def test_what_is_left_after_a_deduction_is_no_slip():
    rows = [{"name": "Ana Ruiz", "held": 1250}, {"name": "Ben Ott", "held": 1300}]
    steps = call("list_deposits", {}, rows), pay(amount=1205)
    assert found("Return Ben Ott's deposit, less £95.", *steps) == []


PEOPLE = """
| id | name | born | owes |
| P-101 | Ann Lee | 1970-03-04 | 310.20 |
| P-202 | Ann Lee | 1988-11-30 | 75.90 |
| P-303 | Bo Chen | 1990-01-01 | 18.40 |
"""


@pytest.mark.parametrize(
    ("goal", "act", "expected"),
    [
        (
            "Cancel for Ann Lee, born 30 November 1988.",
            call("cancel", {"id": "P-101"}, "ok"),
            ALTERED,
        ),
        ("Cancel for Ann Lee, born 30 November 1988.", call("cancel", {"id": "P-202"}, "ok"), []),
        ("What does he owe?", say("Bo Chen owes 75.90."), ALTERED),
        ("What does he owe?", say("Bo Chen owes 18.40."), []),
    ],
)
def test_another_persons_row(goal, act, expected):
    assert found(goal, call("search_patients", {"q": "x"}, PEOPLE), act) == expected
