"""Success rates by cohort, and the gap between them. A cohort is content, so it can be erased."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from deedlog.format import strictjson
from deedlog.format.records import Record

_Judged = tuple[str | None, str]


class Cohort(NamedTuple):
    """A cohort's name, its `n` episodes with a known outcome, and how many were `ok`."""

    cohort: str
    n: int
    ok: int

    @property
    def rate(self) -> Fraction:
        return Fraction(self.ok, self.n)


def cohort_of(start: Record | None) -> str | None:
    cohort = start.data.get("cohort") if start else None
    if cohort is None or isinstance(cohort, str):
        return cohort or None
    return strictjson.fingerprint(cohort).decode()


def groups(outcomes: Iterable[_Judged] | Mapping[_Judged, int]) -> list[Cohort]:
    """Count pairs of cohort and outcome into cohorts, lowest rate first.

    Unknown outcomes do not count.
    """
    counts = Counter(outcomes)
    names = {cohort for cohort, outcome in counts if cohort and outcome != "unknown"}
    found = (
        Cohort(name, counts[name, "ok"] + counts[name, "error"], counts[name, "ok"])
        for name in names
    )
    return sorted(found, key=lambda group: (group.rate, group.cohort))


def gap(ordered: Sequence[Cohort]) -> float | None:
    """The highest success rate minus the lowest, or None with fewer than two cohorts.

    It is computed exactly, so that a gap on the threshold is not lost to rounding.
    """
    return float(ordered[-1].rate - ordered[0].rate) if len(ordered) > 1 else None
