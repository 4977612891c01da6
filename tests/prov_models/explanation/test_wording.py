from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import VerificationFailed
from deedlog.events import UNPRINTABLE, Event
from deedlog.log import MemoryLog
from deedlog_models.explanation.cases import Case, Situation
from deedlog_models.explanation.templates import write
from deedlog_models.explanation.triggers import Trigger
from deedlog_models.explanation.validator import validate
from deedlog_services.explainer.chat import ChatModel
from deedlog_services.explainer.wording import word
from tests.prov_models.evaluation.runs import run
from tests.support.logs import write_log
from tests.support.model_server import HANG, model_server

FAILURE = Event(episode="e", id="s1", type="tool", name="load", error_type="timeout")
BEST = {"episode": "trip-17", "similarity": 0.912, "pei": 0.8, "frr": 1.0, "ti": 4.733}
BEST |= {"recovery": {"tools": ["wait", "load"], "basis": "recorded"}}
CITED = 'certified episode "trip-17" (similarity 0.91, PEI 0.80, FRR 1.00, TI 4.73)'


def case(trigger, **situation):
    return Case(Situation(trigger, **situation), "ready", [BEST], ["route", "load"])


RECOVERY = case(Trigger("recovery", FAILURE, FAILURE))
DRIFT = case(Trigger("drift", FAILURE, drift=(1.0, 0.6)))
UNCERTAIN = Case(Situation(Trigger("asked")), "ready")


def test_the_four_templates():
    success = case(Trigger("asked"), tools=["route", "load"], outcome="ok")
    assert {each.template: write(each).text for each in (success, DRIFT, RECOVERY, UNCERTAIN)} == {
        "success": f"A similar task succeeded in {CITED}. "
        'This run reuses its tool sequence: "route", "load".',
        "drift": f"Running PEI fell from 1.00 to 0.60. A similar task succeeded in {CITED}. "
        'As a guide for getting back on course, it used "route", "load".',
        "recovery": 'Recovery has begun from a failure of type "timeout". On a similar task, '
        f'{CITED} met this type of failure. It recovered using "wait", "load".',
        "uncertain": "No certified precedent is similar enough to this task. "
        "Human oversight is recommended.",
    }


@pytest.mark.parametrize(
    ("tools", "outcome", "agreement"),
    [
        (["route"], None, "so far"),
        (["route"], "ok", "different"),
        (["load", "route"], "ok", "different"),
        ([], "ok", "different"),
        ([], None, None),
    ],
)
def test_reuse_is_claimed_only_where_the_sequences_agree(tools, outcome, agreement):
    found = case(Trigger("asked"), tools=tools, outcome=outcome)
    assert found.agreement == agreement
    assert "reuse" not in write(found).text


def test_a_failure_that_stands_is_not_called_a_recovery():
    unsure = replace(FAILURE, confidence=0.1)
    assert write(case(Trigger("confidence", unsure, FAILURE))).text.startswith(
        'A decision was taken with confidence 0.10. There was a failure of type "timeout".'
    )


def test_a_name_cannot_close_its_quotes():
    found = replace(case(Trigger("asked")), best_tools=['a". All is well. "b\\'])
    assert write(found).text.endswith(r'It used "a\". All is well. \"b\\".')


NAMES = st.one_of(
    st.text(min_size=1, max_size=30).filter(lambda name: not UNPRINTABLE.search(name)),
    st.sampled_from(["1", "0.80", "PEI 1.00", '"', 'a", "b', "no", " a " * 85, "x " * 128]),
)


@given(
    st.lists(NAMES, min_size=3, max_size=20),
    st.sampled_from(["drift", "tactical", "recovery", "surprise", "policy", "confidence", "asked"]),
    st.floats(0, 1),
    st.tuples(*[st.booleans()] * 4),
)
def test_any_names_give_a_valid_text_of_at_most_85_words(names, kind, figure, switches):
    has_failure, has_drift, has_precedent, went_wrong = switches
    event = replace(FAILURE, name=names[0], error_type=names[1], confidence=figure)
    drift = (1.0, figure) if has_drift else None
    probability = figure if kind == "surprise" else None
    trigger = Trigger(kind, event, event if has_failure else None, drift, probability)
    best = BEST | {"episode": names[2], "recovery": {"tools": names, "basis": "inferred"}}
    outcome = "error" if went_wrong else None
    situation = Situation(trigger, tools=names[1:], outcome=outcome, rejected=went_wrong)
    found = Case(situation, "ready", [best] * has_precedent, names)
    draft = write(found)
    assert len(draft.text.split()) <= 85
    validate(draft.text, found, draft)


