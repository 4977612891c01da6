"""Two ledgers and a gateway on a replicated PostgreSQL, under load, and their faults."""

import asyncio
import itertools
import os
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import nats

from benchmarks.measuring import Row, Sizes
from benchmarks.postgres import Postgres, until
from deedlog import Client
from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.errors import Unavailable
from deedlog.format import strictjson
from deedlog.log import Selection
from deedlog.proofs import verify_checkpoint
from deedlog.receipts import Receipt
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.writing.writer import Writer
from deedlog_services.launcher.private_nats import accepts, find_server
from deedlog_services.launcher.supervisor import Child, stop
from deedlog_services.runtime.sockets import free_port

_SENDERS, _EVENTS, _PAUSE = 3, 5, 0.02
_PATIENCE = 180


class Load:
    """Publishers that send until they have receipts, and a reader of the gateway's checkpoint."""

    def __init__(self, bus: str, gateway: str) -> None:
        self.receipts: list[Receipt] = []
        self.checkpoints: set[str] = set()
        self._bus, self._gateway = bus, gateway
        self._ending = threading.Event()
        self._threads = [
            threading.Thread(target=each, daemon=True)
            for each in (lambda: asyncio.run(self._publish()), self._read)
        ]
        self.sent = 0
        for thread in self._threads:
            thread.start()

    def end(self) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join(_PATIENCE)

    def wait_for_receipts(self) -> None:
        """For more than can have been on their way."""
        due = len(self.receipts) + (_SENDERS + 1) * _EVENTS
        until(lambda: len(self.receipts) >= due, _PATIENCE)

    async def _publish(self) -> None:
        async with await nats.connect(self._bus) as connection:
            publisher = Publisher(connection, Subjects(), "load")
            await asyncio.gather(*(self._send(publisher, number) for number in range(_SENDERS)))

    async def _send(self, publisher: Publisher, sender: int) -> None:
        for count in itertools.takewhile(lambda _: not self._ending.is_set(), itertools.count()):
            event = {"episode": f"{sender}-{count // 20}", "type": "tool", "agent": "a"}
            events = [event | {"id": f"{count}-{n}", "data": {"n": n}} for n in range(_EVENTS)]
            self.sent += _EVENTS
            answer = await publisher.send(b"\n".join(map(strictjson.dumps, events)), _PATIENCE)
            self.checkpoints.add(answer.checkpoint)
            self.receipts += answer.receipts
            await asyncio.sleep(_PAUSE)

    def _read(self) -> None:
        with Client(self._gateway) as client:
            while not self._ending.wait(_PAUSE):
                with suppress(Unavailable):
                    self.checkpoints.add(client.checkpoint())


class Site:
    """Each ledger has a folder of its own, as on another host."""

    def __init__(self, root: Path, primary: Postgres, replica: Postgres) -> None:
        self.primary, self.replica = primary.create(), replica.follow(primary)
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in (primary, replica))
        self._url = f"postgresql://postgres@{hosts}/postgres"
        self.folder = Folder(root / "a", Server(self._url, "main"))
        with Writer(self.folder, "main") as writer:
            self.key = writer.charter.log_key
        shutil.copytree(root / "a", root / "b")
        self._root, port, http = root, free_port(), f"127.0.0.1:{free_port()}"
        self.nats, self.client = f"nats://127.0.0.1:{port}", Client(f"http://{http}")
        server = [find_server(), "-js", "-a", "127.0.0.1", "-p", str(port), "-sd", str(root)]
        self._bus = Child("nats-server", [*server, "-l", str(root / "nats.log")])
        self._bus.start()
        until(lambda: accepts(port))
        self.ledgers = [self.serve("ledger", name) for name in "ab"]
        self.gateway = self.serve("gateway", "a", "--http", http)

    def serve(self, service: str, folder: str, *flags: str) -> Child:
        command = [sys.executable, "-P", "-m", "deedlog_services.cli", "serve", service, *flags]
        env = os.environ | {"DEEDLOG_NATS": self.nats, "DEEDLOG_DIR": str(self._root / folder)}
        child = Child(
            service, command, env | {"DEEDLOG_FOLLOWERS": "none", "DEEDLOG_STORE": self._url}
        )
        child.start()
        return child

    def close(self) -> None:
        for child in self.ledgers:
            child.send(signal.SIGCONT)
        stop([self.gateway, *self.ledgers])
        stop([self._bus])

    def states(self) -> dict[int, str]:
        """Of each ledger, by its process's id."""
        try:
            found = [it for it in self.client.status()["instances"] if it["service"] == "ledger"]
        except Unavailable:
            return {}
        return {int(it["name"].split("-")[-1]): it["state"] for it in found if "-" in it["name"]}

    def writer(self) -> Child:
        """Once the other stands by."""
        found: list[Child] = []

        def is_steady() -> bool:
            if ended := [each for each in self.ledgers if each.exit_status is not None]:
                raise RuntimeError(f"a ledger ended with status {ended[0].exit_status}")
            states = self.states()
            found[:] = [each for each in self.ledgers if states.get(each.pid) == "active"]
            return sorted(states.values()) == ["active", "standby"] and bool(found)

        until(is_steady)
        return found[0]

    @contextmanager
    def loaded(self) -> Iterator[Load]:
        self.writer()
        self.load = Load(self.nats, self.client.url)
        try:
            self.load.wait_for_receipts()
            yield self.load
        finally:
            self.load.end()

    def meet(self, fault: str) -> float:
        """Returns the seconds from the fault until receipts came again."""
        writer, began = self.writer(), time.monotonic()
        mend = FAULTS[fault](self, writer)
        self.load.wait_for_receipts()
        took = time.monotonic() - began
        mend()
        return took

    def check(self) -> None:
        """Once the load has ended: nothing is lost or doubled, and there was only one history."""
        storage, load = storage_of(self.folder), self.load
        size, log = storage.audit(self.key).size, storage.reader()
        promised = {(it.episode, it.id): (it.index, it.leaf_hash) for it in load.receipts}
        kept = {
            (it.event.episode, it.event.id): (it.index, it.hash.hex())
            for it in log.scan(Selection(1, content=False))
        }
        if promised != kept or not size - 1 == len(load.receipts) == load.sent:
            raise RuntimeError(f"{load.sent} sent, {len(promised)} receipts, {size - 1} records")
        for note in load.checkpoints:
            if not log.extends(verify_checkpoint(note, self.key)):
                raise RuntimeError(f"a client saw another history: {note}")


