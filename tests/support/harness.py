"""Real processes for tests: `deedlog up` on free loopback ports, and the command line."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from deedlog import Client
from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.settings import SERVICES
from deedlog_services.runtime.sockets import free_port

ROOT = Path(__file__).parents[2]
DEEDLOG = [sys.executable, "-P", "-m", "deedlog_services.cli"]
_PASSED_ON = ("DEEDLOG_NATS_SERVER", "DEEDLOG_MODEL_CACHE")


def data_folder(name):
    """A folder of real runs or test vectors. The test is skipped where there is none."""
    root = os.environ.get("DEEDLOG_TEST_DATA")
    if not root:
        pytest.skip("DEEDLOG_TEST_DATA does not name a folder of real runs")
    return Path(root).resolve() / name


def clean_env(**extra):
    kept = {k: v for k, v in os.environ.items() if not k.startswith("DEEDLOG_") or k in _PASSED_ON}
    return kept | {name: str(value) for name, value in extra.items()}


def deedlog(*args, status=0, env=None, **options):
    """Run the command line and check its exit status, unless that is None."""
    done = subprocess.run(
        [*DEEDLOG, *map(str, args)],
        capture_output=True,
        text=True,
        env=clean_env(**(env or {})),
        **({"stdin": subprocess.DEVNULL} if "input" not in options else {}) | options,
    )
    assert status in (None, done.returncode), done.stdout[-2000:] + done.stderr[-2000:]
    assert "Traceback" not in done.stderr, done.stderr
    return done


def eventually(probe, timeout=90):
    """The first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"not so after {timeout} s"
        time.sleep(0.05)
    return value


class Running:
    """`deedlog up`, as a context. `only` names the services; each one costs start-up time."""

    def __init__(self, folder, only="ledger,gateway", env=None, nats=None, python=sys.executable):
        self._command = [python, *DEEDLOG[1:]]
        self.dir = Path(folder)
        self.url = f"http://127.0.0.1:{free_port()}"
        port = free_port()
        self.nats = nats or f"nats://127.0.0.1:{port}"
        self.client = Client(self.url)
        self.output = self.dir.with_name(f"{self.dir.name}.log")
        self._env = env or {}
        self._flags = ["--nats", nats] if nats else ["--nats-port", str(port)]
        self._flags += ["--only", only] if only else []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        http = self.url.removeprefix("http://")
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*self._command, "up", "--dir", self.dir, "--http", http, *self._flags],
                stdout=output,
                stderr=subprocess.STDOUT,
                env=clean_env(**self._env),
                preexec_fn=end_with_parent,
            )
        try:
            eventually(self._has_started, timeout=300)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def children(self):
        """The process id of each service, and of "nats-server"."""
        table = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True)
        rows = (line.split() for line in table.splitlines())
        return {
            name: int(pid)
            for pid, parent, *words in rows
            if int(parent) == self.process.pid and words[-1] != "<defunct>"
            for name in (["nats-server"] if "--config" in words else set(words) & set(SERVICES))
        }

    def publish(self, events):
        """Record events that must all be accepted, and return their receipts."""
        receipts = self.client.publish(events).receipts
        assert [each.reason for each in receipts if each.status == "rejected"] == []
        return receipts

    def cli(self, *args, env=None, **options):
        return deedlog(*args, env={"DEEDLOG_URL": self.url} | (env or {}), **options)

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)

    def _has_started(self):
        assert self.process.poll() is None, self.output.read_text()
        return "Deedlog is up" in self.output.read_text()


def python_for(name):
    """The Python of an environment that `make test` sets up. Only CI may not go without it."""
    if not (program := os.environ.get(variable := f"DEEDLOG_{name}_PYTHON")):
        assert not os.environ.get("CI"), f"{variable} is not set"
        pytest.skip(f"{variable} is not set; `make test` sets it")
    return program
