"""The judge: what it is sent, what is made of its answer, and that it is asked once."""

import json

import pytest

from tests.prov_models.attribution.runs import end, episode, failed, ids, start, step
from tests.support.harness import Running, deedlog
from tests.support.model_server import model_server

LONG = "The page begins. " + "filler " * 40_000 + "The page ends."


def run(name):
    return episode(
        name,
        start(data={"goal": "Price ORD-1187"}),
        step("1", "ann", name="get_page", data={"input": "x", "output": f"42.50 USD. {LONG}"}),
        step("2", "bob", "1", type="message", data={"text": "It is 425.00 USD."}),
        step("3", "cy", "2", type="message", data={"text": "So 425.00 USD."}),
        end("error", "3", data={"output": "Pay 425.00"}),
    )


def choices(*events):
    return json.dumps({"choices": [{"event": it, "reason": f"secret {it}"} for it in events]})


@pytest.fixture(scope="module")
def model():
    with model_server(None) as server:
        server.says = lambda answer: setattr(server, "reword", lambda _: answer)
        yield server


@pytest.fixture(scope="module")
def ledger(tmp_path_factory, model):
    env = {"DEEDLOG_JUDGE_URL": model.url, "DEEDLOG_JUDGE_KEY": "sk-private"}
    with Running(tmp_path_factory.mktemp("judge") / "data", only=None, env=env) as running:
        yield running


def test_it_gets_the_answer_both_ends_and_the_chains_and_gives_three_choices(ledger, model):
    ledger.publish(run("three"))
    model.says(f'<think>{{"event": "2"}}</think>Sure:\n```json\n{choices("3", "x", "1", "2")}\n```')
    answer = ledger.client.attribution("three", judge=True)
    assert ids(answer["suspects"]) == ids(answer["judge"]["choices"]) == ["3", "1", "2"]
    assert answer["fault"]["reason"].startswith("In the opinion of the model")
    assert (answer["fault"]["basis"], answer["fault"]["detail"]) == ("inferred", "secret 3")
    asked = model.requests[-1][2]
    assert asked.keys() == {"model", "messages"}  # a reasoning model refuses the usual others
    case = json.loads(asked["messages"][1]["content"])
    page = case["steps"][0]["received"]
    assert ("The page begins." in page, page.endswith("ends."), len(page) < 80_100) == (True,) * 3
    assert case["final answer"] == "Pay 425.00"
    chain = {"value": "425.00", "how": "altered", "from": "42.50", "held by": ["2", "3"]}
    assert case["values"] == [chain]


def test_its_opinion_is_recorded_once_shown_in_packets_and_figures_and_erased(ledger, model):
    ledger.publish([event | {"team": "judged"} for event in run("once")])
    model.says(choices("3"))
    first, asked = ledger.client.attribution("once", judge=True)["judge"], len(model.requests)
    model.says(choices("1"))
    assert ledger.client.attribution("once", judge=True)["judge"] == first
    plain = ledger.client.attribution("once")
    assert (plain["fault"]["event"], plain["judge"]) == ("2", first | {"used": False})
    assert len(model.requests) == asked
    ledger.client.settle()
    assert first["index"] not in [each["index"] for each in ledger.client.explanations("once")]
    assert ledger.client.packet("once")["packet"]["outcome"]["opinion"]["opinion"] == "secret 3"
    assert "secret" not in json.dumps(ledger.client.packet("once", view="regulator"))
    rows = ledger.client.attribution_across(team="judged")["rows"]
    assert [row["name"] for row in rows if row["named_by_judge"]] == ["cy"]
    ledger.client.erase(record=ledger.client.log.find("once", "1").index, reason="asked")
    assert ledger.client.log.record(first["index"]).content is None
    assert ledger.client.attribution("once")["judge"]["choices"] == [
        {"episode": "once", "event": "3"}
    ]


def test_it_never_displaces_a_recorded_fault(ledger, model):
    ledger.publish(episode("sure", step("0", "a"), failed("1", "b", "0"), end("error", "1")))
    model.says('{"event": "0", "reason": "a hunch"}')
    assert ids(ledger.client.attribution("sure", judge=True)["suspects"]) == ["1", "0"]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ('{"event": "invented"}', "named no agent's step"),
        ("It was ann.", "not a JSON object"),
        ((200, b"{}"), "not a chat completion"),
        (
            (401, b'{"error": "sk-private has no credit"}'),
            'answered 401: {"error": "… has no credit',
        ),
    ],
)
def test_an_answer_that_is_of_no_use_is_left_out_with_the_cause(ledger, model, reply, why):
    ledger.publish(run("useless"))
    model.says(reply)
    answer = ledger.client.attribution("useless", judge=True)
    assert (answer["fault"]["event"], answer["judge"]["used"]) == ("2", False)
    assert why in answer["judge"]["note"]


@pytest.mark.parametrize(("read", "is_used"), [(3000, False), (16_384, False), (30_000, True)])
def test_no_opinion_is_recorded_on_a_prompt_that_the_server_cut(ledger, model, read, is_used):
    ledger.publish(run(name := f"read-{read}"))
    completion = {"choices": [{"message": {"content": choices("3")}}]}
    model.says((200, json.dumps(completion | {"usage": {"prompt_tokens": read}}).encode()))
    opinion = ledger.client.attribution(name, judge=True)["judge"]
    assert (opinion["used"], "judge" in ledger.client.attribution(name)) == (is_used, is_used)
    assert is_used or f"read only {read:,} tokens" in opinion["note"]


def test_analyze_asks_it_too(model, tmp_path):
    (path := tmp_path / "run.json").write_text(json.dumps(run("e")))
    model.says(choices("3"))
    done = deedlog("analyze", path, "--judge", env={"DEEDLOG_JUDGE_URL": model.url})
    assert "Judge: In the opinion of the model default, 3 is at fault." in done.stdout
    assert "set DEEDLOG_JUDGE_URL" in deedlog("analyze", path, "--judge", status=2).stderr
