import json

import pytest

from benchmarks.blame import fitting, scoring
from deedlog_models.attribution.answer import attribute
from deedlog_models.attribution.fault import ranker
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer import read_log
from tests.prov_models.attribution.runs import ask, end, failed, ids, review, start, step
from tests.support.harness import data_folder


def refund(passed="425.00", error="the amount exceeds the charge", *more, order="ORD-1187"):
    given = {"order": order, "amount": float(passed), "retries": 3}
    words = {"role": "assistant", "text": f"Refund {passed} USD for {order}"}
    return [
        start(data={"goal": "Refund ORD-1187"}),
        step("1", "pricer", name="get_order", data={"input": "ORD-1187", "output": "42.50 USD"}),
        step("2", "pricer", "1", type="message", role="quoter", team="sales", data=words),
        step("3", "lead", "2", type="delegation", to=["biller"], data={"text": words["text"]}),
        failed("4", "biller", "3", name="refund", data={"input": given, "error": error}),
        *more,
        end(None),
    ]


def places(answer):
    fault, seen = answer["fault"], answer["seen"]
    return fault["event"], fault["basis"], fault["kind"], seen["event"]


def test_a_bad_argument_goes_back_past_the_relay_with_no_flag():
    answer = ask(*refund())
    assert (answer["trouble"], places(answer)) == ("failure", ("2", "inferred", "altered", "4"))
    fault = answer["fault"]
    assert "read 42.50, passed on 425.00" in fault["reason"]
    assert [(it["event"], it["at"]) for it in fault["quotes"]] == [
        ("1", "/output"),
        ("2", "/text"),
        ("4", "/input/amount"),
    ]
    assert answer["seen"]["basis"] == "recorded"
    assert [it["basis"] for it in answer["suspects"]] == ["inferred"] * 3
    assert 0.9 < fault["confidence"] < sum(it["confidence"] for it in answer["suspects"]) <= 1
    for level, name in {"agents": "pricer", "roles": "quoter", "teams": "sales"}.items():
        assert answer["odds"][level][0]["name"] == name
        assert sum(it["confidence"] for it in answer["odds"][level]) == pytest.approx(1, abs=0.01)


def test_an_invented_argument_and_one_worked_out_from_a_wrong_value_go_back_too():
    invented = refund("42.50", "no such order", order="XK-90412")
    assert places(ask(*invented)) == ("2", "inferred", "invented", "4")
    del invented[2]["data"]["role"]  # as the SDK records a message
    assert places(ask(*invented)) == ("2", "inferred", "invented", "4")
    events = refund()
    events[3]["data"]["text"] = "With the fee of $12.35 that is $437.35"
    events[0]["data"]["goal"] += " and the fee of $12.35"
    events[4]["data"]["input"]["amount"] = 437.35
    assert "That went into 437.35" in ask(*events)["fault"]["reason"]


def test_it_stays_with_the_call_if_the_argument_was_sound_or_the_tool_timed_out():
    assert places(ask(*refund("42.50"))) == ("4", "recorded", "call", "4")
    assert ask(*refund(error="425.00 is unavailable"))["fault"]["event"] == "2"
    answer = ask(*refund(error="timed out"))
    assert places(answer) == ("4", "recorded", "tool", "4")
    assert (answer["fault"]["confidence"], ids(answer["altered"])) == (None, ["2"])


def test_going_on_does_not_mend_a_spoilt_call_and_calling_again_rightly_does():
    assert ask(*refund("425.00", "refused", step("5", "biller", "4")))["fault"]["event"] == "2"
    mended = {"order": "ORD-1187", "amount": 42.5}
    again = step("5", "biller", "4", name="refund", data={"input": mended})
    assert ask(*refund("425.00", "refused", again))["fault"] is None


def test_a_harmless_error_before_it_does_not_take_the_blame():
    events = refund()
    events[1]["parents"] = ["0"]
    harmless = failed("0", "pricer", name="get_cached", data={"error": "not found"})
    assert ask(harmless, *events, assume_bad=True)["fault"]["event"] == "2"


@pytest.mark.parametrize(
    "finding",
    [
        {"type": "policy", "name": "budget", "data": {"reason": "over budget"}},
        {"name": "check_budget", "data": {"error": "over budget"}},
    ],
)
def test_a_checker_is_never_at_fault_for_what_it_finds(finding):
    events = [
        step("1", "loader", name="load_van"),
        step("2", "checker", "1", name="check_route"),
        failed("3", "checker", "2") | finding,
        end("error", "3"),
    ]
    answer = ask(*events)
    assert (ids(answer["suspects"]), answer["seen"]["event"]) == (["1"], "3")
    assert answer["fault"]["basis"] == "inferred"
    assert "over budget" in answer["fault"]["reason"] + answer["fault"]["detail"]


def test_a_guard_with_no_work_before_it_is_where_harm_was_seen_and_nobody_is_at_fault():
    answer = ask(failed("1", "guard", type="policy", name="no_secrets"), end("error"))
    assert (answer["fault"], answer["seen"]["agent"]) == (None, "guard")


def test_a_review_gives_its_own_words_and_a_value_that_it_names_is_followed():
    rejected = review("r", "qa", "error", "3", data={"reason": "The tone is rude"})
    answer = ask(*refund("42.50")[:4], rejected, end("error", "3"))
    assert places(answer) == ("3", "recorded", "rejected", "r")
    assert "“The tone is rude”" in answer["fault"]["reason"]
    rejected["data"]["reason"] = "425.00 is too much"
    assert places(ask(*refund()[:4], rejected, end("error", "3")))[::3] == ("2", "r")


def test_every_capture_that_carries_the_values_names_the_pricer_and_no_other_is_sure():
    folder = data_folder("frameworks")
    named = {}
    for name in json.loads((folder / "truth.json").read_text()):
        episodes = Episodes(read_log(folder / f"{name}.otlp.pb"))
        answer = attribute(episodes, episode := next(episodes.names()))
        assert (answer["seen"]["agent"], answer["fault"]["basis"]) == ("biller", "inferred")
        if any("42.50" in str(step.data) for step in episodes.get(episode).steps):
            named[name] = answer["fault"]["agent"]
    assert list(named.values()) == ["pricer"] * 7


def test_generated_faults_are_traced_and_sound_runs_raise_few_alarms():
    shares = {name: n / of for name, (n, of) in scoring.generated(range(5000, 5300)).items()}
    assert shares["Generated faults whose source is named"] >= 0.93
    assert shares["Generated sound runs with an altered value"] < 0.02
    assert shares["Generated links that are false"] == 0
    assert shares["Generated handovers that are linked"] > 0.98


def test_the_weights_are_those_of_the_features_that_the_fit_knows():
    assert list(ranker.fitted()) == list(fitting.PRIORS)
