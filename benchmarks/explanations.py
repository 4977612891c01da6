"""Runs the demo's problems with advice and without, and checks every explanation.

    python -m benchmarks.explanations [--problems N] [--seeds N]

Each run has a fresh ledger, which settles after every episode. Nothing is timed, and every run
gives the same figures. The exit status is 1 if any claim is unconfirmed.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks import claims
from deedlog.answers.evaluation import Estimate
from deedlog.errors import Unavailable
from deedlog.log import Selection
from deedlog.proofs import Checkpoint
from deedlog_models.evaluation.intervals import mean, wilson
from deedlog_services.demo.problems import FAULTS
from deedlog_services.demo.stage import Stage, fresh_ledger
from deedlog_services.demo.teams import simulate
from deedlog_services.evaluator.embedding import Model
from deedlog_services.evaluator.settings import EvaluatorSettings
from deedlog_services.runtime.output import print_table


@dataclass(frozen=True)
class Result:
    """One episode, as the ledger has it."""

    fault: str | None
    solved: bool
    pei: float
    certified: bool
    had_precedent: bool  # for its task, before it began
    had_recovery: bool | None  # a precedent for its first failure; None without one
    explanations: list[tuple[str, str, list[str]]]  # template, trigger, unconfirmed sentences


def read_evidence(stage: Stage, embed: Callable[[str], Any]) -> claims.Evidence:
    checkpoint = stage.client.checkpoint()
    records = stage.client.log.scan(Selection(stop=Checkpoint.unverified(checkpoint).size))
    return claims.Evidence(records, checkpoint, stage.key, embed)


def run(problems: int, seed: int, advice: bool, embed: Callable[[str], Any]) -> list[Result]:
    with fresh_ledger(only=["ledger", "gateway", "evaluator", "explainer"]) as stage:
        if trouble := stage.memory_trouble():
            raise Unavailable(trouble)
        runs = []
        for each in simulate(stage.recorder, problems, seed=seed, advice=advice):
            stage.recorder.flush()
            stage.client.settle()
            stage.recorder.reopen(each.episode).ask("explain")  # as a person would
            runs.append(each)
        evidence = read_evidence(stage, embed)
    return [_result(evidence, each.episode, each.problem.fault) for each in runs]


def _result(evidence: claims.Evidence, name: str, fault: str | None) -> Result:
    events, facts = evidence.episodes[name], evidence.evaluations[name]["facts"]
    own = [each for each in evidence.explanations if each["evidence"][0]["episode"] == name]
    replans = [each["facts"] for each in own if each["facts"]["trigger"] == "tactical"]
    return Result(
        fault,
        claims.outcome(events) == "ok",
        claims.pei(events),
        facts["certified"],
        bool(evidence.precedents(events, before=events[0]["index"])),
        replans[0]["template"] == "recovery" if replans else None,
        [(e["facts"]["template"], e["facts"]["trigger"], evidence.unconfirmed(e)) for e in own],
    )


def report(advised: Sequence[Result], alone: Sequence[Result]) -> bool:
    """Print the figures, and say whether every claim was confirmed."""
    arms = {"with advice": advised, "without": alone}
    said = [each for result in (*advised, *alone) for each in result.explanations]
    for column, title in enumerate(("Template", "Trigger")):
        made = Counter(each[column] for each in said)
        confirmed = Counter(each[column] for each in said if not each[2])
        rows = [(name, count, confirmed[name]) for name, count in made.most_common()]
        print_table((title, "Made", "Confirmed"), [*rows, ("all", len(said), confirmed.total())])
        print()
    unconfirmed = [sentence for each in said for sentence in each[2]]
    for sentence in unconfirmed[:20]:
        print(f"UNCONFIRMED: {sentence}")

    def solved(where: Callable[[Result], bool]) -> list[str]:
        return [_rate([each.solved for each in arm if where(each)]) for arm in arms.values()]

    groups: dict[str, Callable[[Result], bool]] = {
        "a precedent for the task": lambda each: each.had_precedent,
        "none for the task": lambda each: not each.had_precedent,
        "a precedent for the first failure": lambda each: each.had_recovery is True,
        "none for the first failure": lambda each: each.had_recovery is False,
    }
    print_table(("Solved, given", *arms), [(name, *solved(f)) for name, f in groups.items()])
    print()

    rows = [
        (f"solved: {fault or 'no fault'}", *solved(lambda each, f=fault: each.fault == f), "")
        for fault in (None, *FAULTS)
    ]
    for figure in ("solved", "certified", "pei"):
        pair = [[float(getattr(each, figure)) for each in arm] for arm in arms.values()]
        change = mean([one - other for one, other in zip(*pair, strict=True)])
        cells = (_interval(mean(each, 0, 1)) if figure == "pei" else _rate(each) for each in pair)
        rows.append((figure, *cells, _interval(change, "+")))
    print_table(("", *arms, "paired difference"), rows)
    return not unconfirmed


def _rate(outcomes: Sequence[float]) -> str:
    hits = round(sum(outcomes))
    return f"{hits}/{len(outcomes)} = {_interval(wilson(hits, len(outcomes)))}"


def _interval(estimate: Estimate, sign: str = "") -> str:
    if estimate["low"] is None:
        return "-" if estimate["value"] is None else f"{estimate['value']:{sign}.3f}"
    value, low, high = (f"{estimate[each]:{sign}.3f}" for each in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=120)
    parser.add_argument("--seeds", type=int, default=1, help="pool the seeds from 0 up to this")
    asked = parser.parse_args()
    embed = Model(EvaluatorSettings.load()).embed
    advised, alone = (
        [each for seed in range(asked.seeds) for each in run(asked.problems, seed, advice, embed)]
        for advice in (True, False)
    )
    sys.exit(0 if report(advised, alone) else 1)


if __name__ == "__main__":
    main()
