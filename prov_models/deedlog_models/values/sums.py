"""Finds a simple calculation that gives a figure or a date from what a step had.

With enough operands some calculation gives any figure. So the search widens step by step, and each
find comes with the share of like figures for which that search would have found one too.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np

from deedlog_models.values import units
from deedlog_models.values.holdings import Holding, ValueDerivation
from deedlog_models.values.slips import day_of
from deedlog_models.values.tables import ValueTable
from deedlog_models.values.texts import Mention


class _Formula(NamedTuple):
    words: str
    work: Callable[..., Any]
    last: Callable[[Mention], float | None] | None = None  # reads its last operand, if of a kind
    is_rate: bool = False  # whether its result is a percentage


_RATE = units.as_rate
_FORMULAS = {
    2: (
        _Formula("{} + {}", lambda a, b: a + b),
        _Formula("{} − {}", lambda a, b: a - b),
        _Formula("{} × {}", lambda a, b: a * b),
        _Formula("{} / {}", lambda a, b: a / b),
        _Formula("{1} of {0}", lambda a, b: a * b, _RATE),
        _Formula("{} plus {}", lambda a, b: a * (1 + b), _RATE),
        _Formula("{} less {}", lambda a, b: a * (1 - b), _RATE),
        _Formula("{} without {}", lambda a, b: a / (1 + b), _RATE),
        _Formula("{} an hour for {} minutes", lambda a, b: a * b, units.as_hours),
        _Formula("{} as a share of {}", lambda a, b: 100 * a / b, is_rate=True),
        _Formula("the change from {} to {}", lambda a, b: 100 * abs(b - a) / a, is_rate=True),
    ),
    3: (
        _Formula("{} + {} + {}", lambda a, b, c: a + b + c),
        _Formula("{} + {} − {}", lambda a, b, c: a + b - c),
        _Formula("{} − {} − {}", lambda a, b, c: a - b - c),
        _Formula("{} × {} + {}", lambda a, b, c: a * b + c),
        _Formula("{} × {} − {}", lambda a, b, c: abs(a * b - c)),
        _Formula("{} × {} × {}", lambda a, b, c: a * b * c),
        _Formula("{} × {} / {}", lambda a, b, c: a * b / c),
        _Formula("({} + {}) × {}", lambda a, b, c: (a + b) * c),
        _Formula("({} − {}) × {}", lambda a, b, c: (a - b) * c),
        _Formula("{2} of {0} × {1}", lambda a, b, c: a * b * c, _RATE),
        _Formula("{} × {} plus {}", lambda a, b, c: a * b * (1 + c), _RATE),
        _Formula("{} × {} less {}", lambda a, b, c: a * b * (1 - c), _RATE),
        _Formula("({} + {}) plus {}", lambda a, b, c: (a + b) * (1 + c), _RATE),
        _Formula("({} + {}) less {}", lambda a, b, c: (a + b) * (1 - c), _RATE),
        _Formula("({} − {}) plus {}", lambda a, b, c: (a - b) * (1 + c), _RATE),
    ),
}
_SEARCHES = ((4, 2), (4, 3), (10, 2), (10, 3), (90, 2), (24, 3))  # so many operands, so many a time
_DATES = 12
_COLUMNS = 8
_GOOD = 0.05  # a chance at which the search ends
_DAYS = {"day": 1, "night": 1, "week": 7, "net": 1}


def calculations(
    value: Mention, had: Sequence[Holding], tables: Sequence[ValueTable]
) -> list[ValueDerivation]:
    """The likeliest first. `had` comes nearest first."""
    figures = [it for it in had if it.value.kind == "number" and float(it.value.key)]
    dates = [it for it in had if it.value.kind == "date"][:_DATES]
    if value.kind == "date":
        return list(islice(_days_later(value, dates, figures), 1))
    found: list[ValueDerivation] = []
    if value.kind == "number" and float(value.key):
        for each in _Figure(value).accounts(figures, dates, tables):
            found.append(each)
            if each.chance <= _GOOD:
                break
    return sorted(found, key=lambda each: each.chance)


class _Figure:
    def __init__(self, value: Mention) -> None:
        self._value, self._number = value, float(value.key)
        places, digits = len(value.key.partition(".")[2]), value.key.replace(".", "")
        self._grain = 10.0 ** (len(digits) - len(digits.rstrip("0")) - places)  # of its last digit
        self._exact = 0.501 * 10.0 ** -max(places, 2)
        is_about = value.is_hedged or "round" in value.context or value.written[-1].isalpha()
        self._rounded = 0.501 * (self._grain if is_about else 10.0**-places)
        self._rounded = max(self._exact, self._rounded)
        # The operands, read as rates and as hours, for the formulas whose last one must be such.
        self._readings: dict[object, list[float | None]] = {}

    def accounts(
        self, figures: list[Holding], dates: list[Holding], tables: Sequence[ValueTable]
    ) -> Iterator[ValueDerivation]:
        yield from self._of_one(figures)
        yield from self._of_tables(tables)
        for first, second in permutations(dates, 2):
            days = day_of(second.value, _year(dates)) - day_of(first.value, _year(dates))
            if days.days == self._number:
                yield _account("the days from {} to {}", [first, second], len(dates) ** 2 / 120)
        searched = [figure.value for figure in figures[: max(_SEARCHES)[0]]]
        self._readings = {read: list(map(read, searched)) for read in (_RATE, units.as_hours)}
        for tolerance in sorted({self._exact, self._rounded}):
            tried = {(len(figures[:most]), arity): None for most, arity in _SEARCHES}
            for most, arity in tried if figures else ():
                yield from self._search(figures[:most], arity, tolerance)

    def _of_one(self, figures: list[Holding]) -> Iterator[ValueDerivation]:
        target, shows_cents = self._number, self._value.written[-3:-2] in (".", ",")
        for each in figures:
            number = float(each.value.key)
            for factor in units.factors(each.value, self._value):
                loose = target / 1000 if factor % 1 and 1 / factor % 1 else 0
                if abs(number * factor - target) <= max(self._rounded, loose):
                    yield _account("{} in another unit", [each], 0)
            is_coarser = each.value.digits > self._value.digits and not shows_cents
            if is_coarser and abs(number - target) <= min(self._rounded, target / 10):
                chance = min(0.3, len(figures) * self._grain / target / 10)
                yield _account("{}, rounded", [each], chance)

    def _of_tables(self, tables: Sequence[ValueTable]) -> Iterator[ValueDerivation]:
        for table in tables:
            columns = table.figures[:_COLUMNS]
            numbers = [np.array([float(each.value.key) for each in column]) for column in columns]
            for at, (column, own) in enumerate(zip(columns, numbers, strict=True)):
                totals = [("the sum of a column", own.sum(), column)]
                totals += [("the mean of a column", own.mean(), column)]
                totals += [
                    ("the sum of two columns' products", own @ numbers[n], column + columns[n])
                    for n in range(at)
                ]
                for note, total, cells in totals:
                    if abs(total - self._number) <= self._exact:
                        yield ValueDerivation(
                            "computed", tuple(cells), note, 1 / max(self._number, 1)
                        )

    def _search(
        self, operands: list[Holding], arity: int, tolerance: float
    ) -> Iterator[ValueDerivation]:
        target, grain = self._number, self._grain
        scale = 100 if self._value.is_minor else 1
        grids = np.ix_(*[np.array([float(each.value.key) for each in operands])] * arity)
        hits, tried = [], []
        with np.errstate(all="ignore"):
            for formula in _FORMULAS[arity]:
                if formula.is_rate and units.as_rate(self._value) is None:
                    continue
                last = grids[-1]
                if formula.last:
                    readings = self._readings[formula.last][: len(operands)]
                    if readings.count(None) == len(readings):
                        continue
                    last = np.array(readings, float).reshape(last.shape)
                results = formula.work(*grids[:-1], last)
                if scale != 1:
                    results = np.stack([results, results * scale], axis=-1)
                distances = abs(results - target)
                is_match = distances <= tolerance
                matches = np.argwhere(is_match)[:200, :arity].tolist() if is_match.any() else []
                tried.append((results, distances, bool(matches)))
                # Nothing is used twice, though a figure may be doubled.
                is_sum = formula.words == "{} + {}"
                hits += [(at, formula.words) for at in matches if len(set(at)) == arity or is_sum]
            if not hits:
                return
            others = 0  # figures like this one, which the same search would have explained too
            for results, distances, has_match in tried:
                near = results[distances <= max(target / 4, 2 * grain)] / grain
                round_ones = near[abs(near - near.round()) <= tolerance / grain].round()
                others += len(np.unique(round_ones)) - has_match
        at, words = min(hits, key=lambda hit: sum(hit[0]))
        slots = max(target / 2 / grain, 4)
        yield _account(words, [operands[index] for index in at], (others + 0.5) / slots)


def _days_later(
    value: Mention, dates: list[Holding], figures: list[Holding]
) -> Iterator[ValueDerivation]:
    gaps = [
        (it, (day_of(value, _year(dates)) - day_of(it.value, _year(dates))).days) for it in dates
    ]
    for start, days in gaps:
        for each in figures:
            sizes = (size for name, size in _DAYS.items() if name in each.value.context)
            if any(float(each.value.key) * size == abs(days) for size in sizes):
                yield _account("{} plus {}" if days > 0 else "{} less {}", [start, each], 0.01)
    for start, days in gaps:
        if abs(days) == 1:
            yield _account(f"the day {'after' if days > 0 else 'before'} {{}}", [start], 0.3)


def _year(dates: Sequence[Holding]) -> int:
    return next((int(it.value.key[:4]) for it in dates if it.value.key[0] != "-"), 2000)


def _account(words: str, operands: list[Holding], chance: float) -> ValueDerivation:
    note = words.format(*(each.value.written for each in operands))
    return ValueDerivation("computed", tuple(operands), note, chance)
