"""Splits results into rows and fields, so that a value can be told from its neighbours.

A row is an item of a list, a row of a table, a line of a text, or else the whole result. A field
is a value in a row, under the name of its member, its column or the words before it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import bases_in, word_set
from deedlog_models.concerns.run.history import RunHistory
from deedlog_models.concerns.run.moves import RunCall
from deedlog_models.concerns.run.passages import RunPassage, plain
from deedlog_models.values.texts import Mention

_FILLERS = word_set("a an the is are was of to for at on in and or it has with by output text")
_PAIR = re.compile(
    r"(?m)^[ \t*-]{0,12}([^\W\d][\w /()-]{1,30}?) {0,20}[:=][ \t]{0,20}(\S(?:.*\S)?)"
)
_LONGEST_NAME = 100
_MAX_LINES = 500


@dataclass(eq=False)
class RowField:
    """One value of a row: a figure, id or date with its `mention`, or else a short text."""

    row: "ResultRow"
    passage: RunPassage
    label: frozenset[str]
    start: int
    end: int
    mention: Mention | None = None

    @property
    def written(self) -> str:
        return self.passage.text[self.start : self.end]

    @cached_property
    def key(self) -> str:
        return self.mention.key if self.mention else plain(self.written)

    @property
    def kind(self) -> str:
        return self.mention.kind if self.mention else "name"

    @property
    def quote(self) -> Quote:
        return self.passage.quote_around(self.start, self.end)


@dataclass(eq=False)
class ResultRow:
    """A row of a call's result. `table` holds it and the rows beside it."""

    call: RunCall
    table: list["ResultRow"]
    fields: list[RowField] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(member.key for member in self.fields)


def rows_of_run(run: RunHistory) -> list[ResultRow]:
    """The rows of all the results of calls that did not fail, in order."""
    return [row for call in run.calls if not call.node.failed for row in _rows_of(call)]


def fields_by_key(run: RunHistory) -> dict[str, list[RowField]]:
    """The fields of all results that hold each value, in order."""
    found = defaultdict(list)
    for row in run.part(rows_of_run):
        for member in row.fields:
            found[member.key].append(member)
    return dict(found)


def picked_fields(run: RunHistory, call: RunCall) -> Iterator[RowField]:
    """The fields of the rows that a call picks out of earlier results by their ids."""
    for text in call.said[:20]:
        for value in text.mentions[:6] if not text.is_prose else ():
            holders = run.part(fields_by_key).get(value.key, ()) if value.kind == "id" else ()
            for member in holders[:5]:
                if member.row.call.is_look and member.passage.position < call.position:
                    yield from member.row.fields


def _rows_of(call: RunCall) -> list[ResultRow]:
    tables: dict[object, list[ResultRow]] = defaultdict(list)
    rows: dict[object, ResultRow] = {}

    def row_at(table: object, item: object) -> ResultRow:
        if (table, item) not in rows:
            rows[table, item] = ResultRow(call, tables[table])
            tables[table].append(rows[table, item])
        return rows[table, item]

    for passage in call.result:
        path, text = passage.leaf.path, passage.text
        at = max((at for at, part in enumerate(path[:-1]) if isinstance(part, int)), default=0)
        own_row = row_at(path[:at], path[at])
        if "\n" in text or (passage.is_prose and len(path) == 1) or len(text) > _LONGEST_NAME:
            names = [pair[1] for pair in _PAIR.finditer(text[:20_000])]
            is_one_row = len(path) > 3 or (len(names) > 1 and len(set(names)) == len(names))
            is_one_row &= not _has_like_lines(passage)
            for number, (start, line, values) in enumerate(_lines(passage)):
                row = own_row if is_one_row or "\n" not in text else row_at(path, number)
                row.texts.append(line)
                row.fields += _fields_of_line(row, passage, start, line, values)
            continue
        label = bases_in(" ".join(part for part in path[at + 1 :] if isinstance(part, str)))
        label = label or frozenset({"result"})
        own_row.texts.append(text if text != "true" else passage.leaf.label)
        own_row.fields += [
            RowField(own_row, passage, label, value.spelt.start, value.spelt.end, value)
            for value in passage.mentions
        ]
        is_one_value = any(len(value.written) > len(text) - 6 for value in passage.mentions)
        if not is_one_value and len(text) > 1 and not re.match(r"\d{4}-\d\d-\d\d", text):
            own_row.fields.append(RowField(own_row, passage, label, 0, len(text)))
    return [row for row in rows.values() if row.fields]


def _has_like_lines(passage: RunPassage) -> bool:
    """Whether all the lines hold several values of the same kinds, as a table's rows do."""
    shapes = [[value.kind for value in values] for _, _, values in _lines(passage) if values]
    return len(shapes) > 1 and len(shapes[-1]) > 1 and shapes[-1] == shapes[-2]


def _lines(passage: RunPassage) -> Iterator[tuple[int, str, list[Mention]]]:
    waiting, start = passage.mentions[::-1], 0
    for line in passage.text.split("\n", _MAX_LINES)[:_MAX_LINES]:
        values = []
        while waiting and waiting[-1].spelt.start < start + len(line):
            values.append(waiting.pop())
        yield start, line, values
        start += len(line) + 1


def _fields_of_line(
    row: ResultRow, passage: RunPassage, start: int, line: str, values: list[Mention]
) -> Iterator[RowField]:
    rest = 0
    for column, value in enumerate(values[:50]):
        lead = re.split(r"[|;,.]\s", line[rest : value.spelt.start - start][-40:])[-1]
        label = bases_in(" ".join(lead.split()[-3:])) - _FILLERS
        is_cell = not label or "|" in line or "  " in line.strip() or "\t" in line
        label = (
            frozenset({f"column {column}"}) if is_cell and not lead.strip().endswith(":") else label
        )
        yield RowField(row, passage, label, value.spelt.start, value.spelt.end, value)
        rest = value.spelt.end - start
    pair = _PAIR.match(line[:_LONGEST_NAME])
    if pair and not any(len(value.written) > len(pair[2]) - 6 for value in values):
        yield RowField(row, passage, bases_in(pair[1]), start + pair.start(2), start + pair.end(2))
    for name in re.finditer(
        r"[A-ZÀ-Þ][^\W\dA-Z_]+(?:[ '-][A-ZÀ-Þ][^\W\dA-Z_]*\.?){0,3}", line[:300]
    ):
        yield RowField(row, passage, frozenset(), start + name.start(), start + name.end())
