"""What the benchmarks share: their sizes, their rows, and clocks and gauges."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal

HEADING = "| What | Deedlog | Baseline | Ratio | Goal |\n|---|---|---|---|---|"


def _size(full: int, tiny: int, meaning: str) -> Any:
    return field(default=full, metadata={"tiny": tiny, "help": meaning})


@dataclass(frozen=True)
class Sizes:
    rounds: int = _size(3, 1, "turns of each side of an append; the median counts")
    events: int = _size(40_000, 400, "in a round of append; half as many alone or signed")
    lone: int = _size(500, 10, "events that each wait for their receipt")
    spans: int = _size(20_000, 200, "sent to Deedlog; a tenth as many go to Phoenix")
    episodes: int = _size(1000, 10, "projected to PROV")
    leaves: int = _size(200_000, 400, "in the tree that proofs are made in")
    vectors: int = _size(100_000, 300, "that precedents are sought among")
    calls: int = _size(2000, 20, "in a round of recording")
    records: int = _size(1_000_000, 2000, "in the grown ledger; the small one has a tenth")
    backlog: int = _size(10_000, 100, "events that the whole system is timed on")
    runs: int = _size(600, 5, "small traces that the whole system is timed on")
    chats: int = _size(100, 2, "of tau-bench, sent as traces")
    kilobytes: int = _size(2800, 300, "of logs in the heavy run")
    turns: int = _size(200, 20, "of the long chat; the short one has a tenth")
    steps: int = _size(10_000, 100, "in the long episode; the short one has a tenth")
    erasable: int = _size(50_000, 1000, "records in the ledger that is erased from")
    cases: int = _size(300, 3, "that the fuzzer tries at each way in")
    faults: int = _size(200, 1, "that a ledger on PostgreSQL meets")
    seed: int = _size(1, 1, "of the fuzzer, and of those faults")


@dataclass(frozen=True)
class Row:
    """A figure, and beside it its baseline's in the same unit."""

    what: str
    value: float
    unit: str
    baseline: tuple[str, float] | None = None
    # A bound on the ratio or, with no baseline, on the figure. "faster" turns the ratio over.
    goal: tuple[Literal["≥", "≤", "faster"], float] | None = None

    def __str__(self) -> str:
        judged, baseline, ratio, goal = self.value, "", "", ""
        if self.baseline:
            name, other = self.baseline
            faster = self.goal is not None and self.goal[0] == "faster"
            judged = other / self.value if faster else self.value / other
            baseline = f"{name}: {_number(other)} {self.unit}"
            ratio = f"{_number(judged)}×{' faster' if faster else ''}"
        if self.goal:
            sign, bound = self.goal
            met = judged <= bound if sign == "≤" else judged >= bound
            goal = f"{'≤' if sign == '≤' else '≥'} {bound:.3g}, {'met' if met else '**missed**'}"
        figure = f"{_number(self.value)} {self.unit}".strip()
        return f"| {self.what} | {figure} | {baseline} | {ratio} | {goal} |"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def median_ms(work: Callable[[Any], object], arguments: Iterable[object]) -> float:
    return 1000 * median(seconds(work, each) for each in arguments)


def thread_microseconds(work: Callable[[], object], calls: int) -> float:
    began = time.thread_time()
    for _ in range(calls):
        work()
    return (time.thread_time() - began) / calls * 1e6


def peak_mb(process: int | str = "self") -> float:
    """The most that a process has had resident. getrusage would count its parent's too."""
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(peak) * 1024 / 1e6


def proportional_mb(process: int) -> float:
    """What a process has resident, with each shared page divided among those that share it."""
    [size] = re.findall(r"^Pss:\s*(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.M)
    return int(size) * 1024 / 1e6


def descendants(process: int | str = "self") -> dict[int, list[str]]:
    """The processes below this one, each with its command."""
    found = {}
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            found[child] = Path(f"/proc/{child}/cmdline").read_text().split("\0")[:-1]
            found |= descendants(child)
    return found


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
