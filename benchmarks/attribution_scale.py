"""How the time of one attribution grows with ten times the steps in its episode.

Each time covers reading the episode from SQLite, assembling it and answering.
"""

import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import rig
from benchmarks.measuring import Row, Sizes
from deedlog.log import Log
from deedlog_ledger.folder import Folder
from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.runtime.process import collect_seldom

Shape = Callable[[int, random.Random], dict[str, Any]]
SHAPES: dict[str, Shape] = {
    "a chain, failing at its start": lambda n, _: {"status": "ok" if n else "error"},
    "a chain with no error": lambda n, _: {},
    "a new agent at every step": lambda n, _: {"agent": f"agent-{n}"},
    "three random parents, one error in ten": lambda n, chance: {
        "parents": [f"s{at}" for at in {n - 1, *chance.choices(range(n), k=2)}] if n else [],
        "status": "error" if chance.random() < 0.1 else "ok",
    },
    "a chat that passes figures on and works others out": lambda n, chance: {
        "type": "message",
        "data": {"text": f"ORD-{n:05}: ${chance.randrange(10**5) / 100} and {n % 40} more parts"},
    },
    "no step depends on another": lambda n, _: {"parents": []},
}


def events(shape: Shape, steps: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(0)
    for n in range(steps):
        step = {"episode": "long", "id": f"s{n}", "type": "tool", "name": f"tool-{n % 7}"}
        who = {"agent": f"agent-{n % 12}", "role": f"role-{n % 4}", "team": f"team-{n % 3}"}
        data = {"input": {"order": n}, "output": f"order {n} costs {3 * n} euros"}
        yield step | who | {"data": data} | shape(n, chance)
    yield {"episode": "long", "id": "end", "type": "episode.ended", "status": "error"}


def cpu_seconds(log: Log, steps: int) -> float:
    began = time.process_time()
    answer = attribute(Episodes(log), "long")
    taken = time.process_time() - began
    if answer["cone"]["steps"] != steps or not answer["fault"]:
        raise RuntimeError("the attribution did not cover the whole episode")
    return taken


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    collect_seldom()  # as the explainer does
    few, many = sizes.steps // 10, sizes.steps
    for name, shape in SHAPES.items():
        small, large = (
            rig.write(Folder(scratch / f"{name} {steps}"), events(shape, steps))
            for steps in (few, many)
        )
        # Ten short ones beside each long one, so that both meet as much of the machine's noise.
        turns = [
            (mean(cpu_seconds(small, few) for _ in range(10)), cpu_seconds(large, many))
            for _ in range(sizes.rounds)
        ]
        short, long = map(median, zip(*turns, strict=True))
        what = f"Attribution of {many:,} steps: {name}"
        yield Row(what, long, "s", (f"of {few:,}", short), ("≤", 15))
