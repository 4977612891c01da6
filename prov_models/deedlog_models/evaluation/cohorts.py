"""Success rates by cohort, and the gap between them. A cohort is content, so it can be erased."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from deedlog.format import strictjson
from deedlog.format.records import Record

_Judged = tuple[str | None, str]


class Cohort(NamedTuple):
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
    """From pairs of cohort and outcome, the lowest rate first. Unknown outcomes do not count."""
    counts = Counter(outcomes)
    names = {cohort for cohort, outcome in counts if cohort and outcome != "unknown"}
    found = (Cohort(c, counts[c, "ok"] + counts[c, "error"], counts[c, "ok"]) for c in names)
    return sorted(found, key=lambda group: (group.rate, group.cohort))


def gap(ordered: Sequence[Cohort]) -> float | None:
    """Worked out exactly, so that a gap on the threshold is not lost to rounding."""
    return float(ordered[-1].rate - ordered[0].rate) if len(ordered) > 1 else None
