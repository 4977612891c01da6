"""Finds a simple calculation that gives a figure or a date from the values that a step had.

With enough operands, some calculation gives any figure. So the search widens step by step, and each
result comes with its `chance`: the share of similar figures that the same search would also have
explained.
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
    """A kind of calculation: a template that describes it, and a function that performs it."""

    words: str
    work: Callable[..., Any]
    last: Callable[[Mention], float | None] | None = None  # converts the last operand, if needed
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
# Each search in turn: how many of the nearest figures it draws on, and how many a formula takes.
_SEARCHES = ((4, 2), (4, 3), (10, 2), (10, 3), (90, 2), (24, 3))
_MAX_DATES = 12
_MAX_COLUMNS = 8
_CONVINCING_CHANCE = 0.05  # the search ends at a calculation whose chance is this low
_DAYS_PER_UNIT = {"day": 1, "night": 1, "week": 7, "net": 1}


def calculations(
    value: Mention, had: Sequence[Holding], tables: Sequence[ValueTable]
) -> list[ValueDerivation]:
    """The calculations that give `value`, the most convincing first.

    `had` holds the possible operands, with those nearest to the value first.
    """
    figures = [
        holding for holding in had if holding.value.kind == "number" and float(holding.value.key)
    ]
    dates = [holding for holding in had if holding.value.kind == "date"][:_MAX_DATES]
    if value.kind == "date":
        return list(islice(_days_later(value, dates, figures), 1))
    derivations: list[ValueDerivation] = []
    if value.kind == "number" and float(value.key):
        for derivation in _FigureSearch(value).find_derivations(figures, dates, tables):
            derivations.append(derivation)
            if derivation.chance <= _CONVINCING_CHANCE:
                break
    return sorted(derivations, key=lambda derivation: derivation.chance)


class _FigureSearch:
    """The search for calculations that give one figure, to the precision it is written with."""

    def __init__(self, value: Mention) -> None:
        self._value, self._number = value, float(value.key)
        places, digits = len(value.key.partition(".")[2]), value.key.replace(".", "")
        self._grain = 10.0 ** (len(digits) - len(digits.rstrip("0")) - places)  # last digit's unit
        self._exact = 0.501 * 10.0 ** -max(places, 2)
        is_about = value.is_hedged or "round" in value.context or value.written[-1].isalpha()
        self._rounded = 0.501 * (self._grain if is_about else 10.0**-places)
        self._rounded = max(self._exact, self._rounded)
        # The operands, read as rates and as hours, for the formulas whose last one must be such.
        self._readings: dict[object, list[float | None]] = {}

    def find_derivations(
        self, figures: list[Holding], dates: list[Holding], tables: Sequence[ValueTable]
    ) -> Iterator[ValueDerivation]:
        """Yield the calculations that give the figure, trying the simplest kinds first."""
        yield from self._from_one_figure(figures)
        yield from self._from_tables(tables)
        for first, second in permutations(dates, 2):
            days = day_of(second.value, _default_year(dates)) - day_of(
                first.value, _default_year(dates)
            )
            if days.days == self._number:
                yield _computed("the days from {} to {}", [first, second], len(dates) ** 2 / 120)
        searched = [figure.value for figure in figures[: max(_SEARCHES)[0]]]
        self._readings = {read: list(map(read, searched)) for read in (_RATE, units.as_hours)}
        for tolerance in sorted({self._exact, self._rounded}):
            tried = {(len(figures[:most]), arity): None for most, arity in _SEARCHES}
            for most, arity in tried if figures else ():
                yield from self._search(figures[:most], arity, tolerance)

    def _from_one_figure(self, figures: list[Holding]) -> Iterator[ValueDerivation]:
        """Derive the figure from a single other one, by a change of unit or by rounding."""
        target, shows_cents = self._number, self._value.written[-3:-2] in (".", ",")
        for figure in figures:
            number = float(figure.value.key)
            for factor in units.factors(figure.value, self._value):
                loose = target / 1000 if factor % 1 and 1 / factor % 1 else 0
                if abs(number * factor - target) <= max(self._rounded, loose):
                    yield _computed("{} in another unit", [figure], 0)
            is_finer_than_cents = len(figure.value.key.partition(".")[2]) > 2
            is_coarser = figure.value.digits > self._value.digits
            is_coarser &= is_finer_than_cents or not shows_cents
            if is_coarser and abs(number - target) <= min(self._rounded, target / 10):
                chance = min(0.3, len(figures) * self._grain / target / 10)
                yield _computed("{}, rounded", [figure], chance)

    def _from_tables(self, tables: Sequence[ValueTable]) -> Iterator[ValueDerivation]:
        """Derive the figure as a column's sum or mean, or as the sum of two columns' products."""
        for table in tables:
            columns = table.figures[:_MAX_COLUMNS]
            numbers = [np.array([float(cell.value.key) for cell in column]) for column in columns]
            for at, (column, column_numbers) in enumerate(zip(columns, numbers, strict=True)):
                totals = [("the sum of a column", column_numbers.sum(), column)]
                totals += [("the mean of a column", column_numbers.mean(), column)]
                totals += [
                    (
                        "the sum of two columns' products",
                        column_numbers @ numbers[other],
                        column + columns[other],
                    )
                    for other in range(at)
                ]
                for note, total, cells in totals:
                    if abs(total - self._number) <= self._exact:
                        yield ValueDerivation(
                            "computed", tuple(cells), note, 1 / max(self._number, 1)
                        )

    def _search(
        self, operands: list[Holding], arity: int, tolerance: float
    ) -> Iterator[ValueDerivation]:
        """Try every formula of `arity` operands, and yield the match with the nearest operands."""
        target, grain = self._number, self._grain
        scale = 100 if self._value.is_minor else 1
        grids = np.ix_(*[np.array([float(operand.value.key) for operand in operands])] * arity)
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
        yield _computed(words, [operands[index] for index in at], (others + 0.5) / slots)


def _days_later(
    value: Mention, dates: list[Holding], figures: list[Holding]
) -> Iterator[ValueDerivation]:
    """Derive a date as another date plus or minus a number of days or weeks."""
    gaps = [
        (
            start,
            (day_of(value, _default_year(dates)) - day_of(start.value, _default_year(dates))).days,
        )
        for start in dates
    ]
    for start, days in gaps:
        for figure in figures:
            sizes = (size for name, size in _DAYS_PER_UNIT.items() if name in figure.value.context)
            if any(float(figure.value.key) * size == abs(days) for size in sizes):
                yield _computed("{} plus {}" if days > 0 else "{} less {}", [start, figure], 0.01)
    for start, days in gaps:
        if abs(days) == 1:
            yield _computed(f"the day {'after' if days > 0 else 'before'} {{}}", [start], 0.3)


def _default_year(dates: Sequence[Holding]) -> int:
    """The year to assume for a date that has none: that of the first date that has one."""
    return next(
        (int(holding.value.key[:4]) for holding in dates if holding.value.key[0] != "-"), 2000
    )


def _computed(words: str, operands: list[Holding], chance: float) -> ValueDerivation:
    note = words.format(*(operand.value.written for operand in operands))
    return ValueDerivation("computed", tuple(operands), note, chance)
