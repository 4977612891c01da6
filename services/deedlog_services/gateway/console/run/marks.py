"""Marks the values and the evidence in a text, and folds what is long around that evidence."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.values import spellings
from deedlog_services.pages.passages import Passage

MOST = 150_000  # characters of one passage; its record's page has the rest
_OPEN = {"prompt": 400, "data": 700}  # characters that are shown before a fold
_OPEN_PROSE, _LINE, _AROUND, _WORTH_FOLDING = 1100, 60, 160, 500
_BREAK = re.compile(r"\n|$")

Span = tuple[int, int]


class Piece(NamedTuple):
    text: str
    key: str | None  # of the value that it is
    quotes: tuple[int, ...]  # the numbers of the quotes that it is the evidence of


class Stretch(NamedTuple):
    pieces: list[Piece]
    folded: int  # its length, if it is folded


class Marked(NamedTuple):
    label: str
    style: str
    stretches: list[Stretch]
    cut: int  # characters that are left out


def marked(passages: Sequence[Passage], quotes: Sequence[tuple[int, Quote]] = ()) -> list[Marked]:
    """`quotes` are those of this step, each with its number."""
    evidence: list[dict[Span, tuple[int, ...]]] = [{} for _ in passages]
    for number, quote in quotes:
        for at, span in _places(passages, quote):
            evidence[at][span] = (*evidence[at].get(span, ()), number)
    return [_marked(*each) for each in zip(passages, evidence, strict=True)]


def pieces(text: str, evidence: dict[Span, tuple[int, ...]], within: Span) -> list[Piece]:
    start, stop = within
    values, reached = {}, 0
    for found in sorted(spellings.find(text[start:stop]), key=lambda it: (it.start, -it.end)):
        span = start + found.start, start + found.end
        # Not what lies within another value, nor a word such as "two", which would be noise.
        if span[0] >= reached and not text[slice(*span)].isalpha():
            values[span], reached = found.keys[0], span[1]
    own = [span for span in evidence if start <= span[0] < stop]
    ends = sorted({start, stop, *(min(end, stop) for span in (*values, *own) for end in span)})
    return [
        Piece(
            text[a:b],
            values.get((a, b)),
            tuple(n for span in own if span[0] <= a < span[1] for n in evidence[span]),
        )
        for a, b in pairwise(ends)
    ]


def quoted(quote: Quote) -> list[Piece]:
    """A quote by itself, with its value marked."""
    spans = [span for _, span in _places([Passage("", quote["text"], "prose")], quote)]
    evidence: dict[Span, tuple[int, ...]] = dict.fromkeys(spans * ("value" in quote), (0,))
    return pieces(quote["text"], evidence, (0, len(quote["text"])))


def _places(passages: Sequence[Passage], quote: Quote) -> Iterator[tuple[int, Span]]:
    """Its value within its passage. Where JSON is laid out anew, the value wherever it stands."""
    text, value = quote["text"], quote.get("value")
    # A value of JSON text is escaped in its passage, and plain once that has been read.
    alone = re.compile(rf"(?<![\d.]){re.escape(value or text)}(?!\.?\d)")
    holding = [(at, each.text.find(text)) for at, each in enumerate(passages) if text in each.text]
    for at, start in holding:
        inner = alone.search(text) if value else None
        first, last = inner.span() if inner else (0, len(text))
        yield at, (start + first, start + last)
    for at, each in enumerate(passages) if not holding else ():
        if found := alone.search(each.text):
            yield at, found.span()


def _marked(passage: Passage, evidence: dict[Span, tuple[int, ...]]) -> Marked:
    text = passage.text.rstrip()
    if passage.style == "repeats":
        return Marked("", "repeats", [Stretch([Piece(text, None, ())], 0)], 0)
    stretches, reached, cut = [], 0, 0
    for start, stop in [*_shown(text, passage.style, evidence), (len(text), len(text))]:
        if (end := min(start, max(MOST, reached))) > reached:
            stretches.append(Stretch(pieces(text, evidence, (reached, end)), end - reached))
        cut += start - end
        if stop > start:
            stretches.append(Stretch(pieces(text, evidence, (start, stop)), 0))
        reached = stop
    return Marked(passage.label, passage.style, stretches, cut)


def _shown(text: str, style: str, evidence: dict[Span, tuple[int, ...]]) -> list[Span]:
    """Its beginning, and what lies around the evidence. A short gap is not worth a fold."""
    room = _OPEN.get(style, _OPEN_PROSE)
    lines = [each.end() for each in re.finditer("\n", text[:room])]
    opening = min([room, *lines[room // _LINE :][:1]]) - 1
    around = ((text.rfind("\n", 0, a - 40) + 1, a, b) for a, b in sorted(evidence) if a > 40)
    wanted = [
        (0, opening),
        *((max(line, _word(text, a - _AROUND)), b + 40) for line, a, b in around),
    ]
    found: list[Span] = []
    for start, stop in [*wanted, (len(text), len(text))]:
        if found and start - found[-1][1] < _WORTH_FOLDING:
            start, stop = found[-1][0], max(stop, found.pop()[1] - 1)
        line = _BREAK.search(text, min(stop, len(text)))
        is_near = line and line.end() - stop < _AROUND
        found.append((start, line.end() if line and is_near else _word(text, stop)))
    return [(start, stop) for start, stop in found if stop > start]


def _word(text: str, at: int) -> int:
    """Where the next word begins, so that no value is parted."""
    return (text.find(" ", at := max(at, 0), at + _AROUND) + 1) or at
