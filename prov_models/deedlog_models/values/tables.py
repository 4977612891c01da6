"""Tables in what a step got, as lists of objects or as lines, and values taken from a wrong row."""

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
    cells: dict[object, list[Holding]] = field(default_factory=lambda: defaultdict(list))
    names: set[str] = field(default_factory=set)  # its cells that are words, in lower case


@dataclass
class ValueTable:
    rows: list[Row]

    @cached_property
    def figures(self) -> list[list[Holding]]:
        """The columns that have a figure in every row."""
        columns = (
            [it for row in self.rows for it in row.cells.get(name, ())[:1]]
            for name in self.rows[0].cells
        )
        full = (each for each in columns if len(each) == len(self.rows))
        return [each for each in full if all(it.value.kind == "number" for it in each)]

    def meant(self, taken: Holding, keys: set[str], words: str) -> Holding | None:
        """The cell that belongs where `taken` stands, if `keys` and `words` speak of its row and
        not of the row that `taken` is from."""
        places = [
            (row, name)
            for row in self.rows
            for name, cell in row.cells.items()
            if any(each.value.key == taken.value.key for each in cell)
        ]
        if len(places) != 1:
            return None
        [(own, name)] = places
        marks = [self._marks(row, name) for row in self.rows]
        counts = Counter(mark for each in marks for mark in each)
        named = [
            row
            for row, found in zip(self.rows, marks, strict=True)
            if any(counts[it] == 1 and (it in keys or _names(words, it)) for it in found)
        ]
        if len(named) != 1 or named[0] is own:
            return None
        right = [it for it in named[0].cells.get(name, ()) if it.value.kind == taken.value.kind]
        return right[0] if right and right[0].value.key not in keys else None

    @staticmethod
    def _marks(row: Row, but: object) -> set[str]:
        """What tells a row from the others. A small figure may stand anywhere by chance."""
        values = (each.value for name, cell in row.cells.items() if name != but for each in cell)
        return row.names | {it.key for it in values if it.kind != "number" or len(it.key) > 3}


def _names(words: str, mark: str) -> bool:
    return mark[0] == " " and mark in words


def tables_in(texts: Sequence[TextLeaf], holdings: Sequence[Holding]) -> Iterator[ValueTable]:
    held = defaultdict(list)
    for each in holdings:
        if each.value.kind != "phrase":
            held[id(each.value.text)].append(each)
    found: dict[object, dict[int, Row]] = defaultdict(lambda: defaultdict(Row))
    for text in texts:
        for table, row, column, cell, values in _cells(text, held[id(text)]):
            found[table][row].cells[column] += values
            if not values and len(cell) in _NAME_LENGTHS and (name := spaced(cell)).strip():
                found[table][row].names.add(name)
    for rows in found.values():
        filled = [row for row in rows.values() if any(row.cells.values())]
        if 1 < len(filled) <= _MAX_ROWS:
            yield ValueTable(filled)


def _cells(
    text: TextLeaf, held: list[Holding]
) -> Iterator[tuple[object, int, object, str, list[Holding]]]:
    """Each cell's table, row and column, with its text and its values."""
    path, lines = text.path, text.text.split("\n")
    if 1 < len(lines) <= _MAX_ROWS:
        waiting, end = sorted(held, key=lambda it: -it.value.spelt.start), -1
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
    elif rows := [at for at, each in enumerate(path[:-1]) if isinstance(each, int)]:
        yield path[: rows[-1]], int(path[rows[-1]]), path[rows[-1] + 1 :], text.text, held
