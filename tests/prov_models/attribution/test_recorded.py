from datetime import UTC, datetime, timedelta

import pytest

from tests.prov_models.attribution.runs import ask, end, episode, failed, ids, review, step


def test_the_fault_is_the_origin_in_another_team_not_the_step_that_choked():
    answer = ask(
        *episode(
            "up",
            failed("1", "pricer", role="quoter", team="sales", error_type="timeout"),
            step("2", "clerk", "1", generated=["quote"]),
            end("ok", "2"),
        ),
        failed("3", "biller", used=["quote"]),
        end("error", "3"),
    )
    fault = answer["fault"]
    wanted = {"episode": "up", "event": "1", "agent": "pricer", "role": "quoter", "team": "sales"}
    wanted |= {"tool": "do_1", "basis": "recorded", "path": "recorded", "evidence": [1, 4]}
    assert {name: fault[name] for name in wanted} == wanted
    assert fault == answer["suspects"][0]
    assert ids(answer["fault_path"]) == ["1", "2", "3", "end"]
    assert "so it is not the origin" in answer["suspects"][1]["reason"]


def test_a_path_that_rests_on_order_says_so():
    events = [failed("1", "a"), failed("2", "b", parents=None), end("error", "2")]
    answer = ask(*events)
    assert (answer["fault"]["basis"], answer["fault"]["path"]) == ("recorded", "inferred")
    assert [hop["inferred"] for hop in answer["fault_path"]] == [True, False, False]
    assert "only inferred" in answer["suspects"][1]["reason"]


def test_a_retry_recovers_but_a_success_on_another_order_does_not():
    def refund(id, order, *parents, **fields):
        return step(id, "a", *parents, name="refund", data={"input": order}, **fields)

    events = [
        refund("1", 17, status="error"),
        refund("2", 17, "1"),
        refund("3", 18, "2", status="error"),
        refund("4", 19, "3"),
    ]
    for answer in ask(*events, end("error")), ask(*events, end("ok"), assume_bad=True):
        assert (answer["fault"]["event"], answer["fault"]["basis"]) == ("3", "recorded")
        assert [(it["event"], it["how"]) for it in answer["recovered"]] == [("1", "retry")]
        assert "1" not in ids(answer["suspects"])


def test_a_repair_that_failed_and_was_repaired_clears_both():
    answer = ask(
        failed("1", "a"),
        failed("2", "b", "1", recovers=["1"]),
        step("3", "c", "2", recovers=["2"]),
        failed("4", "d", "3"),
        end("error"),
    )
    assert (answer["fault"]["event"], ids(answer["recovered"])) == ("4", ["1", "2"])


def test_moving_on_does_not_clear_a_failed_step_whose_output_was_used():
    upstream = episode("up", failed("1", "a", generated=["list"]), step("2", "a", "1"), end("ok"))
    answer = ask(*upstream, failed("3", "b", used=["list"]), end("error"))
    assert (answer["fault"]["episode"], answer["fault"]["event"]) == ("up", "1")


def test_a_failed_review_blames_what_it_judged_and_keeps_the_inputs_as_suspects():
    answer = ask(step("1", "a"), step("2", "b", "1"), review("r", "qa", "error", "2"), end("error"))
    assert [(it["agent"], it["basis"]) for it in answer["suspects"]] == [
        ("b", "recorded"),
        ("a", "inferred"),
    ]
    assert answer["fault"]["evidence"] == [2, 3]


def test_a_review_from_another_episode_counts():
    audit = episode("audit", review("r", "qa", "error", {"episode": "e", "id": "1"}))
    answer = ask(step("1", "a"), step("2", "b", "1"), end("ok"), *audit, target="1")
    assert (answer["trouble"], answer["fault"]["event"]) == ("target", "1")


@pytest.mark.parametrize(
    ("later", "lifted"),
    [
        ([review("r2", "qa", "ok", "1")], True),
        ([review("r2", "boss", "ok", "1", name="override")], True),
        ([step("fix", "a", "r", recovers=["1"])], True),
        ([step("fix", "a", "r", recovers=["r"])], True),
        ([step("again", "a", "r", name="do_1"), review("r2", "qa", "ok", "again")], True),
        ([step("again", "a", "r", name="do_1")], False),
        ([review("r2", "speller", "ok", "1")], False),
        ([review("r2", "a", "ok", "1", name="appeal")], False),
    ],
)
def test_what_lifts_a_rejection(later, lifted):
    rejected = [step("1", "a"), review("r", "qa", "error", "1")]
    answer = ask(*rejected, *later, failed("2", "b", "1"), end("error", "2"))
    assert answer["fault"]["event"] == ("2" if lifted else "1")


def test_a_violated_policy_is_a_fault_until_it_is_overridden():
    events = [failed("p", "a", type="policy", name="limit"), step("2", "a", "p"), end("error")]
    assert ask(*events)["fault"]["signals"] == ["policy"]
    answer = ask(*events, review("o", "boss", "ok", "p", name="override"))
    assert ids(answer["recovered"]) == ["p"]
    assert "p" not in ids(answer["suspects"])


@pytest.mark.parametrize(
    ("error_type", "text", "cause"),
    [
        ("timeout", None, "tool"),
        ("APIConnectionError", None, "tool"),
        ("503", None, "tool"),
        (None, "HTTP 429 from upstream", "tool"),
        ("invalid_argument", "connection id is not a number", "caller"),
        ("ValidationError", None, "caller"),
        (None, "Error: user not found", "caller"),
        (None, "the price is 500", None),
        (None, "invalid reply after a timeout", None),
    ],
)
def test_a_broken_tool_is_told_from_a_wrong_call(error_type, text, cause):
    fault = ask(failed("1", "a", error_type=error_type, data={"error": text}), end("error"))[
        "fault"
    ]
    assert (fault["cause"], fault["detail"]) == (cause, text)
    assert not text or text not in fault["reason"]


def test_a_good_outcome_has_no_fault_unless_a_failed_step_is_the_target():
    events = [failed("1", "a"), failed("2", "b", "1"), end("ok")]
    answer = ask(*events)
    assert (answer["fault"], ids(answer["unrecovered"])) == (None, ["1", "2"])
    assert ask(*events, target="2")["fault"]["event"] == "1"


def test_a_run_without_an_end_shows_its_errors_at_once_and_is_guessed_at_only_when_dead():
    assert ask(step("1", "a"), failed("2", "b", "1"))["fault"]["event"] == "2"
    quiet = [step("1", "a"), step("2", "b", "1")]
    assert (ask(*quiet)["trouble"], ask(*quiet)["fault"]) == ("open", None)
    dead = ask(*quiet, now=datetime.now(UTC) + timedelta(days=1))
    assert (dead["trouble"], dead["fault"]["event"]) == ("died", "2")
    assert dead["fault"]["basis"] == "inferred"


def test_a_corrected_error_is_not_blamed():
    events = [failed("1", "a"), step("1b", "a", supersedes="1"), failed("2", "b", "1")]
    assert ask(*events, end("error"))["fault"]["event"] == "2"


def test_a_retry_with_no_input_on_record_leaves_the_error_a_suspect():
    events = [failed("1", "a", name="price"), step("2", "a", "1", name="price"), end("error", "2")]
    answer = ask(*({**event, "data": None} for event in events))
    assert (answer["fault"]["event"], answer["fault"]["basis"]) == ("1", "inferred")
    assert ids(answer["recovered"]) == ["1"]
