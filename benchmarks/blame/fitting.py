"""Fits the ranker's weights: a softmax over each run's steps, held near what was expected.

DEEDLOG_TEST_DATA=... python -m benchmarks.blame --write
"""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.blame.cases import Case
from deedlog_models.attribution import fault

# Each feature's weight before any run is seen, and its meaning. One that no labelled run shows
# keeps this weight.
PRIORS: dict[str, tuple[float, str]] = {
    "recorded": (7, "the record leaves no other reading; it takes its share from the rest"),
    "no help": (-8, "changing it in replays did not help"),
    "concern": (6, "a concern began at it"),
    "bad argument": (6, "it altered a value that a call failed on, or a check objected to"),
    "invented argument": (3, "the same, for a value with no source"),
    "invented argument, minor": (1.5, "the same, where its program may have given it that"),
    "named in the error": (1.5, "the error has that value, or its argument's name"),
    "relayed": (1, "that value reached the call from another agent"),
    "altered value": (4, "it altered a value that the result or a change rests on"),
    "altered value, minor": (1.5, "it altered some other value"),
    "unsourced value": (0.5, "an id or a figure in the result or a change first appeared here"),
    "unsourced value, minor": (0.3, "the same, for a small figure"),
    "acted on": (1.5, "a call changed something with that value"),
    "gave the result": (0.5, "the result came from its sum, its page or its code's output"),
    "made up": (0.7, "it is the first to say that it assumes or makes up data"),
    "error": (4.5, "it failed, and no other step's value or code is known to have gone into it"),
    "error, explained": (2.5, "it failed or was rejected, and one may have"),
    "not found": (1.5, "it found nothing for an id that is just as the run was given it"),
    "ran code": (-1, "it failed as it ran the code of the step before it"),
    "worked round": (-3, "it would have changed nothing, and the run went on without it"),
    "ignored error": (4, "it failed, and its repair is in doubt"),
    "failed code": (0.7, "it wrote code that then failed"),
    "checked": (2, "it is the last work before a check that found a problem"),
    "checked, minor": (1, "it is earlier work before that check"),
    "input": (1.5, "it fed a rejected step, or a failed call whose arguments are not on record"),
    "citation": (5, "it cites what nobody retrieved"),
    "failed source": (4, "it supplied an input from an episode that failed"),
    "left plan": (3, "it is the first change outside the plan, or ends the run too soon"),
    "left plan, minor": (0.5, "the same, for a look-up"),
    "left successes": (1.5, "it departs from the task's successful runs"),
    "left successes, minor": (0.5, "the same, for a look-up or for closing without a call"),
    "loop": (3, "it repeats a call to no effect"),
    "asked again": (1, "it is the first reply after which its agent was asked the same again"),
    "change": (1.5, "it is a call that changed something"),
    "first change": (0.5, "it is the first such call of an agent that worked alone"),
    "look": (-0.5, "it is any other call"),
    "handoff": (-1, "it hands over"),
    "silent": (-3, "it has no words"),
    "last step": (0, "it closed the run"),
    "last on record": (2, "it is the last of a run that never ended, or has no words and no calls"),
    "lone answer": (1.5, "it is the answer of an agent that worked alone and changed nothing"),
    "earlier turns": (-0.5, "the logarithm of 1 + its agent's earlier turns"),
    "earlier work": (-0.3, "the logarithm of 1 + the run's earlier turns of some length"),
    "reply": (0.5, "it answers a request"),
    "length": (0.5, "the logarithm of its length, from 0 to 1 at 3,000 characters"),
    "new values": (0.5, "the logarithm of its new ids and figures, from 0 to 1 at 20"),
    "page": (0.5, "it passes on a page that its agent opened"),
    "opens the run": (0.5, "it is a team's brief, with no person's words before it"),
    "restates the goal": (-1, "it repeats the task, as a brief does"),
}
SPREAD = 0.5  # the standard deviation of each weight about its prior
_ROUNDS = 12


def fit(cases: Sequence[tuple[Case, float]]) -> dict[str, float]:
    """The most probable weights, by Newton's method. Each case comes with how much it counts."""
    prior = np.array([weight for weight, _ in PRIORS.values()], float)
    runs = []
    for case, share in cases:
        described = zip(case.search.steps, case.search.features, strict=True)
        rivals = {it.place: found for it, found in described if case.could_be(found)}
        if case.step in rivals and not case.search.facts:
            rows = [[each.get(name, 0) for name in PRIORS] for each in rivals.values()]
            runs.append((np.array(rows), list(rivals).index(case.step), share))
    weights = prior.copy()
    for _ in range(_ROUNDS):
        slope, curve = (prior - weights) / SPREAD**2, np.eye(len(prior)) / SPREAD**2
        for steps, label, share in runs:
            odds = np.exp((scores := steps @ weights) - scores.max())
            chances = odds / odds.sum()
            centred = steps - chances @ steps
            slope += share * centred[label]
            curve += share * (centred.T * chances) @ centred
        weights += 0.7 * np.linalg.solve(curve, slope)
    return dict(zip(PRIORS, weights.round(2).tolist(), strict=True))


def write(weights: dict[str, float]) -> None:
    head = (
        "# A step's score is the sum of its features' weights. benchmarks/blame writes this file.\n"
    )
    lines = (f'"{name}" = {weights[name]}  # {meaning}\n' for name, (_, meaning) in PRIORS.items())
    Path(str(files(fault) / "weights.toml")).write_text(head + "".join(lines))
