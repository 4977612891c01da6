"""`deedlog up`: its messages, its restarts, and what survives a kill."""

import os
import random
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deedlog import Client
from deedlog.errors import Unavailable
from deedlog.log import Selection
from deedlog.proofs import verify_checkpoint
from deedlog.tlog import merkle
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import Running, deedlog, eventually


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


def up(tmp_path, http=None, **options):
    ports = ["--http", f"127.0.0.1:{http or free_port()}", "--nats-port", free_port()]
    return deedlog("up", "--dir", tmp_path, *ports, status=2, **options).stderr


def test_a_taken_port_says_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --http" in up(tmp_path, taken.getsockname()[1])


def test_a_missing_server_says_what_to_do(tmp_path):
    assert "not a program" in up(tmp_path, env={"DEEDLOG_NATS_SERVER": tmp_path / "none"})


def test_nothing_to_talk_to():
    assert "deedlog up" in deedlog("status", "--url", f"127.0.0.1:{free_port()}", status=2).stderr


def test_kills_under_load_lose_nothing_and_double_nothing(tmp_path):
    answers, stop = [], threading.Event()

    def publish(name, url):
        client, batch = Client(url), 0
        while not stop.wait(0.01):
            events = [
                {"episode": name, "id": f"{batch}.{n}", "type": "tool", "agent": "a"}
                for n in range(10)
            ]
            try:
                answers.append(client.publish(events))
                batch += 1
            except Unavailable:
                continue

    with Running(tmp_path / "data") as running, ThreadPoolExecutor() as pool:
        load = [pool.submit(publish, name, running.url) for name in "abc"]
        chance = random.Random(1)
        try:
            for victim in ["ledger", "nats-server"] * 3 + [None]:
                goal = len(answers) + chance.randint(5, 25)
                eventually(lambda goal=goal: len(answers) >= goal)
                if victim:
                    os.kill(running.children()[victim], signal.SIGKILL)
        finally:
            stop.set()
        for each in load:
            each.result()

        client, key = running.client, running.client.key()
        records = list(client.log.scan(Selection()))
        tree, roots = merkle.Frontier(), {}
        for record in records:
            tree.append(merkle.leaf_hash(record.leaf))
            roots[tree.size] = tree.root
        assert len({(each.event.episode, each.event.id) for each in records}) == len(records)
        for answer in answers:
            signed = verify_checkpoint(answer.checkpoint, key)
            assert roots[signed.size] == signed.root
            assert all(records[each.index].hash.hex() == each.leaf_hash for each in answer.receipts)
        assert running.output.read_text().count("starting it again") == 6
        children = running.children().values()
    assert running.process.returncode == 0
    assert all(map(is_gone, children))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child of this")
def test_children_end_with_a_supervisor_that_is_killed(tmp_path):
    with Running(tmp_path / "data", only="ledger") as running:
        children = running.children().values()
        assert len(children) == 2
        running.process.kill()
        eventually(lambda: all(map(is_gone, children)))
