"""The whole system moves to PostgreSQL while it runs, and second followers stand by."""

import os
import shutil
import signal
from contextlib import ExitStack, suppress

from deedlog.errors import Unavailable
from tests.support.harness import Running, deedlog, eventually
from tests.support.servers import Process
from tests.support.traces import refund, request

KINDS = ("bridge", "evaluator")
QUICK = {"DEEDLOG_RUN_ENDED_AFTER": "0.3"}


def roles(client):
    """By process id."""
    with suppress(Unavailable):
        found = client.status()["instances"]
        return {int(it["name"].split("-")[-1]): it["state"] for it in found if "-" in it["name"]}
    return {}


def test_a_running_system_moves_and_answers_as_before(database, tmp_path):
    with Running(tmp_path / "data", only=None, env=QUICK) as running:
        client = running.client
        client.post("/v1/traces", request(refund().spans))
        client.settle()
        [episode] = [each["episode"] for each in client.episodes()]
        before, old = (client.key(), client.attribution(episode)), set(roles(client))

        deedlog("move", database.url, "--dir", running.dir)
        eventually(lambda: len(now := roles(client)) == len(old) and old.isdisjoint(now))
        assert (client.key(), client.attribution(episode)) == before
        client.post("/v1/traces", request(refund().spans))
        assert client.settle()["failures"] == {}
        assert [each["failures"] for each in client.episodes()] == [1, 1]
        [count] = client.sparql("SELECT (COUNT(*) AS ?n) { ?e a dl:Evaluation }")["results"][
            "bindings"
        ]
        assert count["n"]["value"] == "2"

        erase = ("erase", "--episode", episode, "--reason", "asked", "--yes")
        assert running.json(*erase)["pending"] == []
        assert not list(running.dir.glob("ledger.db*"))
        running.cli("audit", "--key", before[0])
    assert "hunter2" not in running.output.read_text()


def test_a_second_bridge_and_evaluator_stand_by_are_heard_and_take_over(tmp_path):
    env = QUICK | {"DEEDLOG_FOLLOWERS": ",".join(KINDS * 2)}
    with ExitStack() as stack:
        running = stack.enter_context(Running(tmp_path / "data", "ledger,gateway,summaries", env))
        client, pairs = running.client, []
        for name in "ab":
            shutil.copytree(running.dir / "keys", tmp_path / name / "keys")
            flags = ["--dir", tmp_path / name, "--nats", running.nats, "--follow", running.url]
            pair = [
                Process(["deedlog", "serve", it, *flags], tmp_path / f"{name}.log", env)
                for it in KINDS
            ]
            pairs.append([stack.enter_context(each) for each in pair])
            eventually(lambda: len(roles(client)) == 2 + 2 * len(pairs))
        first, second = ([each.process.pid for each in pair] for pair in pairs)
        assert [roles(client)[pid] for pid in first + second] == ["active"] * 2 + ["standby"] * 2

        def send():
            client.post("/v1/traces", request(refund().spans))
            client.settle()
            return list(client.episodes())[-1]["episode"]

        def erase(episode, status=0):
            asked = ("erase", "--episode", episode, "--reason", "x", "--yes")
            return running.json(*asked, status=status)["pending"]

        one, two = send(), send()
        assert (client.status()["down"], erase(one)) == ([], [])
        os.kill(second[1], signal.SIGSTOP)
        try:
            [left] = erase(two, status=1)
        finally:
            os.kill(second[1], signal.SIGCONT)
        assert "the evaluator is stopped or behind" in left

        for each in pairs[0]:
            each.stop(signal.SIGKILL)
        three = send()
        assert [roles(client)[pid] for pid in second] == ["active"] * 2
        assert client.evaluation(three)["episode"] == three
        assert client.status()["down"] == ["evaluator", "bridge"]
        assert len(erase(three, status=1)) == 2  # the stopped ones are still named
        assert (len(list(client.episodes())), list(client.rejections())) == (3, [])
