"""Estimates with 95% confidence intervals. With nothing observed there is no estimate."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import NormalDist
from typing import NamedTuple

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


class Moments(NamedTuple):
    """A sample, summarised by its count, its sum and its sum of squares."""

    n: int
    sum: float
    squares: float

    @property
    def mean(self) -> float:
        return min(self.sum, 1e308) / self.n

    @property
    def variance(self) -> float:
        """The sample variance, or 0 where it is lost to rounding or overflow."""
        spread = self.squares - self.sum * self.mean if self.n > 1 else 0
        return spread / (self.n - 1) if 1e-10 * self.squares < spread < math.inf else 0

    def estimate(self, lowest: float = 0, highest: float = 1e308) -> Estimate:
        """The mean, with Student's t interval, cut to the range that the values can have."""
        if not self.variance:  # equal values would give an interval of no width
            return estimate(self.mean if self.n else None, None, None, self.n)
        centre, half = self.mean, _student(self.n - 1) * math.sqrt(self.variance / self.n)
        return estimate(centre, max(lowest, centre - half), min(highest, centre + half), self.n)


Values = Iterable[float] | Mapping[float, int]  # a mapping gives how often each occurs


def _moments(counts: Counter[float]) -> Moments:
    sums = (math.fsum(count * value**power for value, count in counts.items()) for power in (1, 2))
    return Moments(counts.total(), *sums)


def mean(values: Values, lowest: float = -1e308, highest: float = 1e308) -> Estimate:
    if len(counts := Counter(values)) == 1:
        return estimate(float(next(iter(counts))), None, None, counts.total())
    return _moments(counts).estimate(lowest, highest)


def deviation(values: Values, highest: float = 1e308) -> Estimate:
    """A standard deviation, with Bonett's (2006) interval, which does not assume a bell curve."""
    counts = Counter(values)
    count = counts.total()
    spread = math.sqrt(_moments(counts).variance) if count > 1 else None
    if count < 5 or not spread:
        return estimate(spread, None, None, count)
    centre = _trimmed(counts, int(count / (2 * math.sqrt(count - 4))) if count > 5 else 2)
    fourths = sum(times * ((value - centre) / spread) ** 4 for value, times in counts.items())
    kurtosis = count * fourths / (count - 1) ** 2
    scale = count / (count - _Z)
    half = _Z * scale * math.sqrt(max(0, kurtosis - (count - 3) / count) / (count - 1))
    low, high = (spread * math.sqrt(scale * math.exp(side * half)) for side in (-1, 1))
    return estimate(spread, min(low, spread), max(spread, min(highest, high)), count)


def _trimmed(counts: Counter[float], cut: int) -> float:
    """The mean without the `cut` lowest and the `cut` highest."""
    kept, below, stop = 0.0, 0, counts.total() - cut
    for value, count in sorted(counts.items()):
        kept += value * max(0, min(below + count, stop) - max(below, cut))
        below += count
    return kept / (stop - cut)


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
