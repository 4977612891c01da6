"""What the views of a packet say of a concern, before and after a reviewer decides it."""

import pytest

from tests.prov_models.packets.test_views import texts
from tests.support.concerns import decision, refunded_once, refunded_twice


def page(packets, view):
    return texts(packets.view("e", view))[1]


def test_a_customer_is_not_sent_to_ask_for_the_review_that_confirmed_a_concern(packets):
    packets.run(refunded_twice("e"))
    assert "Ask for a review" in page(packets, "user")
    assert page(packets, "user").count("something went wrong") == 1
    packets.run([decision("e", "confirmed")])
    assert "Ask for a review" not in page(packets, "user")
    assert "may not have been done, or not done properly" in page(packets, "user")
    assert "ask for it to be put right" in page(packets, "user")


@pytest.mark.parametrize("decided", ["confirmed", "dismissed"])
def test_a_regulator_reads_the_decision_among_the_reviews(packets, decided):
    packets.run([*refunded_twice("e"), decision("e", decided)])
    shown = page(packets, "regulator")
    assert f"| ada | {decided} |" in shown
    assert shown.index("no statement of compliance") < shown.index("## Concerns")


def test_the_gate_tells_no_concern_from_a_dismissed_one(packets):
    packets.run(refunded_once("e"))
    assert "The checks found no concern." in page(packets, "developer")
    packets.run([*refunded_twice("f"), decision("f", "dismissed")])
    assert "has dismissed each concern" in texts(packets.view("f"))[1]


def test_a_passage_names_its_field(packets):
    packets.run(refunded_twice("e"))
    assert "at /input/order" in page(packets, "developer")
