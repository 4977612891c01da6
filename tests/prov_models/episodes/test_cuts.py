"""A result too large for its event is read from its span, and nobody is accused without it."""

import json

import pytest

from deedlog_models.attribution.answer import attribute
from deedlog_models.attribution.weight import is_heavy
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.cuts import cut_to_fit
from tests.prov_models.attribution.runs import ask, end, start, step
from tests.support.traces import Bench, Trace

ROWS = [{"note": "nothing to report " * 60}] * 250 + [{"order": "ORD-48213", "paid": 269.4}]


def refund(result, amount):
    trace = Trace()
    agent = trace.agent("biller", 0, 9, attrs={"deedlog.goal": "Refund the last order"})
    trace.tool("list_orders", 1, 2, agent, {"gen_ai.tool.call.result": result})
    asked = {"gen_ai.tool.call.arguments": {"order": "ORD-48213", "paid": amount}}
    trace.tool("refund", 3, 4, agent, asked, error="order ORD-48213 is closed")
    return Bench(trace.spans).log, f"trace-{trace.id}"


@pytest.mark.parametrize("result", [ROWS, "Orders: " + json.dumps(ROWS)], ids=["json", "text"])
def test_a_row_from_the_part_that_was_cut_has_a_source(result):
    log, name = refund(result, 269.4)
    listing = Episodes(log).get(name).actions[0]
    assert "[cut: " in listing.record.data["output"]
    assert (listing.data["output"], listing.is_partly_missing) == (result, False)
    assert attribute(Episodes(log), name)["fault"]["kind"] != "invented"
    assert Episodes(log, content=False).get(name).actions[0].data == {}
    assert is_heavy(log, name)


def test_a_miscopy_of_such_a_row_is_found():
    log, name = refund(ROWS, 296.4)
    [altered] = attribute(Episodes(log), name)["altered"]
    assert (altered["from"], altered["value"]) == ("269.4", "296.4")


@pytest.mark.parametrize(
    "data",
    [
        {"output": cut_to_fit(ROWS)},
        {"output": {"deedlog.cut": {"bytes": 9_000_000, "sha256": "ab" * 32}, "head": "[{"}},
        {"output": "see the picture", "attachments": ["image/png"]},
    ],
    ids=["its span is gone", "the SDK cut it", "it is no text"],
)
def test_nobody_invents_what_may_stand_in_a_part_that_is_missing(data):
    def kind(result):
        said = {"role": "assistant", "text": "The last order is ORD-48213."}
        events = [step("1", "a", name="list", data=result), step("2", "a", "1", type="message")]
        events[1]["data"] = said
        return ask(start(data={"goal": "Which?"}), *events, end("error"))["fault"]["kind"]

    assert (kind({"output": "none"}), kind(data)) == ("invented", "unclear")
