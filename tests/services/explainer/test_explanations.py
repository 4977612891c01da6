"""The explainer and the evaluator together, as processes."""

import asyncio
import json
import subprocess

import nats
import pytest

from deedlog.errors import InvalidInput, NotFound
from deedlog.http.paths import episode_path
from tests.prov_models.evaluation.runs import GOAL, failed, plan, review, run, tool, within
from tests.support.harness import DEEDLOG, Running, clean_env, data_folder, deedlog, eventually
from tests.support.model_server import model_server

SERVICES = "ledger,gateway,evaluator,explainer"
STEPS = ["route", "load", "drive", "unload", "sign", "return", "park", "report"]
RECOVERED = ["route", failed("load"), "wait", tool("load", recovers=["s2"]), *STEPS[2:]]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("explainer") / "data", only=SERVICES) as running:
        running.publish(run("rough", *RECOVERED, optimal_steps=8))
        running.publish(run("smooth", *STEPS, optimal_steps=8))
        eventually(lambda: running.client.explain(context=GOAL)["precedents"], timeout=300)
        running.client.settle()
        yield running


def recorded(ledger, episode=None):
    ledger.client.settle()
    return list(ledger.client.pages("/v1/explanations", "explanations", episode=episode, limit=50))


async def test_each_trigger_is_recorded_and_announced_once(ledger):
    bus = await nats.connect(ledger.nats)
    announcements = await bus.subscribe("deedlog.main.explanations")
    await bus.flush()
    steps = [plan(*STEPS), "route", failed("load"), "load", failed("drive", "flat tyre"), "drive"]
    events = run("live", *steps, {"type": "decision", "confidence": 0.2}, outcome=None)
    for event in [*events, *events]:
        await asyncio.to_thread(ledger.publish, [event])
    found = await asyncio.to_thread(recorded, ledger, "live")
    assert [(each["event"], each["trigger"], each["template"]) for each in found] == [
        ("s3", "drift", "drift"),
        ("s4", "recovery", "recovery"),
        ("s6", "recovery", "uncertain"),
        ("s7", "confidence", "drift"),
    ]
    assert 'It recovered using "wait", "load".' in found[1]["text"]
    for each in found:
        heard = json.loads((await announcements.next_msg(60)).data)
        assert (heard["index"], heard["text"]) == (each["index"], each["text"])
    for query in ("explain", "precedents"):
        reply = await bus.request(
            f"deedlog.main.query.{query}", json.dumps({"context": GOAL}).encode(), 60
        )
        assert json.loads(reply.data)["precedents"][0]["episode"] == "smooth"
    assert announcements.pending_msgs == 0
    await bus.close()


def test_asking_twice_records_one_explanation(ledger):
    ledger.publish(run("asked", *STEPS))
    first, again = ledger.client.explain("asked"), ledger.json("explain", "asked")
    assert (first["template"], first["agreement"]) == ("success", "same")
    assert [each["episode"] for each in first["precedents"]] == ["smooth", "rough"]
    asked = [each["index"] for each in recorded(ledger, "asked") if each["trigger"] == "asked"]
    assert asked == [first["index"]] == [again["index"]]
    evidence = ledger.client.record(first["index"]).event.evidence
    assert evidence[1] == (ledger.client.evaluation("smooth")["index"],) * 2


def test_a_failed_review_is_told_and_does_not_end_the_run(ledger):
    ledger.publish(run("judged", "route", outcome=None))
    assert "review" not in ledger.client.explain("judged")["text"]
    step = {"episode": "judged", "id": "s1"}
    for verdict in (
        within("audit", review("error", parents=[step])),
        within("judged", review("error")),
    ):
        ledger.publish(verdict)
        text = ledger.client.explain("judged")["text"]
        assert text.startswith("A review of this run failed. A similar task")
        assert text.endswith("Human oversight is recommended.")


