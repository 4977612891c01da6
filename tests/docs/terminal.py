"""A reader's terminal: one folder, variables that last, and servers left running beside it."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.sockets import free_port
from tests.docs.pages import ROOT
from tests.support.harness import clean_env, eventually

BASH = ["bash", "-euo", "pipefail", "-c"]
SAVE_ENV = "import json, os; open('.env.json', 'w').write(json.dumps(dict(os.environ)))"


class Terminal:
    """The default ports that the pages name stand here for free ones, or for `ledger`'s."""

    def __init__(self, folder, ledger=None):
        self.folder, self.servers = folder, []
        self.ports = {default: str(free_port()) for default in ("4318", "4222", "4319")}
        if ledger:
            self.ports["4318"] = ledger.url.rpartition(":")[2]
            self.ports["4222"] = ledger.nats.rpartition(":")[2]
        self.env = clean_env(
            DEEDLOG_URL=self.local("http://127.0.0.1:4318"),
            DEEDLOG_NATS=self.local("nats://127.0.0.1:4222"),
            DEEDLOG_OUTBOX=folder / "outbox",
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        )
        (folder / "examples").symlink_to(ROOT / "examples")
        (folder / ".venv").symlink_to(sys.prefix)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.servers:
            self.interrupt("")

    def local(self, text):
        return re.sub(rf"(?<=:)({'|'.join(self.ports)})\b", lambda port: self.ports[port[0]], text)

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def shell(self, script):
        done = self.run(*BASH, f'{self.local(script)}\n"{sys.executable}" -IS -c "{SAVE_ENV}"')
        self.env = json.loads((self.folder / ".env.json").read_text())
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def python(self, code, program=sys.executable):
        done = self.run(program, "-c", self.local(code))
        assert not done.stderr  # a recorder or an exporter logs its trouble, and does not raise
        return done.stdout

    def serve(self, script, ready):
        """Start a script that runs until it is interrupted, and wait until it prints `ready`."""
        ports = f"--http 127.0.0.1:{self.ports['4318']} --nats-port {self.ports['4222']}"
        placed = self.local(script).replace("deedlog up", f"deedlog up {ports}")
        output = self.folder / f".server-{len(self.servers)}.log"
        with output.open("w") as file:
            # The shell stays, to pass on to its whole group the signal that a dead test sends it.
            process = subprocess.Popen(
                [*BASH, f"trap 'trap : TERM; kill 0; wait' TERM\n(trap : TERM; {placed}) & wait"],
                cwd=self.folder,
                env={name: value for name, value in self.env.items() if name != "DEEDLOG_NATS"},
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=end_with_parent,
            )
        self.servers.append((script, process))
        eventually(lambda: ready in output.read_text() or process.poll() is not None, timeout=300)
        assert process.poll() is None, output.read_text()
        return output.read_text()

    def interrupt(self, command):
        """Stop the latest server whose script holds `command`."""
        script, process = next(each for each in reversed(self.servers) if command in each[0])
        self.servers.remove((script, process))
        process.send_signal(signal.SIGTERM)
        process.wait(60)
