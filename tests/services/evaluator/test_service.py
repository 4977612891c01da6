"""The evaluator as a process, with the real model."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from deedlog.errors import InvalidInput, NotFound, Unavailable
from deedlog.format.records import Record
from deedlog.log import MemoryLog
from deedlog_models.evaluation import evaluations
from deedlog_services.evaluator.embedding import _fetch
from deedlog_services.evaluator.settings import EvaluatorSettings
from tests.prov_models.evaluation.runs import GOAL, failed, review, run, tool, within
from tests.support.harness import Running, eventually

SERVICES = "ledger,gateway,evaluator,summaries"
SECRET = "Move the insulin of Ingrid Halvorsen to the cold store in Tromsø"


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("evaluator") / "data", only=SERVICES) as running:
        yield running


def precedents(ledger, **asked):
    def found():
        answer = ledger.client.post("/v1/precedents", asked)
        return answer["memory"] == "ready" and answer

    return eventually(found, timeout=300)["precedents"]


def cited(ledger, **asked):
    return [each["episode"] for each in precedents(ledger, **asked)]


def test_a_late_review_leads_to_a_new_signed_evaluation(ledger):
    name, goal = "late/1", "Translate the tenancy agreement into Polish"
    ledger.publish(run(name, "a", goal=goal, optimal_steps=1))
    first = ledger.client.evaluation(name)
    assert first["certified"] and cited(ledger, context=goal) == [name]
    [late] = ledger.publish(within(name, review("error")))
    second = ledger.client.evaluation(name)
    assert (second["certified"], second["outcome"], second["head"]) == (False, "error", late.index)
    old, new = (ledger.client.record(each["index"]) for each in (first, second))
    assert new.event.supersedes == old.event.id
    assert new.header.signature and new.event.facts["thresholds"]["pei"] == 0.8
    assert cited(ledger, context=goal) == []


def test_what_another_episode_adds_leads_to_a_new_evaluation(ledger):
    step = failed("a", parents=[{"episode": "upstream", "id": "s1"}])
    ledger.publish(run("downstream", step, optimal_steps=1))
    before = ledger.client.evaluation("downstream")
    assert (before["transparency"]["sequence"], before["frr"]) == (0.75, 0)
    ledger.publish(run("upstream", "a", outcome=None))
    assert ledger.client.evaluation("downstream")["transparency"]["sequence"] == 1
    repair = tool("b", recovers=[{"episode": "downstream", "id": "s1"}])
    ledger.publish(run("repair", repair, outcome=None))
    assert ledger.client.evaluation("downstream")["frr"] == 1
    assert evaluations.check(ledger.client.log, "downstream")["result"] == "matches"


def test_an_open_episode_has_provisional_figures(ledger):
    ledger.publish(run("open", "a", optimal_steps=1, outcome=None))
    found = ledger.client.evaluation("open")
    assert (found["state"], found["index"], found["certified"]) == ("open", None, False)
    with pytest.raises(NotFound):
        ledger.client.evaluation("never heard of")


def test_a_name_in_a_short_goal_hides_no_precedent(ledger):
    ledger.publish(run("vpn", "a", goal="Grant VPN access to Bob Quuxley", optimal_steps=1))
    assert cited(ledger, context="Grant VPN access to Dana Smith") == ["vpn"]
    assert cited(ledger, context="Revoke the badge of Dana Smith") == []


def test_the_top_three_by_similarity_times_pei_and_never_the_episode_itself(ledger):
    goal = "Book a table for four at a quiet Italian restaurant on Friday evening"
    near = goal.replace("on Friday evening", "for Friday night")
    ledger.publish(
        [
            *run("slow", *"abcde", goal=goal, optimal_steps=4),
            *run(
                "slower",
                failed("a"),
                "wait",
                tool("a", recovers=["s1"]),
                *"de",
                goal=near,
                optimal_steps=4,
            ),
            *run("near", "a", goal=near, optimal_steps=1),
            *run("best", "a", goal=goal, optimal_steps=1),
            *run("quit", "a", goal=goal, optimal_steps=1, outcome="error"),
        ]
    )
    assert cited(ledger, context=goal) == ["best", "near", "slow"]
    assert cited(ledger, episode="best") == ["near", "slow", "slower"]
    [found] = precedents(ledger, episode="best", failure_type="timeout")
    assert (found["episode"], found["recovery"]["tools"]) == ("slower", ["wait", "a"])
    assert found["age_seconds"] >= 0
    assert ledger.client.get(found["trace"])["episode"] == "slower"
    assert cited(ledger, episode="best", failure_type="full") == []

    tried = ledger.client.post("/v1/strategies", {"context": goal})["strategies"]
    [short] = [each for each in tried if each["tools"] == ["a"]]
    verdicts = {each["episode"]: each["certified"] for each in short["episodes"]}
    assert verdicts == {"near": True, "best": True, "quit": False}
    assert short["success_rate"]["value"] == 2 / 3
    assert "quit" in ledger.cli("strategies", "best").stdout

    try:
        for margin, expected in ((0, True), (1e-5, False)):
            ledger.client.post("/v1/thresholds", {"similarity": found["similarity"] + margin})
            assert ("near" in cited(ledger, context=goal, similarity=0)) == expected
    finally:
        ledger.client.post("/v1/thresholds", {"similarity": 0.87})


def test_thresholds_change_by_a_recorded_act_and_only_from_there_on(ledger):
    ledger.publish(run("before", *"abcde", optimal_steps=4))
    act = ledger.json("thresholds", "--set", "pei=0.9")
    try:
        assert ledger.client.record(act["index"]).event.type == "ledger.thresholds"
        ledger.publish(run("after", *"abcde", optimal_steps=4))
        assert ledger.client.evaluation("after")["reasons"] == ["PEI 0.8 is below 0.9"]
    finally:
        ledger.client.post("/v1/thresholds", {"pei": 0.8})
    assert ledger.client.evaluation("before")["certified"]
    assert "it matches" in ledger.cli("evaluate", "after", "--check").stdout
    for change, cause in (({"pie": 1}, "no threshold 'pie'"), ({"ti": 9}, "'ti'")):
        with pytest.raises(InvalidInput, match=cause):
            ledger.client.post("/v1/thresholds", change)


def test_a_check_finds_an_evaluation_that_the_records_do_not_bear_out(ledger):
    ledger.publish(run("flattered", *"ab", optimal_steps=1))
    record = ledger.client.record(ledger.client.evaluation("flattered")["index"])
    forged = Record(record.index, record.leaf.replace(b'"pei":0.5', b'"pei":1.0'))
    log = MemoryLog([ledger.client.record(0), *ledger.client.log.episode("flattered"), forged])
    assert evaluations.check(log, "flattered")["differences"] == {
        "pei": {"recorded": 1.0, "recomputed": 0.5}
    }


def test_reliability_by_task_and_by_team(ledger):
    for number, outcome in enumerate(["ok", "ok", "ok", "error"]):
        step = tool("a", team=f"crew {number % 2}")
        ledger.publish(run(f"trial {number}", step, task="t", optimal_steps=1, outcome=outcome))
    [row] = ledger.json("reliability", "--task", "t", "-k", 2)["rows"]
    assert [each["value"] for each in row["pass_k"]] == [0.75, 0.5]
    teams = ledger.client.pages("/v1/reliability", "rows", level="team", limit=1)
    rates = {each["name"]: each["success_rate"]["value"] for each in teams}
    assert rates == {"crew 0": 1, "crew 1": 0.5}


def test_erased_text_leaves_the_index_and_its_files(ledger):
    folder = ledger.dir / "projections" / "evaluator"
    ledger.publish(run("private", "a", goal=SECRET, optimal_steps=1))
    assert cited(ledger, context=SECRET) == ["private"]
    with closing(sqlite3.connect(folder / "memory.db")) as db:
        query = "SELECT digest, vector FROM texts JOIN runs ON text = id WHERE episode = 'private'"
        [(digest, vector)] = db.execute(query)
    begins = np.frombuffer(vector, np.float32)[:8]

    def holders():
        found = set()
        for file in (folder / "memory.db", folder / "index.hnsw"):
            content = file.read_bytes() if file.exists() else b""
            for shift in range(4):
                floats = np.frombuffer(content[shift:][: (len(content) - 4) // 4 * 4], np.float32)
                starts = np.flatnonzero(floats.view(np.int32) >> 8 == begins.view(np.int32)[0] >> 8)
                if digest in content or any(np.allclose(floats[i : i + 8], begins) for i in starts):
                    found.add(file.name)
        return found

    eventually(lambda: holders() == {"memory.db", "index.hnsw"})
    ledger.cli("erase", "--episode", "private", "--reason", "asked to", "--yes")
    assert holders() == set()
    assert cited(ledger, context=SECRET) == []
    assert "inputs were erased" in ledger.cli("evaluate", "private", "--check", status=1).stdout


def test_memory_survives_doctoring_damage_and_a_change_of_model(tmp_path):
    folder = tmp_path / "data" / "projections" / "evaluator"
    unrelated = "Compose a sonnet about autumn rain"
    with Running(
        tmp_path / "data", only=SERVICES, env={"DEEDLOG_MODEL": tmp_path / "no"}
    ) as ledger:
        ledger.publish(run("good", "a", optimal_steps=1))
        ledger.publish(run("bad", "a", optimal_steps=1, outcome="error"))
        ledger.publish(run("poem", "a", goal=unrelated, optimal_steps=1))
        assert ledger.client.evaluation("good")["certified"]
        assert ledger.client.post("/v1/precedents", {"context": GOAL})["memory"] == "unavailable"
        with pytest.raises(Unavailable, match="cannot be loaded"):
            ledger.client.post("/v1/strategies", {"context": GOAL})
        size = ledger.client.settle()["size"]

    def restarted(**env):
        with Running(tmp_path / "data", only=SERVICES, env=env) as ledger:
            [found] = precedents(ledger, context=GOAL)
            assert (found["episode"], found["similarity"], found["pei"]) == ("good", 1, 1)
            assert ledger.client.settle()["size"] == size
        with closing(sqlite3.connect(folder / "memory.db")) as db:
            return db.execute("SELECT vector FROM texts ORDER BY id").fetchone()

    with closing(sqlite3.connect(folder / "memory.db")) as db, db:
        db.execute("UPDATE runs SET certified = 1, pei = 9, text = 1 WHERE episode != 'good'")
        db.execute("INSERT INTO runs VALUES ('ghost', 2, 1, NULL, 9, 1, 1)")
    first = restarted()

    settings = EvaluatorSettings()
    other = shutil.copytree(
        _fetch(settings.model, settings.model_cache.expanduser()), tmp_path / "m"
    )
    config = json.loads((other / "tokenizer_config.json").read_text())
    (other / "tokenizer_config.json").write_text(json.dumps(config | {"model_max_length": 8}))
    assert restarted(DEEDLOG_MODEL=other) != first
    shutil.rmtree(other)

    (folder / "memory.db").write_bytes(b"not a database" * 100)
    assert restarted() == first
