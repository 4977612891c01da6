"""How steady the runs of a task, an agent, a role or a team are, across episodes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import comb

from deedlog.answers.evaluation import Estimate, ReliabilityRow
from deedlog_models.evaluation import intervals

Tried = tuple[int, int]  # a task's successes, and its runs with a known outcome


def pass_k(tasks: Iterable[Tried] | Mapping[Tried, int], k: int) -> Estimate:
    """The chance that k runs of one task all succeed (Yao et al., 2024), over tasks with k runs.

    `n` counts the tasks.
    """
    usable = {record: task_count for record, task_count in Counter(tasks).items() if record[1] >= k}
    chances: Counter[float] = Counter()
    for (hits, runs), task_count in usable.items():
        chances[comb(hits, k) / comb(runs, k)] += task_count
    if len(chances) != 1:
        return intervals.mean(chances, 0, 1)
    # Nothing varies between tasks, so the doubt is that of the success rate itself.
    [(chance, count)] = chances.items()
    rate = intervals.wilson(
        *(sum(task_count * tried[part] for tried, task_count in usable.items()) for part in (0, 1))
    )
    low, high = (rate["low"] or 0) ** k, (rate["high"] or 0) ** k
    return intervals.estimate(chance, min(low, chance), max(high, chance), count)


@dataclass
class Trials:
    """The tallies of a group of runs, from which its row of reliability figures is computed."""

    outcomes: Counter[str] = field(default_factory=Counter)
    certified: int = 0
    peis: Counter[float] = field(default_factory=Counter)
    tasks: Counter[Tried] = field(default_factory=Counter)

    def to_json(self, name: str, k: int) -> ReliabilityRow:
        ok = self.outcomes["ok"]
        return {
            "name": name,
            "episodes": self.outcomes.total(),
            "certified": self.certified,
            "success_rate": intervals.wilson(ok, ok + self.outcomes["error"]),
            "pass_k": [
                {"k": run_count, **pass_k(self.tasks, run_count)} for run_count in range(1, k + 1)
            ],
            "pei": intervals.mean(self.peis, 0, 1),
            "pei_deviation": intervals.deviation(self.peis, 1),
        }