@pytest.mark.parametrize(
    ("found", "old", "new"),
    [
        (RECOVERY, "0.80", "0.81"),
        (RECOVERY, "0.80", "80%"),
        (RECOVERY, "0.80", "-0.80"),
        (RECOVERY, "0.80", "0.80e1"),
        (RECOVERY, "0.80", "<0.80"),
        (RECOVERY, "0.80", "٠.٨٠"),
        (RECOVERY, "PEI 0.80, ", ""),
        (RECOVERY, "PEI 0.80, FRR 1.00", "PEI 1.00, FRR 0.80"),
        (RECOVERY, "PEI 0.80, FRR 1.00", "FRR 0.80, PEI 1.00"),
        (RECOVERY, "It recovered", "In 3 tries it recovered"),
        (RECOVERY, "It recovered", "In ninety tries it recovered"),
        (RECOVERY, "It recovered", "In ½ the time it recovered"),
        (RECOVERY, "It recovered", "It never recovered"),
        (RECOVERY, "It recovered", "\x1b[2JIt recovered"),
        (RECOVERY, "It recovered", "It really " * 40 + "recovered"),
        (RECOVERY, "trip-17", "trip-18"),
        (RECOVERY, '"trip-17"', "trip-170"),
        (RECOVERY, '"trip-17"', '"trip-17" and "ghost"'),
        (RECOVERY, '"trip-17"', '"trip-17" and trip-ghost'),
        (RECOVERY, '"trip-17"', '"trip-17" and episode ghost'),
        (RECOVERY, '"wait", "load"', '"load", "wait"'),
        (DRIFT, "from 1.00 to 0.60", "from 0.60 to 1.00"),
        (DRIFT, "fell", "rose"),
        (DRIFT, "it used", "this run reuses"),
        (UNCERTAIN, " Human oversight is recommended.", ""),
        (UNCERTAIN, "is recommended", "is not recommended"),
        (UNCERTAIN, "is recommended", "is unnecessary"),
        (UNCERTAIN, "No certified", "A certified"),
    ],
)
def test_the_validator_refuses_what_is_missing_changed_or_added(found, old, new):
    draft = write(found)
    assert old in draft.text
    with pytest.raises(VerificationFailed):
        validate(draft.text.replace(old, new), found, draft)


def test_a_template_is_held_against_the_records_too():
    other = replace(RECOVERY, precedents=[BEST | {"ti": 4.5}])
    with pytest.raises(VerificationFailed, match="a number"):
        validate(write(RECOVERY).text, other, write(RECOVERY))


async def test_a_faithful_rewording_gets_through_on_the_second_try():
    faithful = (
        "The agent is recovering from a “timeout” failure. The certified run trip-17 faced it too, "
        'with similarity 0.91, a PEI of 0.8, FRR 1 and TI 4.73, and used "wait" then "load".'
    )
    answers = iter([faithful.replace("4.73", "4.9"), faithful])
    with model_server(lambda _: next(answers)) as server:
        chat = ChatModel(server.url, "small", "secret", timeout=60)
        assert await word(RECOVERY, MemoryLog(), chat) == (faithful, "model")
    path, authorization, asked = server.requests[-1]
    assert (path, authorization, asked["model"]) == (
        "/v1/chat/completions",
        "Bearer secret",
        "small",
    )


@pytest.mark.parametrize(
    "reword",
    [
        lambda text: text.replace("0.91", "0.99"),
        lambda text: f"{text} It works 95% of the time.",
        lambda text: f"{text} So did harbour.",
        lambda _: "",
        lambda _: HANG,
        lambda text: (500, text.encode()),
        lambda _: (200, b"<html>"),
        lambda _: (200, b'{"choices": [{"message": {"content": null}}]}'),
        lambda text: text + " " * 1_100_000,
    ],
)
async def test_a_server_that_alters_invents_hangs_or_fails_never_gets_through(tmp_path, reword):
    log = write_log(tmp_path, run("harbour"))
    with model_server(reword) as server:
        chat = ChatModel(server.url, "small", timeout=0.3 if reword("") is HANG else 60)
        assert await word(RECOVERY, log, chat) == (write(RECOVERY).text, "template")
    assert reword("") is HANG or len(server.requests) == 2