def _kill_writer(_: Site, writer: Child) -> Callable[[], None]:
    writer.send(signal.SIGKILL)
    until(lambda: writer.exit_status is not None)
    return writer.start


def _pause_writer(_: Site, writer: Child) -> Callable[[], None]:
    writer.send(signal.SIGSTOP)
    return lambda: writer.send(signal.SIGCONT)


def _kill_postgres(site: Site, _: Child) -> Callable[[], None]:
    site.primary.kill()
    site.primary.start()
    return lambda: None


def _promote(site: Site, _: Child) -> Callable[[], None]:
    site.primary.kill()
    site.replica.promote()
    site.primary, site.replica = site.replica, site.primary.follow(site.replica)
    return lambda: None


def _promote_beside_hung(site: Site, _: Child) -> Callable[[], None]:
    hung, promoted = site.primary, site.replica
    hung.freeze()
    promoted.promote()
    promoted.set("synchronous_standby_names", "")  # it has none, for as long as the other hangs
    site.primary, site.replica = promoted, hung

    def mend() -> None:
        hung.kill()
        hung.follow(promoted)
        for server in (promoted, hung):
            server.set("synchronous_standby_names", "*")

    return mend


FAULTS = {
    "the writer is killed": _kill_writer,
    "the writer is paused": _pause_writer,
    "PostgreSQL is killed": _kill_postgres,
    "a synchronous standby is promoted": _promote,
    "a standby is promoted beside a primary that hangs": _promote_beside_hung,
}


@contextmanager
def site(root: Path, *, synchronous: bool = True) -> Iterator[Site]:
    with ExitStack() as stack:
        made = Site(root, *(stack.enter_context(Postgres()) for _ in range(2)))
        stack.callback(made.close)
        if synchronous:
            for server in (made.primary, made.replica):
                server.set("synchronous_standby_names", "*")
        yield made


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    chance, took = random.Random(sizes.seed), {name: list[float]() for name in FAULTS}
    os.environ["DEEDLOG_LOG_LEVEL"] = "error"
    with site(scratch) as tried:
        with tried.loaded() as load:
            for fault in chance.choices(list(FAULTS), k=sizes.faults):
                time.sleep(chance.random() / 4)
                took[fault].append(tried.meet(fault))
        tried.check()
    for fault, times in took.items():
        if times:
            what = f"From when {fault} until receipts come again, of {len(times)} times"
            yield Row(f"{what}: median", median(times), "s")
            yield Row(
                f"{what}: longest", max(times), "s", goal=("≤", 10) if "writer" in fault else None
            )
    statuses = Counter(each.status for each in load.receipts)
    what = f"Events with a receipt, each recorded once; {statuses['duplicate']} came as duplicates"
    yield Row(what, len(load.receipts), "")
    yield Row("Checkpoints that clients saw, all of one history", len(load.checkpoints), "")
