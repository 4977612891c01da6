"""Ledgers and peers to measure, all on loopback, and the publisher that feeds them."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import nats
from nats.aio.msg import Msg

from benchmarks.workload import messages
from deedlog.bus.subjects import Subjects
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.launcher.deployment import Deployment
from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.sockets import free_port

ROOT = Path(__file__).resolve().parent.parent
SOURCE = "bench"
WINDOW = 5000  # events that may await their receipts
PATIENCE = 120


def write(folder: Folder, events: Iterable[object]) -> Reader:
    """Append events with no server, to a ledger that is made if need be."""
    with Writer(folder, "main") as writer:
        append(writer, events)
    return Reader(folder.database)


def append(writer: Writer, events: Iterable[object]) -> None:
    for body in messages(events, 1000):
        [receipts] = writer.append([(SOURCE, body)])
        if refused := [each for each in receipts if each.status != "recorded"]:
            raise RuntimeError(f"not recorded: {refused[0]}")


@contextmanager
def running(folder: Folder, *services: str) -> Iterator[Deployment]:
    """These services beside a NATS server, each in its own process."""
    store = folder.given and folder.given.url
    settings = GatewaySettings.load(dir=folder.root, store=store, http=f"127.0.0.1:{free_port()}")
    try:
        with Deployment(settings, nats_port=free_port(), only=services) as deployment:
            yield deployment
    finally:
        # A deployment ignores these as it stops, and later processes would inherit that.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def peer(
    name: str,
    *arguments: object,
    env: Mapping[str, str] | None = None,
    output: int = subprocess.PIPE,
) -> Iterator[subprocess.Popen[str]]:
    """A module of `benchmarks.peers`, run in the peers' environment until the block ends."""
    python = ROOT / ".tools/bench/bin/python"
    if not python.exists():
        raise SystemExit(f"the peers are not installed in {python.parents[1]}; run `make bench`")
    with subprocess.Popen(
        [python, "-m", f"benchmarks.peers.{name}", *map(str, arguments)],
        cwd=ROOT,
        env={"PATH": os.defpath, **(env or {})},
        stdout=output,
        text=True,
        preexec_fn=end_with_parent,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def first_line(process: subprocess.Popen[str]) -> str:
    if not (process.stdout and (line := process.stdout.readline())):
        raise RuntimeError("the peer ended without an answer; its reason is above")
    return line


def ask_peer(name: str, *arguments: object) -> float:
    with peer(name, *arguments) as process:
        return float(first_line(process))


def feed(url: str, bodies: Iterable[bytes], ledger: str = "main") -> float:
    """Publish messages as fast as they are recorded. Returns the events a second."""
    return asyncio.run(_feed(url, bodies, Subjects(ledger)))


async def _feed(url: str, bodies: Iterable[bytes], subjects: Subjects) -> float:
    sent = 0
    replies: asyncio.Queue[Msg] = asyncio.Queue()

    async def recorded() -> int:
        # Counted and not parsed, so that the publisher takes little of the machine.
        async with asyncio.timeout(PATIENCE):
            reply = (await replies.get()).data
        if b'"rejected"' in reply or b'"duplicate"' in reply:
            raise RuntimeError(f"not recorded: {reply[:500]!r}")
        return int(reply) if reply.isdigit() else reply.count(b'"recorded"')

    async with await nats.connect(url) as bus:
        await bus.subscribe(subjects.receipts(SOURCE), cb=replies.put)
        await bus.flush()
        subject, done, began = subjects.events(SOURCE), 0, time.perf_counter()
        for body in bodies:
            await bus.publish(subject, body)
            sent += body.count(b"\n") + 1
            while sent - done >= WINDOW:
                done += await recorded()
        while done < sent:
            done += await recorded()
        return sent / (time.perf_counter() - began)
