"""How steady the runs of a task, an agent, a role or a team are, across episodes."""

from collections import defaultdict
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

from deedlog.answers.evaluation import Estimate, Steadiness
from prov_models.evaluation import intervals


class Trial(NamedTuple):
    task: str | None
    outcome: str
    pei: float | None
    certified: bool


def pass_k(tasks: Sequence[tuple[int, int]], k: int) -> Estimate:
    """The chance that k runs of one task all succeed (Yao et al., 2024), over tasks with k runs.

    Each task is its (successes, runs). `n` counts the tasks.
    """
    usable = [(hits, runs) for hits, runs in tasks if runs >= k]
    chances = [comb(hits, k) / comb(runs, k) for hits, runs in usable]
    if len(set(chances)) != 1:
        return intervals.mean(chances, 0, 1)
    # Nothing varies between tasks, so the doubt is that of the success rate itself.
    rate = intervals.wilson(*map(sum, zip(*usable, strict=True)))
    low, high = (rate["low"] or 0) ** k, (rate["high"] or 0) ** k
    return intervals.estimate(chances[0], min(low, chances[0]), max(high, chances[0]), len(usable))


def summarise(name: str, runs: Sequence[Trial], k: int) -> Steadiness:
    judged = [run for run in runs if run.outcome != "unknown"]
    by_task = defaultdict(list)
    for run in judged:
        by_task[run.task].append(run.outcome == "ok")
    tasks = [(sum(each), len(each)) for task, each in by_task.items() if task is not None]
    peis = [run.pei for run in runs if run.pei is not None]
    successes = sum(run.outcome == "ok" for run in judged)
    return {
        "name": name,
        "episodes": len(runs),
        "certified": sum(run.certified for run in runs),
        "success_rate": intervals.wilson(successes, len(judged)),
        "pass_k": [{"k": each, **pass_k(tasks, each)} for each in range(1, k + 1)],
        "pei": intervals.mean(peis, 0, 1),
        "pei_deviation": intervals.deviation(peis, 1),
    }
