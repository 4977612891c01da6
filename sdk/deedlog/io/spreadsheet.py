"""CSV that a spreadsheet opens as text: no cell of it is run as a formula."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from deedlog.io.terminal import printable

_FORMULA_MARKS = ("=", "+", "-", "@")


class Numeral(str):
    """A number that is already formatted as text, and goes into a cell unchanged."""


def cell(value: object) -> str:
    """The text of one cell. Text that could start a formula is put behind an apostrophe."""
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case int() | float():
            return repr(value)
        case Numeral():
            return str(value)
        case list() | tuple():
            return cell(", ".join("" if item is None else str(item) for item in value))
    text = printable(value)
    # Spreadsheets skip leading blanks, and some read the full-width marks as the plain ones.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if first.startswith(_FORMULA_MARKS) or text[:1] in ("\t", "\n") else text


def lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The heading and each row as RFC 4180 records, one at a time."""
    yield line(headings)
    yield from map(line, rows)


def to_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(lines(headings, rows))


def line(row: Sequence[object]) -> str:
    cells = [cell(value) for value in row]
    # Where the list separator is a semicolon or a tab, an unquoted one would begin a new cell.
    splits = any(";" in text or "\t" in text for text in cells)
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL if splits else csv.QUOTE_MINIMAL).writerow(cells)
    return buffer.getvalue()
