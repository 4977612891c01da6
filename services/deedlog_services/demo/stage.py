"""A fresh ledger on free ports, which owes nothing to the settings of any other."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deedlog import Client, Recorder
from deedlog.errors import Misconfigured
from deedlog.format.charter import Charter
from deedlog_ledger.sqlite.reader import Reader
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.launcher.deployment import Deployment
from deedlog_services.runtime.sockets import free_port

# They say where programs and models are, and nothing about a ledger.
_KEPT = ("DEEDLOG_NATS_SERVER", "DEEDLOG_MODEL", "DEEDLOG_LOG_LEVEL", "DEEDLOG_LOG_FORMAT")
_WAITS = 8  # for memory; each lasts as long as the evaluator is patient


@dataclass(frozen=True)
class Stage:
    """A running demo ledger, with a client and a recorder that are connected to it."""

    deployment: Deployment
    client: Client
    recorder: Recorder
    key: str  # the log's verifier key, read from its folder and not from the gateway

    def memory_trouble(self) -> str | None:
        """Wait for the embedding model. Returns why it cannot be had, if it cannot."""
        for _ in range(_WAITS):
            found = self.client.precedents(context="a delivery")
            if "still" not in found.get("reason", ""):  # such as "still loading"
                break
        return None if found["memory"] == "ready" else str(found["reason"])


@contextmanager
def fresh_ledger(folder: Path | None = None, only: Sequence[str] | None = None) -> Iterator[Stage]:
    """Run a new ledger for the block. Without `folder`, it lies in a temporary one that is deleted
    when the block ends.
    """
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Misconfigured(f"{folder} is not an empty folder, and the demo needs a fresh ledger")
    with ExitStack() as stack:
        stack.enter_context(_own_environment())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deedlog-demo-")))
        ports: set[int] = set()
        while len(ports) < 2:
            ports.add(free_port())
        http = f"127.0.0.1:{ports.pop()}"
        settings = GatewaySettings.load(dir=folder or scratch / "data", http=http)
        deployment = stack.enter_context(Deployment(settings, nats_port=ports.pop(), only=only))
        key = str(Charter.read(Reader(settings.folder.database)).log_key)
        recorder = Recorder("demo", nats=deployment.settings.nats, log_key=key, outbox=scratch)
        client = stack.enter_context(Client(deployment.url))
        yield Stage(deployment, client, stack.enter_context(recorder), key)


@contextmanager
def _own_environment() -> Iterator[None]:
    before = dict(os.environ)
    for name in before:
        if name.startswith("DEEDLOG_") and not name.startswith(_KEPT):
            del os.environ[name]
    os.environ.setdefault("DEEDLOG_LOG_LEVEL", "warning")
    os.environ.setdefault("DEEDLOG_LOG_FORMAT", "text")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
