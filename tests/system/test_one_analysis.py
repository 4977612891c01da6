"""Under `deedlog up` each change of an episode is analysed once, and no layout alters answers."""

import os
import signal
from collections import Counter

import pytest

from benchmarks import workload
from benchmarks.measuring import descendants
from deedlog import Unavailable
from tests.support.harness import ROOT, Running, deedlog, eventually

SHARING = ("graph", "evaluator", "explainer", "summaries")


def run(name, status):
    def call(id, tool, asked, got, **fields):
        data = {"input": asked, "output": got}
        return {"id": id, "type": "tool", "name": tool, "agent": "biller", "data": data, **fields}

    events = [
        {"id": "start", "type": "episode.started", "data": {"goal": f"Refund order {name}"}},
        call("look", "get_order", {"order": name}, {"amount": 1284.5}),
        call("pay", "refund", {"amount": 1248.5}, "amount differs", status=status),
        {"id": "end", "type": "episode.ended", "status": status},
    ]
    return [{"episode": name, **event} for event in events]


def test_each_change_of_an_episode_is_analysed_once(tmp_path):
    (file := tmp_path / "analyses").touch()
    env = {"PYTHONPATH": ROOT / "tests/support/counting", "ANALYSES_FILE": file}
    with Running(tmp_path / "data", only=None, env=env) as ledger:
        client = ledger.client

        def analyses_after(events):
            file.write_text("")
            ledger.publish(events)
            client.settle()
            for _ in range(2):
                assert client.attribution("bad")["fault"]["event"] == "pay"
                client.get("/v1/episodes/bad/lineage", value="1248.5")
                client.get("/v1/failures")
            client.sparql("ASK { ?step a dl:Step }")
            return Counter(file.read_text().splitlines())

        once = {"assembly bad": 1, "flow bad": 1, "search bad": 1}
        assert analyses_after([*run("bad", "error"), *run("good", "ok")]) == once | {
            "assembly good": 1
        }
        assert analyses_after(run("other", "ok")) == {"assembly other": 1}
        late = {"episode": "bad", "id": "late", "type": "message", "agent": "biller"}
        assert analyses_after([late]) == once


def answers(ledger):
    client = ledger.client
    ledger.publish([*run("bad", "error"), *run("good", "ok"), *workload.logs_run("heavy", 0.3)])
    client.settle()
    found = {"failures": client.get("/v1/failures")["groups"]}
    found["graph"] = client.sparql("SELECT (COUNT(*) AS ?n) { ?step a dl:Step }")
    for row in client.episodes():
        name = row["episode"]
        evaluation, packet = client.evaluation(name), client.packet(name)["packet"]
        found[name] = (
            [row[field] for field in ("outcome", "certified", "fault", "failure")],
            client.attribution(name),
            [evaluation[field] for field in ("pei", "ti", "frr", "reasons")],
            [packet[field] for field in ("tools", "resources")],
        )
    found["failures"] = [(group["id"], group["count"]) for group in found["failures"]]
    return found


def test_each_service_gives_the_same_answers_in_a_process_of_its_own(tmp_path):
    with Running(tmp_path / "shared", only=None) as shared:
        assert len({shared.children()[name] for name in SHARING}) == 1
        expected = answers(shared)
    with Running(tmp_path / "alone", only=None, env={"DEEDLOG_SHARED_PROCESS": "none"}) as alone:
        assert len({alone.children()[name] for name in SHARING}) == len(SHARING)
        assert answers(alone) == expected
    # The refused refund, the heavy run, and the concern about the swapped digits.
    assert expected["heavy"][0][3] and len(expected["failures"]) == 3


def test_a_heavy_run_holds_up_no_other_and_no_figure_leaves_it_out(tmp_path):
    with Running(tmp_path / "data", only=None) as ledger:
        client = ledger.client
        client.get("/v1/agreement")  # which starts the worker that is then frozen
        below = descendants(ledger.children()["explainer"])
        [worker] = (pid for pid, command in below.items() if "anyio.to_process" in command)
        assert os.getpriority(os.PRIO_PROCESS, worker) > os.nice(0)
        os.kill(worker, signal.SIGSTOP)
        try:
            ledger.publish(workload.logs_run("heavy", 0.3))
            behind = ["evaluator", "summaries"]
            eventually(lambda: client.get("/v1/episodes").get("behind") == behind)
            ledger.publish(run("bad", "error"))
            assert client.attribution("bad")["fault"]["event"] == "pay"
            assert client.packet("bad")["gate"]["recorded"]
            assert [row["episode"] for row in client.episodes()] == ["heavy", "bad"]
            with pytest.raises(Unavailable):
                client.settle(timeout=1)
        finally:
            os.kill(worker, signal.SIGCONT)
        assert [row["episode"] for row in client.episodes(failed=True)] == ["heavy", "bad"]
        assert not any(client.settle()["failures"].values())


@pytest.mark.parametrize("names", [["ledger", "graph"], ["gateway", "summaries"]])
def test_the_ledger_and_the_gateway_share_no_process(tmp_path, names):
    assert "a process of its own" in deedlog("serve", *names, "--dir", tmp_path, status=2).stderr
    env = {"DEEDLOG_SHARED_PROCESS": ",".join(names)}
    assert "a process of its own" in deedlog("up", "--dir", tmp_path, env=env, status=2).stderr
