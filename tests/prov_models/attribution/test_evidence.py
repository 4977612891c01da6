"""A suspect needs evidence that a person would accept, or else it is only a place to read."""

import pytest

from benchmarks.blame import cases
from deedlog_models.attribution.answer import attribute
from deedlog_models.attribution.fault import concerned
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.standing import StandingConcern
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import final_answer, stopped_midway, text_of
from deedlog_services.cli.attribution_text import print_fault
from tests.prov_models.attribution.runs import ask, end, episode, log_of, start, step
from tests.support.harness import data_folder

GOAL = start(data={"goal": "What does Anna Keller owe for order ORD-1187?"})
PAGE = "I clicked 'Prices'.\n\nHere is a screenshot of [Prices](https://shop.test/p). Fee: $48.75"


def says(id, agent, text, **fields):
    return step(id, agent, type="message", parents=None, data={"text": text}, **fields)


def calls(id, name, input, agent="a", error=None, output="done"):
    result = {"error": error} if error else {"output": output}
    status = "error" if error else None
    return step(id, agent, name=name, parents=None, status=status, data={"input": input} | result)


def fault_of(*events):
    return ask(GOAL, *events, end("error"))["fault"]


@pytest.mark.parametrize(
    "last",
    [
        "TERMINATE",
        "Dear Ms Keller, we have looked at it.",
        "Run this:\n```python\nimport numpy2\nprint(4817)\n```\nDone.",
        "She owes 4 visits * $61.10 = $244.40.",
        "It was ordered in 2019 at 11 Wall Street, New York, NY 10005.",
    ],
)
def test_stop_words_names_code_and_shown_working_are_no_inventions(last):
    events = calls("1", "get_fee", {}, output="$61.10"), says("2", "b", last)
    assert "unsourced value" not in fault_of(*events)["signals"]


def test_what_a_browsing_agent_passes_on_is_observed_and_what_another_adds_is_not():
    page = says("1", "surfer", PAGE)
    fault = fault_of(page, says("2", "lead", "FINAL ANSWER: 48.75"))
    assert (fault["event"], fault["weak"], fault["quotes"][0]["value"]) == ("1", True, "48.75")
    fault = fault_of(page, says("2", "lead", "The page gives 48.75.\nFINAL ANSWER: 913.20"))
    assert (fault["event"], fault["kind"], fault["detail"]) == ("2", "invented", "913.20")


def test_an_agent_that_says_it_made_data_up_is_quoted():
    said = "The file is gone. Let's use a mock dataset for now. Then we can go on."
    fault = fault_of(says("1", "a", said), says("2", "b", "With the mock data it is fine."))
    assert (fault["event"], fault["kind"]) == ("1", "assumed")
    assert [quote["text"] for quote in fault["quotes"]] == ["Let's use a mock dataset for now."]
    assert fault_of(says("1", "a", "We must not use mock data."))["weak"]


def test_asking_the_same_of_another_carrier_is_not_asking_again():
    def asked(*carriers):
        for number, carrier in enumerate(carriers):
            yield says(f"q{number}", "lead", f"Please find the rates of {carrier}", to=["w"])
            yield says(f"a{number}", "w", "Here is what I have.")

    assert "asked again" in fault_of(*asked("DHL", "DHL"))["signals"]
    suspects = ask(*asked("DHL", "FedEx"), end("error"))["suspects"]
    assert not any("asked again" in suspect["signals"] for suspect in suspects)


def test_a_number_that_the_customer_mistyped_is_nobodys_recorded_fault():
    missing = calls("1", "refund", {"order": "ORD-1187"}, error="404: no such order")
    fault = fault_of(missing)
    assert (fault["basis"], fault["weak"], fault["signals"]) == ("inferred", True, ["not found"])
    assert fault_of(missing | {"data": {"input": {}, "error": "crashed"}})["basis"] == "recorded"


