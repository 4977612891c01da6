"""Scores attribution on labelled failures by exact match, beside rules that read nothing.

    DEEDLOG_TEST_DATA=... python -m benchmarks.who_and_when [FOLDER]

Each file goes through the importer, which leaves its labels out. Nothing is timed, and every run
gives the same figures. The runs and their labels are from Who&When (Zhang et al., 2025).
"""

import argparse
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from prov_models.attribution.answer import Inquiry
from prov_models.attribution.content import is_given, said
from prov_models.attribution.inferred import FITTED, Tuning
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph, Node
from prov_models.evaluation.intervals import wilson
from services.importer import read_log

Score = tuple[bool, bool]  # whether the agent was right, and whether the step was
CANDIDATES = [Tuning(0, 1), *(Tuning(*each) for each in product((0.5, 1.5, 2.5), (1, 2, 3)))]


@dataclass(frozen=True)
class Case:
    episodes: Episodes
    episode: EpisodeGraph
    question: str
    agent: str
    step: str

    @classmethod
    def read(cls, path: Path) -> "Case":
        labels = json.loads(path.read_bytes())
        episodes = Episodes(read_log(path))
        episode = episodes.get(next(episodes.names()))
        step = f"m{labels['mistake_step']}"
        return cls(episodes, episode, labels["question"], labels["mistake_agent"], step)

    def score(self, step: Node | None) -> Score:
        return (step.event.agent == self.agent, step.id == self.step) if step else (False, False)

    def fault(self, tuning: Tuning = FITTED) -> Node | None:
        suspects = Inquiry(self.episodes, self.episode.name, tuning=tuning).suspects
        return suspects[0].step if suspects else None

    @property
    def turns(self) -> list[Node]:
        return [each for each in self.episode.of_type("message") if not is_given(each)]

    def first_turn_of_most(self, size: Callable[[Node], int]) -> Node:
        totals: Counter[str | None] = Counter()
        for turn in self.turns:
            totals[turn.event.agent] += size(turn)
        return next(turn for turn in self.turns if turn.event.agent == totals.most_common(1)[0][0])


TRIVIAL: dict[str, Callable[[Case], Node]] = {
    "the first turn": lambda case: case.turns[0],
    "the last turn": lambda case: case.turns[-1],
    "the busiest agent's first turn": lambda case: case.first_turn_of_most(lambda _: 1),
    "the wordiest agent's first turn": lambda case: case.first_turn_of_most(
        lambda turn: len(said(turn))
    ),
}


def cross_validate(cases: Sequence[Case], scores: dict[Tuning, list[Score]]) -> list[Score]:
    """Each case's score under the tuning that does best on the other questions' cases."""
    held_out = []
    for at, case in enumerate(cases):
        others = [n for n, other in enumerate(cases) if other.question != case.question]
        hits = {tuning: sum(sum(found[n]) for n in others) for tuning, found in scores.items()}
        held_out.append(scores[max(hits, key=hits.__getitem__)][at])
    return held_out


def score_all(cases: Sequence[Case]) -> dict[str, list[Score]]:
    tuned = {each: [case.score(case.fault(each)) for case in cases] for each in CANDIDATES}
    return {
        **{name: [case.score(rule(case)) for case in cases] for name, rule in TRIVIAL.items()},
        "Deedlog, cross-validated": cross_validate(cases, tuned),
        "Deedlog, as shipped": tuned[FITTED],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    default = Path(os.environ.get("DEEDLOG_TEST_DATA", ".")) / "who-and-when"
    parser.add_argument("folder", nargs="?", type=Path, default=default)
    paths = sorted(parser.parse_args().folder.glob("*.json"))
    if not paths:
        parser.error("no runs found; name their folder, or set DEEDLOG_TEST_DATA")
    print(f"{len(paths)} runs; exact matches, with 95% Wilson intervals\n")
    print("| Method | Agent | Step |\n|---|---|---|")
    for name, scores in score_all([Case.read(path) for path in paths]).items():
        rates = [wilson(sum(column), len(scores)) for column in zip(*scores, strict=True)]
        cells = (f"{rate['value']:.1%} ({rate['low']:.0%} to {rate['high']:.0%})" for rate in rates)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
