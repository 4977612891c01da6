"""Estimates with 95% confidence intervals. With nothing observed there is no estimate."""

import math
import statistics
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from deedlog.answers.evaluation import Estimate

_Z = NormalDist().inv_cdf(0.975)
_T = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706)  # Student's t for 1 to 5 degrees of freedom


def estimate(value: float | None, low: float | None, high: float | None, n: int) -> Estimate:
    return {"value": value, "low": low, "high": high, "n": n}


def wilson(hits: int, trials: int) -> Estimate:
    """A rate, with Wilson's score interval, which stays honest near 0, near 1 and for few."""
    if not trials:
        return estimate(None, None, None, 0)
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    low = centre - half if hits else 0.0
    high = centre + half if hits < trials else 1.0
    return estimate(hits / trials, low, high, trials)


def mean(values: Sequence[float], lowest: float = -1e308, highest: float = 1e308) -> Estimate:
    """A mean, with Student's t interval, cut to the range that the values can have."""
    count = len(values)
    if len(set(values)) < 2:  # equal values would give an interval of no width
        return estimate(float(values[0]) if values else None, None, None, count)
    centre = float(statistics.mean(values))  # exact, so it cannot overflow
    half = _student(count - 1) * stdev(values) / math.sqrt(count)
    return estimate(centre, max(lowest, centre - half), min(highest, centre + half), count)


def deviation(values: Sequence[float], highest: float = 1e308) -> Estimate:
    """A standard deviation, with Bonett's (2006) interval, which does not assume a bell curve."""
    count = len(values)
    spread = stdev(values) if count > 1 else None
    if count < 5 or not spread:
        return estimate(spread, None, None, count)
    cut = int(count / (2 * math.sqrt(count - 4))) if count > 5 else 2
    centre = fmean(sorted(values)[cut : count - cut])
    kurtosis = count * sum(((value - centre) / spread) ** 4 for value in values) / (count - 1) ** 2
    scale = count / (count - _Z)
    half = _Z * scale * math.sqrt(max(0, kurtosis - (count - 3) / count) / (count - 1))
    low, high = (spread * math.sqrt(scale * math.exp(side * half)) for side in (-1, 1))
    return estimate(spread, min(low, spread), max(spread, min(highest, high)), count)


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t, by Abramowitz and Stegun 26.7.5 past the table."""
    if freedom <= len(_T):
        return _T[freedom - 1]
    z = _Z
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
