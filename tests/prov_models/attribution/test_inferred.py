import json

import pytest

from benchmarks.blame import cases, scoring
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer import read_log
from tests.prov_models.attribution.runs import ask, end, episode, failed, log_of, start, step
from tests.support.harness import data_folder


def says(id, agent, text, **fields):
    return step(id, agent, type="message", parents=None, data={"text": text}, **fields)


def calls(id, name, input=None, output=None, agent="a", **fields):
    data = {"input": input, "output": output}
    return step(id, agent, name=name, parents=None, data=data, **fields)


def plan(id, *steps, agent="planner"):
    return step(id, agent, type="plan", parents=None, steps=list(steps))


def verdict(*events, **options):
    fault = ask(*events, **options)["fault"]
    assert fault["basis"] == "inferred"
    return fault["event"], fault["signals"][0]


def test_the_first_call_outside_the_plan_in_force():
    run = [plan("p", "pack", "ship"), calls("1", "pack"), calls("2", "cancel"), calls("3", "ship")]
    assert verdict(*run, end("error")) == ("2", "left plan")
    assert verdict(*run, end("ok"), assume_bad=True) == ("2", "left plan")
    replanned = [*run[:2], plan("p2", "cancel", "ship"), *run[2:], calls("4", "bill")]
    assert verdict(*replanned, end("error")) == ("4", "left plan")


def test_a_planned_call_that_came_out_of_turn_or_never():
    swapped = [plan("p", "pack", "ship"), calls("1", "ship"), calls("2", "pack")]
    assert verdict(*swapped, end("error")) == ("1", "left plan")
    short = [plan("p", "pack", "ship"), calls("1", "pack"), says("2", "a", "done")]
    assert verdict(*short, end("error")) == ("2", "left plan")


def test_a_step_before_the_failed_call_did_not_close_the_run():
    run = [plan("p", "ship"), calls("1", "ship") | {"status": "error"}, end("error")]
    assert [each["signals"] for each in ask(*run)["suspects"]] == [["error"], ["last step"]]
    good = episode("good", start(task="t"), calls("1", "ship"), end("ok"))
    assert ask(*good, start(task="t"), *run)["suspects"][1]["weak"]


def test_the_plans_of_several_agents_hold_together():
    plans = [plan("p", "pack"), plan("q", "ship", agent="other")]
    run = [calls("1", "pack"), calls("2", "cancel"), calls("3", "ship")]
    assert verdict(*plans, *run, end("error")) == ("2", "left plan")


def test_the_first_departure_from_successful_runs_of_the_task():
    def run(amount, outcome):
        steps = [calls("1", "get_order", 17), calls("2", "refund", amount), calls("3", "mail", 17)]
        return [start(task="refund"), *steps, end(outcome)]

    assert verdict(*episode("good", *run(40, "ok")), *run(400, "error")) == ("2", "left successes")


def test_a_call_left_out_points_to_a_step_less_surely_than_a_wrong_call():
    def first_suspect(*steps):
        good = episode("good", start(task="t"), calls("1", "refund", 40), end("ok"))
        talk = [says("a", "clerk", "Which order is it?"), says("b", "clerk", "Let me see.")]
        closing = says("z", "clerk", "Goodbye.")
        return ask(*good, start(task="t"), *talk, *steps, closing, end("error"))["suspects"][0]

    left_out, wrong = first_suspect(), first_suspect(calls("1", "refund", 7, agent="clerk"))
    assert (left_out["event"], left_out["kind"]) == ("z", "departure")
    assert (wrong["event"], wrong["kind"]) == ("1", "departure")
    assert left_out["confidence"] < wrong["confidence"]


@pytest.mark.parametrize("status", ["ok", "error"])
@pytest.mark.parametrize(
    ("words", "is_invented"),
    [
        ("I suggest a counter-offer of 16,250.00 EUR.", False),
        ("We should bid 16,250.00 EUR.", False),
        ("Their last bid was 16,250.00 EUR.", True),
        ("The list price is 16,250.00 EUR.", True),
    ],
)
def test_a_figure_that_is_put_forward_is_no_invention(words, is_invented, status):
    asked = start(data={"goal": "Buy the press"})
    sent = calls("2", "send_offer", {"amount": 16250}, agent="buyer") | {"status": status}
    suspects = ask(asked, says("1", "sourcer", words), sent, end("error"))["suspects"]
    assert any(suspect["kind"] == "invented" for suspect in suspects) == is_invented


@pytest.mark.parametrize(
    ("opening", "is_invented"),
    [
        ([start(data={"goal": "Mend the tests"})], True),
        ([start(), says("0", "ann", "Mend the tests", kind="person")], True),
        ([start()], False),
        ([start(data={"instructions": "Be brief."})], False),
        ([], False),
    ],
)
def test_nothing_is_invented_unless_the_request_is_on_record(opening, is_invented):
    patch = calls("1", "apply_patch", {"path": "README.md"}, "done")
    suspects = ask(*opening, patch, end("error"))["suspects"]
    assert any(suspect["kind"] == "invented" for suspect in suspects) == is_invented