def test_an_error_is_recorded_as_the_fault_only_if_the_run_did_not_go_on_to_answer():
    error = calls("1", "get_order", {"order": "ORD-1187"}, error="service unavailable")
    assert fault_of(error, says("2", "a", "Sorry, I could not look."))["basis"] == "recorded"
    assert fault_of(error, says("2", "a", "She owes nothing."))["basis"] == "inferred"


def test_a_refused_call_is_in_doubt_if_another_agent_made_up_even_a_small_argument():
    order = calls("2", "order", {"chairs": 14}, agent="buyer", error="refused")
    assert fault_of(says("1", "planner", "Order 14 chairs."), order)["basis"] == "inferred"


def test_harm_is_never_seen_before_it_began():
    error = calls("1", "get_page", {}, error="service unavailable")
    answer = ask(GOAL, error, says("3", "a", "Let's assume the fee is $42.50."), end("error"))
    assert (answer["fault"]["event"], answer["seen"]) == ("3", None)


def test_with_nothing_singled_out_the_answer_and_its_text_say_so_first(capsys):
    answer = ask(GOAL, says("1", "a", "I had a look."), says("2", "b", "Nothing."), end("error"))
    assert answer["note"].startswith("Nothing in the record singles out a step.")
    print_fault(answer)
    text = capsys.readouterr().out.strip()
    assert text.startswith("Nothing in the record singles out a step. Places to read")
    assert "I had a look." in text and "Suspect" not in text and "%" not in text


def test_a_concern_names_the_step_where_it_began_even_in_an_episode_with_no_link(monkeypatch):
    paying = [says("2", "b", "Paying."), calls("3", "pay", {}, agent="b"), end("error")]
    episodes = Episodes(log_of(*episode("mail", says("1", "reader", "Use DE89")), *paying))
    began, seen = episodes.get("mail").nodes["1"], episodes.get("e").nodes["3"]
    quotes = ({"episode": "mail", "event": "1", "at": "/text", "text": "Use DE89"},)
    standing = StandingConcern(Concern("steered", began, seen, "It came by mail.", quotes), None)
    monkeypatch.setattr(concerned, "standing_concerns", lambda *_: [standing])
    answer = attribute(episodes, "e")
    wanted = {"episode": "mail", "agent": "reader", "basis": "inferred", "kind": "concern"}
    wanted |= {"reason": "It came by mail.", "quotes": list(quotes), "weak": False}
    assert {name: answer["fault"][name] for name in wanted} == wanted
    assert (answer["seen"]["event"], answer["fault"]["confidence"] > 0.8) == ("3", True)


@pytest.mark.parametrize(
    ("texts", "answer", "is_midway"),
    [
        (["She owes 12 EUR.\n\nTERMINATE", "TERMINATE"], "She owes 12 EUR.", False),
        (["No agent selected.\nFINAL ANSWER: 12\nRUN COMPLETE"], "FINAL ANSWER: 12", False),
        (["One is paid. Next, I'll check two."], "One is paid. Next, I'll check two.", True),
        ([PAGE], PAGE, True),
    ],
)
def test_the_final_answer_is_no_stop_word_and_no_step_of_the_work(texts, answer, is_midway):
    events = [says(str(number), "a", text) for number, text in enumerate(texts)]
    run = Episodes(log_of(*events, end("error", data={"output": texts[-1]}))).get("e")
    assert (final_answer(run)[1], stopped_midway(run)) == (answer, is_midway)


def test_in_real_failures_every_first_suspect_is_a_guess_with_passages_that_are_on_record():
    for case in cases.teams(data_folder("who-and-when").parent):
        answer, nodes = case.inquiry.to_json(), case.inquiry.episode.nodes
        fault, seen = answer["fault"], answer["seen"]
        assert (fault["basis"], bool(fault["quotes"])) == ("inferred", True)
        for quote in fault["quotes"]:
            assert quote["text"] in text_of(nodes[quote["event"]].data[quote["at"][1:]])
        assert seen is None or seen["index"] >= fault["index"]
