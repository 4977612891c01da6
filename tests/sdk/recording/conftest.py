import subprocess
import sys
import textwrap
import uuid

import pytest

from deedlog import Recorder
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import clean_env


@pytest.fixture
def name():
    """An episode's name that no other test has."""
    return f"sdk-{uuid.uuid4().hex}"


@pytest.fixture
def dead_bus():
    return f"nats://127.0.0.1:{free_port()}"


@pytest.fixture
def make(core, tmp_path):
    """Makes recorders that share one outbox, and stops them after the test."""
    made = []

    def make(source="agent", **options):
        made.append(Recorder(source, **{"nats": core.nats, "outbox": tmp_path} | options))
        return made[-1]

    yield make
    for each in made:
        each._channel().outbox.interrupt_calls()
        each._channel().stop()


@pytest.fixture
def recorder(make):
    return make()


@pytest.fixture
def events(core, name):
    """The events that the ledger holds of the test's episode, by id."""
    return lambda episode=name: {e["id"]: e for e in core.client.episode(episode)["events"]}


@pytest.fixture
def script(core, tmp_path, name):
    """Runs an agent's code in a process of its own, with `recorder` and `NAME` at hand."""

    def script(code, status=0, **env):
        opening = (
            "import os, sys\nfrom deedlog import Recorder\n"
            f"NAME = {name!r}\nrecorder = Recorder('agent')\n"
        )
        done = subprocess.run(
            [sys.executable, "-c", opening + textwrap.dedent(code)],
            env=clean_env(**{"DEEDLOG_NATS": core.nats, "DEEDLOG_OUTBOX": tmp_path} | env),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return script