def test_where_a_value_in_the_answer_first_appeared_without_a_source():
    events = [
        start(data={"goal": "What does order 7731 cost?"}),
        calls("1", "get_order", 7731, {"price": 1250.5}),
        says("2", "reader", "Order 7731 costs 1,250.50."),
        says("3", "guesser", "Shipping is 85."),
        calls("4", "echo", "85", "85"),
        says("5", "writer", "Order 7731: 1,250.50 plus 85."),
        end("error"),
    ]
    fault = ask(*events)["fault"]
    assert (fault["event"], fault["signals"], fault["detail"]) == ("3", ["unsourced value"], "85")
    assert "85" not in fault["reason"]
    events[4] = calls("4", "get_shipping", 7731, "85")
    assert ask(*events)["fault"]["weak"]


def test_without_content_no_value_is_called_unsourced():
    log = log_of(says("1", "a", "It is 85."), says("2", "b", "So 85."), end("error"))
    answer = attribute(Episodes(log, content=False), "e")
    assert (answer["fault"]["signals"], answer["cone"]["erased"]) == (["last step"], 2)


def test_a_citation_that_nobody_retrieved():
    events = [
        step("1", "a", type="retrieval", used=["doc:real"]),
        says("2", "b", "see", cites=["doc:real"]),
        says("3", "c", "see", cites=["doc:invented"]),
        says("4", "d", "see", cites=["doc:invented"]),
    ]
    assert [it["event"] for it in ask(*events, end("error"))["suspects"] if not it["weak"]] == ["3"]


def test_code_that_then_failed_is_laid_to_its_author():
    events = [
        says("1", "coder", "Run this:\n```python\nprint(x)\n```"),
        calls("2", "python", "print(x)", agent="runner", status="error", error_type="NameError"),
    ]
    suspects = ask(*events, end("error"))["suspects"]
    assert [(it["agent"], it["basis"]) for it in suspects] == [
        ("coder", "inferred"),
        ("runner", "inferred"),
    ]
    events[1]["error_type"] = "timeout"
    assert ask(*events, end("error"))["fault"]["agent"] == "runner"


def test_a_loop_is_the_same_call_with_the_same_result():
    loop = [calls(str(n), "search", "x", "nothing") for n in range(3)]
    assert verdict(*loop, end("error")) == ("1", "loop")
    paging = [calls(str(n), "search", "x", f"page {n}") for n in range(3)]
    assert ask(*paging, end("error"))["fault"]["weak"]


def test_an_agent_that_had_to_be_asked_again_and_again():
    rounds = [
        event
        for n in range(3)
        for event in (says(f"q{n}", "lead", "find it", to=["w"]), says(f"a{n}", "w", "not yet"))
    ]
    assert verdict(*rounds, end("error")) == ("a0", "asked again")


def test_an_error_that_an_upstream_run_ignored_or_an_input_from_one_that_failed():
    work = [step("2", "a", "1", generated=["list"]), step("3", "b", used=["list"]), end("error")]
    ignored = episode("up", failed("1", "a"), work[0], end("ok"))
    assert verdict(*ignored, *work[1:]) == ("1", "ignored error")
    spoilt = episode("up", step("1", "a"), work[0], end("error"))
    assert verdict(*spoilt, *work[1:]) == ("2", "failed source")


def test_with_no_sign_at_all_the_reason_says_so_and_no_person_is_named():
    answer = ask(says("1", "a", "hello"), says("2", "ann", "bye", kind="person"), end("error"))
    assert answer["fault"]["event"] == "1"
    assert answer["fault"]["reason"].startswith("Nothing in the record singles out a step.")


def test_labelled_failures_score_no_worse_than_any_trivial_rule():
    found = list(cases.teams(data_folder("who-and-when").parent))
    picks = scoring.cross_validate(found, [(case, 1) for case in found])
    agents, first, listed = scoring.hits(found, picks)
    for rule in scoring.TRIVIAL.values():
        theirs = scoring.hits(found, list(map(rule, found)))
        assert (agents >= theirs[0] - 2, first > theirs[1], listed > theirs[2]) == (True,) * 3
    stated = sum(each.stated for each in picks)
    assert abs(stated - first) / len(found) < 0.1


@pytest.fixture(scope="module")
def airline():
    path = data_folder("tau-bench") / "gpt-4o-airline.json"
    episodes = Episodes(read_log(path))
    return episodes, list(zip(episodes.names(), json.loads(path.read_bytes()), strict=True))


def test_every_failed_airline_run_and_no_other_has_a_fault_of_the_agent(airline):
    episodes, runs = airline
    for name, run in runs:
        fault = attribute(episodes, name)["fault"]
        assert (fault and fault["agent"]) == (None if run["reward"] else "assistant")
