"""One ledger, grown through the bus to ten times its size, beside a copy of it when small."""

import random
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import audit_scale, rig
from benchmarks.measuring import Row, Sizes, descendants, peak_mb, seconds
from benchmarks.workload import EPISODE_EVENTS, episode_name, events, messages
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    small, large = Folder(scratch / "small"), Folder(scratch / "large")
    few, many = sizes.records // 10, sizes.records

    def row(what: str, unit: str, before: float, after: float, *goal: Any) -> Row:
        return Row(
            f"{what}, at {many:,} records", after, unit, (f"at {few:,}", before), goal or None
        )

    rate, memory = _grow(large, 0, few, few // 2)
    shutil.copytree(large.root, small.root)
    later_rate, later_memory = _grow(large, few, many, few // 2)
    yield row("Append", "events/s", rate, later_rate, "≥", 0.8)
    yield row("The ledger's peak memory", "MB", memory, later_memory, "≤", 1.3)
    yield Row("The same", later_memory, "MB", goal=("≤", 200))
    yield Row("The ledger's disk, an event", large.database.stat().st_size / many, "bytes")

    logs = [(Reader(small.database), few), (Reader(large.database), many)]
    untouched = _in_turns(logs, Reader.prove_inclusion, 1000, seed=1)
    yield row("A proof, as the files lie", "ms", *untouched, "≤", 1.5)
    # The copy is wholly in the system's cache, and the larger file need not be.
    for log, _ in logs:
        log.db.execute("SELECT sum(length(hashes)) FROM tree").fetchone()
    logs = [(Reader(small.database), few), (Reader(large.database), many)]
    for what, read, turns in (
        ("A proof, with the tree in the system's cache", Reader.prove_inclusion, 1000),
        ("An episode's attribution", _attribute, 200),
    ):
        yield row(what, "ms", *_in_turns(logs, read, turns), "≤", 1.5)

    starts = [[_start_up(folder) for folder in (small, large)] for _ in range(sizes.rounds)]
    yield row("Start-up", "s", *map(median, zip(*starts, strict=True)), "≤", 1.5)

    first, second = audit_scale.audit(small), audit_scale.audit(large)
    yield row("An audit's peak memory", "MB", first.peak_mb, second.peak_mb, "≤", 1.3)
    yield row("An audit", "records/s", few / first.seconds, many / second.seconds)


def _grow(folder: Folder, start: int, stop: int, timed: int) -> tuple[float, float]:
    """The rate of the last `timed` events, and the ledger's peak memory over all of them."""
    with rig.running(folder, "ledger") as deployment:
        url = deployment.settings.nats
        last = list(messages(events(stop - timed, stop), 100))
        rig.feed(url, messages(events(start, stop - timed), 100))
        rate = rig.feed(url, last)
        [ledger] = (pid for pid, command in descendants().items() if command[-1:] == ["ledger"])
        return rate, peak_mb(ledger)


def _in_turns(
    logs: list[tuple[Reader, int]], read: Callable[[Reader, int], object], turns: int, seed: int = 0
) -> list[float]:
    chance = random.Random(seed)
    taken = [[seconds(read, log, chance.randrange(n)) for log, n in logs] for _ in range(turns)]
    return [1000 * median(each) for each in zip(*taken, strict=True)]


def _attribute(log: Reader, index: int) -> object:
    return attribute(Episodes(log), episode_name(index // EPISODE_EVENTS))


def _start_up(folder: Folder) -> float:
    began = time.perf_counter()
    with rig.running(folder, "ledger"):
        return time.perf_counter() - began