def test_advice_follows_a_running_episode(ledger):
    seen = []
    for event in run("advised", plan(*STEPS), *STEPS[:3], failed("unload"), "unload", outcome=None):
        ledger.publish([event])
        advice = ledger.client.get(episode_path("advised", "advice"))
        seen.append((advice["pei"], advice["mode"], advice["recovery"]))
    assert seen[0] == (None, "strategic", None)
    assert seen[-3:] == [
        (1.0, "strategic", None),
        (0.75, "tactical", ["wait", "load"]),
        (0.8, "strategic", None),
    ]
    assert advice["precedent"]["episode"] == "asked"  # certified by history, and the newest


def test_watch_shows_explanations_as_they_come(ledger):
    command = [*DEEDLOG, "watch", "watched", "--url", ledger.url, "--limit", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=clean_env(), **pipes) as watch:
        try:
            assert "Watching" in watch.stderr.readline()
            violation = {"type": "policy", "name": "max\u202eweight", "status": "error"}
            ledger.publish(run("watched", violation, outcome=None))
            assert r'The policy "max\u202eweight" was violated.' in watch.communicate(timeout=90)[0]
        finally:
            watch.kill()


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({}, InvalidInput),
        ({"episode": "smooth", "context": GOAL}, InvalidInput),
        ({"context": " "}, InvalidInput),
        ({"context": 7}, InvalidInput),
        ({"episode": "nobody"}, NotFound),
        ({"episode": "deedlog:ledger"}, NotFound),
    ],
)
def test_a_bad_question_gets_a_clear_error(ledger, asked, error):
    with pytest.raises(error):
        ledger.client.post("/v1/explain", asked)


@pytest.mark.parametrize(
    "context", ["Tune a harpsichord", "harp\x00\ud800", "字" * 50_000, {"a": [1]}], ids=len
)
def test_an_unrelated_context_gets_the_uncertainty_signal(ledger, context):
    found = ledger.client.explain(context=context)
    assert (found["template"], found["memory"], found["precedents"]) == ("uncertain", "ready", [])
    assert "Human oversight is recommended" in found["text"]


def test_on_tau_bench_the_efficient_successes_are_certified_and_no_failure_is_cited(ledger):
    folder = data_folder("tau-bench")
    runs = json.loads(next(folder.glob("*.json")).read_text())
    names = ledger.json("import", folder)["episodes"]
    efficient = set()
    for name, each in zip(names, runs, strict=True):
        calls = sum(len(message.get("tool_calls") or ()) for message in each["traj"])
        if each["reward"] == 1 and 5 * len(each["info"]["task"]["actions"]) >= 4 * calls:
            efficient.add(name)
    assert len(efficient) == 33
    assert {name for name in names if ledger.client.evaluation(name)["certified"]} == efficient
    assert all(ledger.client.explain(name)["text"] for name in names)
    about_these = [each for each in recorded(ledger) if each["episode"] in names]
    cited = [(each["episode"], p["episode"]) for each in about_these for p in each["precedents"]]
    assert len(cited) > 50
    assert all(own != precedent in efficient for own, precedent in cited)
    assert ledger.client.explain(context="Prune the apple trees")["template"] == "uncertain"
    assert list(ledger.client.rejections()) == []


def test_without_a_model_it_says_so_and_a_rebuild_records_nothing_again(tmp_path):
    with model_server(lambda text: f"Take care. {text}") as server:
        env = {"DEEDLOG_MODEL": tmp_path / "no", "DEEDLOG_REWORD_URL": server.url}
        env["DEEDLOG_REWORD_TIMEOUT"] = 20
        with Running(tmp_path / "data", only=SERVICES, env=env) as ledger:
            ledger.publish(run("e", *RECOVERED, optimal_steps=8))
            [found] = [each for each in recorded(ledger) if each["trigger"] == "recovery"]
            assert (found["memory"], found["wording"]) == ("unavailable", "model")
            assert "Memory is unavailable" in found["text"]
            assert "precedent" not in ledger.client.explain("e")["text"]
            size = ledger.client.settle()["size"]
    deedlog("rebuild", "evaluator", "explainer", "--dir", tmp_path / "data")
    with Running(
        tmp_path / "data", only=SERVICES, env={"DEEDLOG_MODEL": tmp_path / "no"}
    ) as ledger:
        assert ledger.client.settle()["size"] == size
        assert list(ledger.client.rejections()) == []
