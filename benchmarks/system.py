"""Every service at once, and what the command line and the SDK load."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, descendants, disk_bytes, median_ms, peak_mb
from benchmarks.workload import events, messages
from services.demo.stage import Stage, fresh_ledger

_STRIDE = 500
_LAG = 2000  # how many records the slowest follower may be behind, and still be keeping up
_PATIENCE = 1200
_HEAVY = frozenset(
    {"cryptography", "fastapi", "fastembed", "faststream", "hnswlib", "httpx", "nats", "numpy"}
    | {"onnxruntime", "prov", "pyoxigraph", "rdflib", "uvicorn"}
)


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    count = sizes.backlog
    with fresh_ledger(scratch / "data") as stage:
        url, folder = stage.deployment.settings.nats, stage.deployment.settings.folder
        _settle(stage)
        yield Row("The whole system's memory, idle", sum(map(peak_mb, descendants())), "MB")

        began = time.perf_counter()
        for at in range(0, count, _STRIDE):
            rig.feed(url, messages(events(at, min(at + _STRIDE, count)), 100))
            _come_within(stage, _LAG)
        _settle(stage)
        sustained = count / (time.perf_counter() - began)
        yield Row("Sustained, with every follower keeping up", sustained, "events/s")

        burst = rig.feed(url, list(messages(events(count, 2 * count), 100)))
        yield Row(f"A burst of {count:,}, with the followers at work", burst, "events/s")
        began = time.perf_counter()
        for name in _arrivals(stage):
            yield Row(f"Its backlog clears in the {name}", time.perf_counter() - began, "s")
        _settle(stage)
        yield Row("Its backlog clears, conclusions and all", time.perf_counter() - began, "s")
        yield Row("The whole system's memory, peaks summed", sum(map(peak_mb, descendants())), "MB")
    ledger, projections = folder.database.stat().st_size, disk_bytes(folder.root / "projections")
    yield Row("Disk an event: the ledger, with conclusions", ledger / (2 * count), "bytes")
    yield Row("Disk an event: the projections", projections / (2 * count), "bytes")


def _statuses(stage: Stage) -> Iterator[tuple[int, dict[str, int]]]:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        status = stage.client.status()
        yield status["size"], status["followers"]
        time.sleep(0.1)
    raise TimeoutError(f"the followers are still behind: {status}")


def _come_within(stage: Stage, lag: int) -> None:
    next(size for size, at in _statuses(stage) if size - min(at.values()) <= lag)


def _arrivals(stage: Stage) -> Iterator[str]:
    """Each follower's name, as it reaches the size that the log has now."""
    goal, arrived = stage.client.status()["size"], set[str]()
    for _, positions in _statuses(stage):
        there = {name for name, at in positions.items() if at >= goal}
        yield from sorted(there - arrived)
        if (arrived := arrived | there) == positions.keys():
            return


def _settle(stage: Stage) -> None:
    _come_within(stage, 0)
    if trouble := stage.memory_trouble():
        raise RuntimeError(f"the evaluator has no memory, so it would do too little: {trouble}")


def imports(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    def python(arguments: list[str]) -> str:
        command = [sys.executable, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    bare = median_ms(python, [["-c", "pass"]] * sizes.rounds)
    for what, arguments in (
        ("`import deedlog`", ["-c", "import deedlog"]),
        ("`deedlog --help`", ["-m", "services.cli", "--help"]),
    ):
        loaded = re.findall(r"\| +(\w+)$", python(["-X", "importtime", *arguments]), re.MULTILINE)
        yield Row(what, median_ms(python, [arguments] * sizes.rounds), "ms", ("bare Python", bare))
        heavy = sorted(_HEAVY.intersection(loaded))
        yield Row("Heavy packages that it loads", len(heavy), " ".join(heavy), goal=("≤", 0))
