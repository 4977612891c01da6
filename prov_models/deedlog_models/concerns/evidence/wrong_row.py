"""Finds a value that was taken from another person's row of a list.

A text names a row if it holds cells that not every row has. A value is from the wrong row if the
run never uses the right row's value, and either:

1. the step that gives it names one other row, which has its own value there; or
2. the rows are people, and the person's request names one of them better than any other.

Example: Jon Meyer of Bremen asks to cancel. The search gives John Meyer of Munich and Jon Meyer of
Bremen, and the agent cancels the first row's subscription.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from deedlog_models.calls.deeds import word_set
from deedlog_models.concerns.evidence.miscopy import Miscopy
from deedlog_models.concerns.run.history import RunHistory, after, before
from deedlog_models.concerns.run.moves import RunMove
from deedlog_models.concerns.run.passages import pattern, plain
from deedlog_models.concerns.run.rows import ResultRow, RowField, fields_by_key
from deedlog_models.values.texts import Mention

_MAX_ROWS = 200
_MAX_LOOK_UPS = 2  # from a row's id to the value that was used
_FULL_NAME = re.compile(r"(?:Dr\.? )?[A-ZÀ-Þ][^\W\d]+,?(?:[ '-]+[A-ZÀ-Þ][^\W\d]*\.?){1,3}")
_NAMES = word_set("name customer employee patient person payee vendor supplier contact user tenant")
_NAME_PARTS = word_set("first last given family")
_OTHERS = pattern(
    r"other|others|else|except|instead|cover|swap|replace\w*|alternative|all|every\w*|each"
)


def from_another_row(run: RunHistory, move: RunMove, value: Mention) -> Miscopy | None:
    for taken in _rows_behind(run, move, value, _MAX_LOOK_UPS):
        for first in after(run.users.get(taken.key, []), taken.passage.position)[:1]:
            right = _named_by_step(taken, first) or _named_by_person(run, taken, move)
            if right and not _is_used(run, right):
                how = (
                    f"took {taken.written} from the row of {_name_of(taken.row)}, where the row of "
                    f"{_name_of(right.row)} has {right.written}"
                )
                return Miscopy(first, right.key, how, (right.quote, taken.quote))
    return None


def _rows_behind(run: RunHistory, move: RunMove, value: Mention, hops: int) -> Iterator[RowField]:
    """The field of a list that a value came from, or that led to the look-up which gave it."""
    holders = run.part(fields_by_key).get(value.key, [])[:20]
    holders = [member for member in holders if member.passage.position < move.position]
    authors = {held.passage.author for held in run.sources(value, move.position)[:20]}
    if not holders or "person" in authors:
        return
    first = holders[0]
    if 1 < len(first.row.table) <= _MAX_ROWS:
        rows = {member.row for member in holders if member.row.table is first.row.table}
        if len(rows) == 1 and len(value.key) > 1:
            yield first
    elif hops and not value.is_small:
        asked = (found for text in first.row.call.said[:10] for found in text.mentions[:3])
        for argument in (found for found in asked if not found.is_small):
            yield from _rows_behind(run, first.row.call, argument, hops - 1)


def _is_used(run: RunHistory, right: RowField) -> bool:
    """Whether an agent used the right value or, for an id, a figure that only its row has."""
    others = [row for row in right.row.table if row is not right.row]
    keys = [right.key]
    for member in right.row.fields if right.kind != "number" else ():
        is_figure = member.mention and member.kind == "number" and not member.mention.is_small
        if is_figure and not any(member.key in row.keys for row in others):
            keys.append(member.key)
    return any(after(run.users.get(key, []), right.passage.position) for key in keys)


def _named_cells(
    table: list[ResultRow], text: str, keys: frozenset[str]
) -> dict[ResultRow, set[RowField]]:
    """For each row, the cells that a text holds, apart from those that every row has."""
    counts, words = Counter(key for row in table for key in row.keys), plain(text)
    return {
        row: {
            member
            for member in row.fields
            if counts[member.key] < len(table)
            and len(member.key.strip()) > 2
            and member.key not in (" true ", " false ")
            and member.key in (words if member.kind == "name" else keys)
        }
        for row in table
    }


def _counterpart(taken: RowField, row: ResultRow) -> RowField | None:
    figures = [sum(member.kind == "number" for member in side.fields) for side in (taken.row, row)]
    if any(word.startswith("column") for word in taken.label) and figures[0] != figures[1]:
        return None  # the lines have no headings, and their figures do not line up
    column = (member for member in row.fields if member.label == taken.label)
    return next(
        (cell for cell in column if cell.kind == taken.kind and cell.key != taken.key), None
    )


def _named_by_step(taken: RowField, move: RunMove) -> RowField | None:
    """The value of the row that the step itself names, if that is not the row it took from."""
    cells = _named_cells(taken.row.table, move.text, move.keys)
    counts = Counter(key for found in cells.values() for key in {cell.key for cell in found})
    named = {
        cell.row
        for found in cells.values()
        for cell in found
        if counts[cell.key] == 1 and cell.kind in ("name", "id", "email") and cell.key != taken.key
    }
    if len(named) != 1 or taken.row in named:
        return None
    if (source := taken.mention) and source.is_small:  # any text may hold a small figure by chance
        values = (value for passage in move.said for value in passage.mentions)
        if not any(value.key == taken.key and value.shares_words(source) for value in values):
            return None
    return _counterpart(taken, named.pop())


def _named_by_person(run: RunHistory, taken: RowField, move: RunMove) -> RowField | None:
    """The value of the person whom the request names, if it was another's that was taken."""
    requests = before(run.requests, move.position)[-20:]
    asked = " ".join(request.text for request in requests)
    keys = frozenset(value.key for request in requests for value in request.mentions)
    cells = _named_cells(taken.row.table, asked, keys)
    named = {row: {cell.key for cell in found} for row, found in cells.items()}
    best, second = sorted(named, key=lambda row: -len(named[row]))[:2]
    if len(named[best]) == len(named[second]) or best is taken.row or not _is_person(best):
        return None
    wrong_name, right_name = plain(_name_of(taken.row)), plain(_name_of(best))
    if wrong_name not in right_name and wrong_name in plain(" ".join([asked, *best.texts])):
        return None  # the request names both, or the right row names the other, as its manager
    spoken = plain(
        " ".join(speech.text for speech in before(run.speeches, move.position + 1)[-20:])
    )
    if _are_namesakes(wrong_name, right_name):
        is_meant = wrong_name != right_name and wrong_name in spoken and right_name in spoken
    else:
        is_asked_for = named[taken.row] < named[best] and right_name in plain(asked)
        is_meant = not is_asked_for or wrong_name in spoken or bool(_OTHERS.search(asked))
    return None if is_meant else _counterpart(taken, best)


def _are_namesakes(one: str, other: str) -> bool:
    return (
        bool(set(one.split()) & set(other.split()))
        or SequenceMatcher(None, one, other).ratio() > 0.7
    )


def _is_name(member: RowField) -> bool:
    return member.kind == "name" and bool(
        member.label & _NAMES or _FULL_NAME.fullmatch(member.written)
    )


def _is_person(row: ResultRow) -> bool:
    return any(member.kind == "email" or _is_name(member) for member in row.fields)


def _name_of(row: ResultRow) -> str:
    """What a reader would call a row: its name, or else its first id."""
    names = [member for member in row.fields if _is_name(member)]
    parts = [member.written for member in names if member.label & _NAME_PARTS]
    ids = [member for member in row.fields if member.kind in ("id", "email")]
    return " ".join(parts) or [*names, *ids, *row.fields][0].written
