"""Appends through the bus to the ledger's process, from the first publish to the last receipt."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import nats
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, seconds
from benchmarks.postgres import Postgres
from benchmarks.workload import events, messages
from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.format import b64
from deedlog.format.charter import Charter
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.sqlite.reader import Reader

_PEER_EVENTS = 3000  # at most, for pymerkle, which does not slow as it grows


def batched(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    ours, floor = _beside_the_floor(scratch, sizes.rounds, sizes.events // 100 * 100, 100)
    what = "Append to receipt, 100 events a message"
    yield Row(what, ours, "events/s", ("the floor", floor), ("≥", 0.45))
    tree = rig.ask_peer("tree", "append", scratch / "tree.db", min(sizes.events, _PEER_EVENTS))
    yield Row(what, ours, "events/s", ("pymerkle", tree), ("≥", 12))


def single(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    ours, floor = _beside_the_floor(scratch, sizes.rounds, sizes.events // 2, 1)
    yield Row("One event a message", ours, "events/s", ("the floor", floor), ("≥", 0.5))


def _beside_the_floor(scratch: Path, rounds: int, count: int, size: int) -> tuple[float, float]:
    bodies = list(messages(events(0, count), size))
    ours, floor = [], []
    for turn in range(rounds):
        with rig.running(Folder(scratch / str(turn)), "ledger") as deployment:
            url = deployment.settings.nats
            with rig.peer("floor", url, scratch / f"floor-{turn}.db", count, size) as process:
                rig.first_line(process)
                floor.append(rig.feed(url, bodies, "floor"))
                process.wait(rig.PATIENCE)
            ours.append(rig.feed(url, bodies))
    return median(ours), median(floor)


def on_postgres(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    """The server shares the machine, and has its default settings."""
    shapes = {"100 events a message": (sizes.events, 100), "one": (sizes.events // 2, 1)}
    with Postgres() as server:
        server.create()
        for what, (count, size) in shapes.items():
            bodies, rates = list(messages(events(0, count), size)), ([], [])
            for turn in range(sizes.rounds):
                server.sql("DROP SCHEMA IF EXISTS deedlog_main CASCADE")
                for side, given in enumerate((None, Server(server.url, "main"))):
                    folder = Folder(scratch / f"{size}-{turn}-{side}", given)
                    with rig.running(folder, "ledger") as deployment:
                        rates[side].append(rig.feed(deployment.settings.nats, bodies))
            own, there = map(median, rates)
            what = f"Append on PostgreSQL, {what}"
            yield Row(what, there, "events/s", ("SQLite", own), ("≥", 0.5))


def signed(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    folder, key, count = Folder(scratch), SigningKey(), sizes.events // 2
    ours, bare = [], []
    with rig.running(folder, "ledger") as deployment:
        origin = Charter.read(Reader(folder.database)).origin
        for start in range(0, sizes.rounds * count, count):
            forms = [sign_event(each, key, origin) for each in events(start, start + count)]
            ours.append(rig.feed(deployment.settings.nats, list(messages(forms, 100))))
            statements = [b64.decode(each["statement"], "") for each in forms]
            bare.append(_verifications(statements))
    yield Row("Signed events", median(ours), "events/s", ("bare Ed25519", median(bare)), ("≥", 0.8))


def _verifications(statements: list[bytes]) -> float:
    key = Ed25519PrivateKey.generate()
    pairs = [(key.sign(each), each) for each in statements]
    verify = key.public_key().verify
    return len(pairs) / sum(seconds(verify, *pair) for pair in pairs)


def lone(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    with rig.running(Folder(scratch), "ledger") as deployment:
        url = deployment.settings.nats
        # A ledger in use writes over its WAL. A new one extends it, which is slower to fsync.
        rig.feed(url, messages(events(sizes.lone, sizes.lone + sizes.events), 100))
        ours, bare = asyncio.run(_one_at_a_time(url, sizes.lone))
    yield Row("A lone event's receipt, median", ours, "ms", ("a JetStream ack", bare), ("≤", 15))


async def _one_at_a_time(url: str, count: int) -> tuple[float, float]:
    bodies = list(messages(events(0, count), 1))
    ours, bare = [], []
    async with await nats.connect(url) as bus:
        streams, publisher = bus.jetstream(), Publisher(bus, Subjects(), rig.SOURCE)
        await streams.add_stream(name="BARE", subjects=["bare"], retention="workqueue")
        for body in bodies:
            began = time.perf_counter()
            await streams.publish("bare", body)
            bare.append(time.perf_counter() - began)
        for body in bodies:
            began = time.perf_counter()
            [receipt] = (await publisher.send(body, rig.PATIENCE)).receipts
            ours.append(time.perf_counter() - began)
            if receipt.status != "recorded":
                raise RuntimeError(f"not recorded: {receipt}")
    return 1000 * median(ours), 1000 * median(bare)
