"""Rules that several parts of the system apply, which must agree."""

import ast
from collections import Counter

import pytest

from deedlog import Agent, SigningKey
from deedlog.format import b64
from deedlog.format.acts import Thresholds
from deedlog.format.statements import sign_event
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation import evaluations
from deedlog_models.evaluation.making import evaluate, evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.rdf.queries import named
from tests.prov_models.attribution.runs import log_of
from tests.prov_models.evaluation.runs import review, run, tool
from tests.prov_models.packets.runs import TERMS, sound
from tests.prov_models.rdf.runs import rows, store_of
from tests.support.harness import ROOT, Running
from tests.support.operator import step
from tests.support.traces import Trace, told

UNSAFE = review("error", "no", name="safety", parents=["s1"])


def reviewed(**later):
    return run("e", "pay", UNSAFE, review("ok", "yes", parents=["s1"], **later), optimal_steps=1)


@pytest.mark.parametrize(
    ("name", "lifts"), [("spelling", False), (None, False), ("safety", True), ("override", True)]
)
def test_only_the_same_check_or_an_override_lifts_a_failed_review(name, lifts):
    episodes = Episodes(log_of(*reviewed(name=name)))
    assert evaluate(episodes, "e", Thresholds())["certified"] == lifts
    assert (attribute(episodes, "e")["unrecovered"] == []) == lifts


LEGAL = review("error", "law", name="legal", parents=["s1"])
AWAY = {"episode": "qa", "id": "no"}
FROM_AWAY = AWAY | UNSAFE | {"parents": [{"episode": "e", "id": "s1"}]}


def override(*parents):
    return review("ok", "over", name="override", parents=list(parents))


@pytest.mark.parametrize(
    ("events", "stands"),
    [
        ([UNSAFE, override("no")], False),
        ([UNSAFE, LEGAL, override("law")], True),
        ([UNSAFE, LEGAL, override("s1")], False),
        ([UNSAFE, tool("fix", recovers=["no"])], False),
        ([UNSAFE, tool("fix", recovers=["no"]), UNSAFE | {"id": "again"}], True),
        ([FROM_AWAY], True),
        ([FROM_AWAY, override(AWAY)], False),
        ([FROM_AWAY, tool("fix", recovers=[AWAY])], False),
    ],
)
def test_naming_one_review_lifts_that_one_alone(events, stands):
    episodes = Episodes(log_of(*run("e", "pay", *events, optimal_steps=2)))
    assert evaluate(episodes, "e", Thresholds())["certified"] != stands
    assert bool(attribute(episodes, "e")["unrecovered"]) == stands


def test_a_failed_review_of_the_whole_is_looked_into_though_another_check_passed():
    later = [review("error", "no", name="safety"), review("ok", "yes", name="spelling")]
    episodes = Episodes(log_of(*run("e", "pay", optimal_steps=1), *later))
    assert not evaluate(episodes, "e", Thresholds())["certified"]
    assert attribute(episodes, "e")["trouble"] == "target"


def test_what_the_first_method_wrongly_certified_is_evaluated_again(tmp_path, packets):
    for name, check in (("wrong", "spelling"), ("right", "safety")):
        packets.publish([each | {"episode": name} for each in reviewed(name=check)])
        episode = Episodes(packets.log).get(name)
        event = evaluation_event(packets.log, episode, ThresholdHistory(packets.log), None)
        event["facts"] |= {"method": 1, "certified": True, "reasons": []}
        packets.publish([event | {"id": event["id"].replace("v4", "v1")}], "evaluator")
        packets.publish([packets.maker.due(name)], "explainer")
    packets.writer.close()
    with Running(packets.folder.root, only="ledger,gateway,evaluator,explainer") as running:
        running.client.settle()
        found = [running.client.evaluation(name) for name in ("wrong", "right")]
        assert [(each["method"], each["certified"]) for each in found] == [(4, False), (1, True)]
        assert not running.client.packet("wrong")["packet"]["outcome"]["evaluation"]["certified"]
        assert evaluations.check(running.client.log, "right")["result"] == "matches"


@pytest.mark.parametrize(
    ("fetch", "retrieved"),
    [
        ({}, True),
        ({"type": "tool"}, True),
        ({"type": "memory", "generated": None, "used": [TERMS]}, True),
        ({"type": "memory"}, False),
        ({"type": "model"}, False),
        ({"status": "error"}, False),
    ],
)
def test_the_gate_attribution_and_sparql_agree_on_what_was_retrieved(packets, fetch, retrieved):
    facts = packets.run(sound("e", find=fetch, look={"used": None}, status="error"))
    [check] = (it for it in facts["gate"]["checks"] if it["name"] == "citation_faithfulness")
    reasons = [each["reason"] for each in attribute(Episodes(packets.log), "e")["suspects"]]
    found = rows(store_of(packets.log), named("unretrieved-citations").query)
    assert (check["passed"], "no step retrieved" not in str(reasons), not found) == (retrieved,) * 3


def test_a_rejection_has_a_code(core):
    core.publish([step(1, "coded")])
    core.client.register_key(b64.encode(SigningKey().public), agent="keyed")
    forged = sign_event(step(2, "coded"), SigningKey(), "another/log")
    events = {
        "invalid": {"episode": "coded"},
        "too_large": step(3, "coded", "x" * (5 << 20)),
        "conflict": step(1, "coded", "other"),
        "signature": forged,
        "forbidden": step(4, "coded", agent="keyed"),
    }
    assert [each.code for each in core.client.publish(events.values()).receipts] == list(events)
    assert [each["code"] for each in core.client.rejections()][-5:] == list(events)


def test_no_two_classes_have_one_name():
    files = (
        f
        for top in ("sdk", "ledger", "prov_models", "services")
        for f in (ROOT / top).rglob("*.py")
    )
    nodes = (node for file in files for node in ast.parse(file.read_text()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", ["biller", "bill\ner", "b" * 300, "a\x1b[0m", " biller\t"])
def test_an_agent_has_one_name_through_the_sdk_and_otlp(name):
    trace = Trace()
    trace.tool("pay", 1, 2, trace.agent(name, 0, 3))
    assert [step.event.agent for step in told(trace).steps] == [Agent(None, name).name]
