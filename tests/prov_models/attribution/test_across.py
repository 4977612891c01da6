import pytest

from tests.prov_models.attribution.runs import (
    ask,
    end,
    episode,
    failed,
    log_of,
    review,
    start,
    step,
)
from tests.support.rows import across


def hands(id, agent, to, *parents, type="delegation", **fields):
    return step(id, agent, *parents, type=type, to=[to], **fields)


def run(name, task, outcome, *work):
    opening = [start(task=task), hands("d", "lead", "worker", team="office")]
    return episode(name, *opening, *work, end(outcome))


def work(status, cost):
    usage = {"input_tokens": 10, "output_tokens": 5, "cost_usd": cost}
    return step("1", "worker", "d", status=status, team="floor", name="lift", usage=usage)


LOG = log_of(
    *run("fine", "x", "ok", work("ok", 1)),
    *run("mended", "x", "ok", work("error", 2), step("2", "fixer", "1", recovers=["1"])),
    *run("broken", "y", "error", work("error", 3), failed("2", "fixer", "1", team="crew")),
)


def survey(**asked):
    answer = across(LOG, **asked)
    return answer, {row["name"]: row for row in answer["rows"]}


def test_figures_of_a_worked_example():
    answer, rows = survey()
    worker, fixer = rows["worker"], rows["fixer"]
    assert answer["outcomes"] == {"ok": 2, "error": 1, "unknown": 0}
    assert (worker["episodes"], worker["failures_originated"]) == (3, 1)
    assert worker["harm_rate"] == pytest.approx(
        {"value": 2 / 3, "low": 0.2077, "high": 0.9385, "n": 3}, abs=1e-4
    )
    assert (worker["tokens"], worker["cost_usd"]) == (45, 6)
    assert worker["cost_usd_per_episode"]["value"] == 2
    assert (fixer["repair_rate"]["value"], fixer["recoveries"]) == (0.5, 1)
    assert fixer["recoveries_inferred"] == 0
    assert (fixer["failures_originated"], fixer["harm_rate"]["value"]) == (0, None)
    assert (fixer["tokens"], fixer["cost_usd"]) == (None, None)
    assert answer["handoffs"] == [{"from": "lead", "to": "worker", "delegations": 3, "messages": 0}]


def test_levels():
    answer, rows = survey(level="team")
    assert (rows["floor"]["failures_originated"], rows[None]["recoveries"]) == (1, 1)
    assert [(it["from"], it["to"]) for it in answer["handoffs"]] == [("office", "floor")]
    assert {name: row["errors"] for name, row in survey(level="tool")[1].items()} == {
        "lift": 2,
        "do_2": 1,
    }


@pytest.mark.parametrize(
    ("asked", "count", "complete"),
    [
        ({"task": "x"}, 2, True),
        ({"team": "crew"}, 1, True),
        ({"since": "2000-01-01"}, 3, True),
        ({"until": "2000-01-01"}, 0, True),
        ({"task": "x", "since": "2999-01-01"}, 0, True),
        ({"max_records": 1}, 1, False),
    ],
)
def test_filters(asked, count, complete):
    answer, _ = survey(**asked)
    assert (answer["episodes"], answer["complete"]) == (count, complete)


def found(*events):
    patterns = ask(*events, end("ok"))["patterns"]
    return [(it["kind"], it["agents"], it.get("settled_by")) for it in patterns]


def test_work_that_goes_round_twice_is_a_loop_and_work_handed_back_is_not():
    back = [hands("1", "a", "b"), hands("2", "b", "a", "1")]
    assert found(*back, step("3", "a", "2")) == []
    again = [hands("3", "a", "b", "2"), step("4", "b", "3")]
    assert found(*back, *again) == [("handoff loop", ["a", "b"], None)]


def test_a_message_on_which_nothing_of_its_recipient_depends():
    warning = hands("m", "a", "b", type="message")
    assert found(warning, step("2", "b")) == [("never acted on", ["a", "b"], None)]
    assert found(warning, step("2", "c", "m"), step("3", "b", "2")) == []
    assert found(warning, step("2", "b", parents=None)) == []


def test_an_answer_to_the_person_is_not_a_message_that_nobody_acted_on():
    assert found(hands("m", "a", "Customer", type="message")) == []
    assert found(hands("m", "a", "b")) == [("never acted on", ["a", "b"], None)]


def test_a_disagreement_and_who_settled_it():
    dispute = [step("1", "a"), review("r", "qa", "error", "1")]
    assert found(*dispute) == [("disagreement", ["a", "qa"], None)]
    assert found(*dispute, review("o", "boss", "ok", "1", name="override"))[0][2] == "boss"
    views = [step(it, it, type="belief", name="route", data={"text": it}) for it in "ab"]
    decision = step("d", "lead", "a", "b", type="decision")
    assert found(*views, decision) == [("disagreement", ["a", "b"], "lead")]


@pytest.mark.parametrize(("guessed", "basis"), [([], "recorded"), (["status"], "inferred")])
def test_an_error_that_its_publisher_guessed_is_not_a_recorded_fault(guessed, basis):
    events = [failed("1", "a", inferred=guessed), step("2", "b", "1"), end("error", "2")]
    fault = ask(*events)["fault"]
    assert (fault["event"], fault["basis"]) == ("1", basis)
    first, _ = across(log_of(*events), level="agent")["rows"]
    assert first[f"originated_{basis}"] == first["failures_originated"] == 1
