"""Turns the features of a run's steps into the chance that each is the fault: a softmax."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from math import exp

Weights = Mapping[str, float]
_DOUBT = 0.04  # the chance that all signs mislead, so that no guess is certain


@cache
def fitted() -> Weights:
    """The weight of each feature, as shipped in `weights.toml`."""
    return tomllib.loads(files(__package__).joinpath("weights.toml").read_text())


def chances(steps: Sequence[Mapping[str, float]], weights: Weights) -> list[float]:
    """Each step's chance of being the fault, given its features. The chances add up to 1."""
    scores = [sum(weights[name] * value for name, value in features.items()) for features in steps]
    best = max(scores, default=0)
    odds = [exp(score - best) for score in scores]
    total = sum(odds)
    return [(1 - _DOUBT) * step_odds / total + _DOUBT / len(odds) for step_odds in odds]
