"""Attribution as users reach it: over HTTP and NATS, and from the command line."""

import csv
import io
import json

import nats
import pytest

from deedlog.counterfactuals import Change, measure
from deedlog.errors import InvalidInput, NotFound
from tests.prov_models.attribution.runs import end, episode, failed, review, step
from tests.support.harness import Running

BILL = "bills/17 ü"
EVENTS = [
    *episode(
        "quote",
        failed("q1", "=pricer", role="quoter", team="sales", data={"error": "\x1b[2Jtimeout"}),
        step("q2", "clerk", "q1", team="sales", generated=["quote"]),
        end("ok", "q2"),
    ),
    *episode(
        BILL,
        step("b0", "biller", team="finance"),
        failed("b1", "biller", used=["quote"]),
        step("b2", "biller", "b0", "b1"),
        end("error", "b2"),
    ),
    *(
        event
        for name in ("silent", "replayed")
        for event in episode(name, step("1", "ann"), step("2", "bob", "1"), end("ok", "2"))
    ),
]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attribution") / "data"
    with Running(folder, only="ledger,gateway,explainer,summaries") as running:
        running.publish(EVENTS)
        yield running


async def test_http_and_nats_give_the_same_answers(ledger):
    connection = await nats.connect(ledger.nats)

    async def ask(**asked):
        subject = "deedlog.main.query.attribution"
        return json.loads((await connection.request(subject, json.dumps(asked).encode(), 60)).data)

    try:
        assert await ask(episode=BILL) == ledger.client.attribution(BILL)
        assert await ask(level="team") == ledger.client.get("/v1/attribution", level="team")
        assert (await ask(episode=BILL, depth=0))["fault"]["event"] == "b1"
        assert (await ask(episode="nope"))["status"] == 404
        assert "'episode' is required" in (await ask())["detail"]
    finally:
        await connection.close()


def test_bad_questions_are_named(ledger):
    with pytest.raises(NotFound, match="no event or artifact"):
        ledger.client.attribution(BILL, target="nope")
    with pytest.raises(InvalidInput, match="depth"):
        ledger.client.attribution(BILL, depth=-1)
    for name in ("level", "since", "format"):
        with pytest.raises(InvalidInput, match=name):
            ledger.client.get("/v1/attribution", **{name: "nonsense"})
    assert "needs an episode" in ledger.cli("attribute", "--assume-bad", status=2).stderr


def test_attribute_prints_the_fault_first_and_no_control_character(ledger):
    text = ledger.cli("attribute", BILL).stdout
    assert "Fault (recorded): =pricer (role quoter, team sales), at q1 in quote" in text
    assert "Path (recorded): q1 in quote > q2 in quote > b1 > b2 > end" in text
    assert "\x1b" not in text


def test_figures_across_episodes_as_a_table_and_as_csv(ledger):
    assert "sales" in ledger.cli("attribute", "--level", "team").stdout
    first = next(csv.DictReader(io.StringIO(ledger.cli("attribute", "--csv").stdout)))
    assert [first[it] for it in ("name", "failures_originated", "harm_rate_n")] == [
        "'=pricer",
        "1",
        "1",
    ]


def test_show_keeps_to_what_was_asked(ledger):
    def shown(*flags):
        return [event["id"] for event in ledger.json("show", BILL, *flags)["events"]]

    assert shown("--errors") == ["b1", "end"]
    assert shown("--around", "b0", "--context", 1) == ["b0", "b1"]
    rows = ledger.cli("show", BILL, "--path").stdout.partition("\n\n")[2].splitlines()
    assert [row.split()[1] for row in rows[1:6]] == ["q1", "q2", "b1", "b2", "end"]


def test_a_study_is_recorded_once_and_names_the_fault(ledger):
    study = measure(bool, [Change("agent", "ann")])
    statuses = [study.record(ledger.client, "replayed", agent="lab")[0].status for _ in range(2)]
    fault = ledger.client.attribution("replayed", assume_bad=True)["fault"]
    assert (statuses, fault["agent"]) == (["recorded", "duplicate"], "ann")


def test_agreement_is_with_what_was_said_before_the_review(ledger):
    for name, rejected in (("agreed", "2"), ("missed", "1")):
        ledger.publish(episode(name, step("1", "ann"), failed("2", "bob", "1"), end("error", "2")))
        ledger.client.review(name, "error", parents=rejected, reason="this one", agent="qa")
    within = [step("1", "ann"), review("r", "qa", "error", "1"), end("error")]
    ledger.publish(episode("within", *within))
    found = ledger.client.agreement()
    shares = [found[name]["value"] for name in ("step", "step_in_three", "agent")]
    assert (found["episodes"], shares, found["complete"]) == (2, [0.5, 1, 0.5], True)
    assert ledger.client.attribution("missed")["fault"]["event"] == "1"
    assert "first suspect in 50% of 2" in ledger.cli("agreement").stdout
    assert ledger.json("agreement", "--limit", 2)["complete"] is False
