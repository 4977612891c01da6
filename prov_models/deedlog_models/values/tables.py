"""Finds tables in what a step received, and values that were taken from the wrong row.

A table is a list of objects, or lines of text that split into the same number of cells.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from deedlog_models.values.holdings import Holding
from deedlog_models.values.phrases import spaced
from deedlog_models.values.texts import TextLeaf

_SEPARATOR = re.compile(r" *[|\t;] *|, ?(?!\d{3}\b|\d\d\b(?![-/]))| {2,}|: | [-–—] ")
_MAX_ROWS = 200
_NAME_LENGTHS = range(3, 60)


@dataclass
class Row:
    """One row of a table, with the values in each of its cells by column."""

    cells: dict[object, list[Holding]] = field(default_factory=lambda: defaultdict(list))
    names: set[str] = field(default_factory=set)  # its cells that are words, in lower case


@dataclass
class ValueTable:
    """A table of the values that a step observed."""

    rows: list[Row]

    @cached_property
    def figures(self) -> list[list[Holding]]:
        """The columns that have a figure in every row."""
        columns = (
            [holding for row in self.rows for holding in row.cells.get(name, ())[:1]]
            for name in self.rows[0].cells
        )
        full = (column for column in columns if len(column) == len(self.rows))
        return [
            column for column in full if all(holding.value.kind == "number" for holding in column)
        ]

    def meant(self, taken: Holding, keys: set[str], words: str) -> Holding | None:
        """The value that a step should have taken, if it took `taken` from the wrong row.

        `keys` and `words` are the values and the text that the step put out. If they identify
        exactly one row, and `taken` comes from another, the result is the identified row's value in
        the same column, unless the step gave that value too.
        """
        places = [
            (row, name)
            for row in self.rows
            for name, cell in row.cells.items()
            if any(holding.value.key == taken.value.key for holding in cell)
        ]
        if len(places) != 1:
            return None
        [(taken_row, name)] = places
        marks = [self._marks(row, name) for row in self.rows]
        counts = Counter(mark for row_marks in marks for mark in row_marks)
        named = [
            row
            for row, row_marks in zip(self.rows, marks, strict=True)
            if any(
                counts[mark] == 1 and (mark in keys or _mentions_name(words, mark))
                for mark in row_marks
            )
        ]
        if len(named) != 1 or named[0] is taken_row:
            return None
        right = [
            holding
            for holding in named[0].cells.get(name, ())
            if holding.value.kind == taken.value.kind
        ]
        return right[0] if right and right[0].value.key not in keys else None

    @staticmethod
    def _marks(row: Row, but: object) -> set[str]:
        """The names and values that may identify a row, leaving out the column `but`. Short figures
        are left out too, since they may stand anywhere by chance."""
        values = (
            holding.value for name, cell in row.cells.items() if name != but for holding in cell
        )
        return row.names | {
            value.key for value in values if value.kind != "number" or len(value.key) > 3
        }


def _mentions_name(words: str, mark: str) -> bool:
    return mark[0] == " " and mark in words


def tables_in(texts: Sequence[TextLeaf], holdings: Sequence[Holding]) -> Iterator[ValueTable]:
    """Yield the tables in some texts. `holdings` are the values found in those texts."""
    held = defaultdict(list)
    for holding in holdings:
        if holding.value.kind != "phrase":
            held[id(holding.value.text)].append(holding)
    tables: dict[object, dict[int, Row]] = defaultdict(lambda: defaultdict(Row))
    for text in texts:
        for table, row, column, cell, values in _cells(text, held[id(text)]):
            tables[table][row].cells[column] += values
            if not values and len(cell) in _NAME_LENGTHS and (name := spaced(cell)).strip():
                tables[table][row].names.add(name)
    for rows in tables.values():
        filled = [row for row in rows.values() if any(row.cells.values())]
        if 1 < len(filled) <= _MAX_ROWS:
            yield ValueTable(filled)


def _cells(
    text: TextLeaf, held: list[Holding]
) -> Iterator[tuple[object, int, object, str, list[Holding]]]:
    """Each cell's table, row and column, with its text and its values."""
    path, lines = text.path, text.text.split("\n")
    if 1 < len(lines) <= _MAX_ROWS:
        waiting, end = sorted(held, key=lambda holding: -holding.value.spelt.start), -1
        for number, line in enumerate(lines):
            cells, start = _SEPARATOR.split(line), end + 1
            end, at = start + len(line), 0
            for column, cell in enumerate(cells):
                at = line.find(cell, at) + len(cell)
                values = []
                while waiting and waiting[-1].value.spelt.start < start + at:
                    values.append(waiting.pop())
                if len(cells) > 1:
                    yield (path, len(cells)), number, column, cell, values
    elif rows := [at for at, part in enumerate(path[:-1]) if isinstance(part, int)]:
        yield path[: rows[-1]], int(path[rows[-1]]), path[rows[-1] + 1 :], text.text, held
