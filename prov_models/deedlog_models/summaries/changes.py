"""Finds the differences between groups of runs that chance does not explain.

Failure rates are compared by Fisher's exact test. Means are compared by a z test, under a far lower
bound, since durations and costs have long tails that it does not allow for.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import get_args

from deedlog.answers.evaluation import Estimate
from deedlog.answers.trends import Change, Measure
from deedlog_models.evaluation.intervals import Moments, wilson

ALPHA = 0.01
_ALPHA_OF_MEANS = 1e-5
_FEWEST, _FEWEST_FOR_MEANS = 5, 20
_FEWEST_WEEKS = 4  # to correct for, since whoever looks in the first weeks will look again
_LEAST_RATIO = 1.2  # among many runs, a trifling difference is beyond chance too


@dataclass(frozen=True)
class Sample:
    """The finished runs of one model, week or the like. Failures count as ones among zeros."""

    name: str
    first: str
    moments: dict[Measure, Moments]


def between_labels(samples: Sequence[Sample]) -> list[Change]:
    """Find significant changes between each sample and the one that came into use before it."""
    found = []
    for measure in get_args(Measure):
        enough = [sample for sample in samples if sample.moments[measure].n >= _fewest(measure)]
        for old, new in pairwise(enough):
            before, after = old.moments[measure], new.moments[measure]
            p = _p_value(measure, before, after) * (len(enough) - 1)
            found += _change(measure, old, new, before, after, p)
    return found


def over_time(samples: Sequence[Sample]) -> list[Change]:
    """Find the weeks at which a measure changed significantly, by binary segmentation.

    All weeks before a split are compared with all from it on, and then each side is searched again.
    """
    tests = max(len(samples) - 1, _FEWEST_WEEKS)
    return [change for measure in get_args(Measure) for change in _splits(measure, samples, tests)]


def _splits(measure: Measure, samples: Sequence[Sample], tests: int) -> Iterator[Change]:
    moments = [sample.moments[measure] for sample in samples]
    rests = list(accumulate(reversed(moments), _pooled))[::-1]
    sides = list(zip(accumulate(moments, _pooled), rests[1:], strict=False))
    if sides:
        split = max(range(len(sides)), key=lambda split: _z_score(*sides[split], measure))
        p = _p_value(measure, *sides[split]) * tests
        if found := _change(measure, samples[split], samples[split + 1], *sides[split], p):
            yield from _splits(measure, samples[: split + 1], tests)
            yield from found
            yield from _splits(measure, samples[split + 1 :], tests)


def failing(failures: int, runs: int) -> Moments:
    """The moments of a sample in which each failure is a 1 and every other run a 0."""
    return Moments(runs, failures, failures)


def fisher(one: Moments, other: Moments) -> float:
    """The p-value of Fisher's exact test on two failure rates: twice the one-sided value."""
    if one.sum * other.n > other.sum * one.n:
        one, other = other, one
    hits, failures, runs = int(one.sum), int(one.sum + other.sum), one.n + other.n
    ways = _log_ways(one.n, hits) + _log_ways(other.n, failures - hits) - _log_ways(runs, failures)
    chance = term = math.exp(ways)
    while hits and term > 1e-12 * chance:
        term *= hits * (other.n - failures + hits) / ((one.n - hits + 1) * (failures - hits + 1))
        chance, hits = chance + term, hits - 1
    return min(1.0, 2 * chance)


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _pooled(one: Moments, other: Moments) -> Moments:
    return Moments(one.n + other.n, one.sum + other.sum, one.squares + other.squares)


def _fewest(measure: Measure) -> int:
    return _FEWEST if measure == "failure_rate" else _FEWEST_FOR_MEANS


def _z_score(before: Moments, after: Moments, measure: Measure) -> float:
    """The difference of the means, in standard errors of both as one sample."""
    if min(before.n, after.n) < _fewest(measure):
        return 0
    error = math.sqrt(_pooled(before, after).variance * (1 / before.n + 1 / after.n))
    return abs(after.mean - before.mean) / error if error else 0


def _p_value(measure: Measure, before: Moments, after: Moments) -> float:
    if not (pooled := _z_score(before, after, measure)):
        return 1
    if measure == "failure_rate":
        return fisher(before, after)
    # A small sample that missed the tail looks too sure of itself, so both readings must agree.
    error = math.sqrt(before.variance / before.n + after.variance / after.n)
    apart = abs(after.mean - before.mean) / error if error else math.inf
    return 2 * NormalDist().cdf(-min(pooled, apart))


def _change(
    measure: Measure, old: Sample, new: Sample, before: Moments, after: Moments, p: float
) -> list[Change]:
    is_rate = measure == "failure_rate"
    if p > (ALPHA if is_rate else _ALPHA_OF_MEANS):
        return []
    if max(before.mean, after.mean) < _LEAST_RATIO * min(before.mean, after.mean):
        return []

    def estimate(of: Moments) -> Estimate:
        return wilson(int(of.sum), of.n) if is_rate else of.estimate()

    return [
        {
            "measure": measure,
            "from": old.name,
            "to": new.name,
            "at": new.first,
            "direction": "up" if after.mean > before.mean else "down",
            "before": estimate(before),
            "after": estimate(after),
            "p": p,
        }
    ]
