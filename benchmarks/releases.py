"""A whole deployment, of today's code or of release 2's, as `deedlog up` runs it.

Release 2 comes from this repository's history, and runs on the same libraries.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import rig
from benchmarks.measuring import descendants
from deedlog import Client
from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.sockets import free_port

RELEASE_2 = rig.ROOT / ".tools/release-2"
_PATIENCE = 1800


@dataclass
class Deployed:
    folder: Path
    client: Client
    nats: str
    pid: int
    start_seconds: float = 0

    def cpu(self) -> Counter[str]:
        """The seconds that each process has taken so far, by the services that it runs."""
        found: Counter[str] = Counter()
        for pid, command in descendants(self.pid).items():
            name = "bus" if "--config" in command else "workers"
            name = ", ".join(command[command.index("serve") + 1 :]) if "serve" in command else name
            ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            found[name] += time.clock_gettime(~pid << 3 | 2)  # Linux's clock of that process
            found[name] += sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
        return found

    def come_within(self, lag: int) -> None:
        deadline = time.monotonic() + _PATIENCE
        while (it := self.client.status())["size"] - min(it["followers"].values()) > lag:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the followers are still behind: {it}")
            time.sleep(0.25)

    def settle(self) -> int:
        """Until all is concluded and every goal embedded. Returns the graph's count of steps."""
        self.come_within(0)
        self.client.post("/v1/strategies", {"context": "anything"})
        count = self.client.sparql("SELECT (COUNT(*) AS ?n) { ?step a dl:Step }")
        return int(count["results"]["bindings"][0]["n"]["value"])


@contextmanager
def deployed(folder: Path, source: Path = rig.ROOT) -> Iterator[Deployed]:
    if not source.exists():
        raise SystemExit(f"release 2 is not in {source}; run `make bench`")
    http, port = f"127.0.0.1:{free_port()}", free_port()
    program = "services.cli" if source == RELEASE_2 else "deedlog_services.cli"
    command = [sys.executable, "-P", "-m", program, "up", "--dir", folder, "--http", http]
    began = time.perf_counter()
    with subprocess.Popen(
        [*command, "--nats-port", str(port)],
        env=os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{source / 'sdk'}"},
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=end_with_parent,
    ) as process:
        try:
            rig.first_line(process)
            client = Client(f"http://{http}", timeout=_PATIENCE)
            up = Deployed(folder, client, f"nats://127.0.0.1:{port}", process.pid)
            up.start_seconds = time.perf_counter() - began
            while client.post("/v1/precedents", {"context": "anything"})["memory"] != "ready":
                if time.perf_counter() > began + rig.PATIENCE:
                    raise RuntimeError("the evaluator has no memory, so it would do too little")
                time.sleep(0.25)
            yield up
        finally:
            process.terminate()
