"""Marks the values and the evidence in a text, and folds what is long around that evidence."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.values import spellings
from deedlog_services.pages.passages import Passage

MOST = 150_000  # characters of one passage; its record's page has the rest
_UNFOLDED = {"prompt": 400, "data": 700}  # characters that are shown before a fold
_UNFOLDED_PROSE, _LINE_LENGTH, _CONTEXT_LENGTH, _WORTH_FOLDING = 1100, 60, 160, 500
_BREAK = re.compile(r"\n|$")

Span = tuple[int, int]


class Piece(NamedTuple):
    """A run of text that is marked in one way: as a value, as evidence, as both or not at all."""

    text: str
    key: str | None  # if the text is a value, the key of that value
    quotes: tuple[int, ...]  # the numbers of the quotes that it is the evidence of


class Stretch(NamedTuple):
    """Consecutive pieces of a passage that are either all shown or all folded away."""

    pieces: list[Piece]
    folded: int  # its length, if it is folded


class Marked(NamedTuple):
    """A passage that is ready to show, split into open and folded stretches."""

    label: str
    style: str
    stretches: list[Stretch]
    cut: int  # characters that are left out


def marked(passages: Sequence[Passage], quotes: Sequence[tuple[int, Quote]] = ()) -> list[Marked]:
    """Mark the values and quoted evidence in a step's passages, and fold the long ones.

    `quotes` holds the quotes from this step, each with its number on the page.
    """
    evidence: list[dict[Span, tuple[int, ...]]] = [{} for _ in passages]
    for number, quote in quotes:
        for position, span in _quote_spans(passages, quote):
            evidence[position][span] = (*evidence[position].get(span, ()), number)
    return [
        _mark_passage(*passage_and_evidence)
        for passage_and_evidence in zip(passages, evidence, strict=True)
    ]


def pieces(text: str, evidence: dict[Span, tuple[int, ...]], within: Span) -> list[Piece]:
    """Split the span `within` of a text wherever a value or quoted evidence begins or ends."""
    start, stop = within
    values, reached = {}, 0
    for found in sorted(
        spellings.find(text[start:stop]), key=lambda match: (match.start, -match.end)
    ):
        span = start + found.start, start + found.end
        # Skip a value that lies within another, and a word such as "two", which would be noise.
        if span[0] >= reached and not text[slice(*span)].isalpha():
            values[span], reached = found.keys[0], span[1]
    evidence_spans = [span for span in evidence if start <= span[0] < stop]
    ends = sorted(
        {start, stop, *(min(end, stop) for span in (*values, *evidence_spans) for end in span)}
    )
    return [
        Piece(
            text[left:right],
            values.get((left, right)),
            tuple(
                number
                for span in evidence_spans
                if span[0] <= left < span[1]
                for number in evidence[span]
            ),
        )
        for left, right in pairwise(ends)
    ]


def quoted(quote: Quote) -> list[Piece]:
    """Split a quote's own text into pieces, with its value marked as evidence."""
    spans = [span for _, span in _quote_spans([Passage("", quote["text"], "prose")], quote)]
    evidence: dict[Span, tuple[int, ...]] = dict.fromkeys(spans * ("value" in quote), (0,))
    return pieces(quote["text"], evidence, (0, len(quote["text"])))


def _quote_spans(passages: Sequence[Passage], quote: Quote) -> Iterator[tuple[int, Span]]:
    """Locate a quote in the passages. Yields each passage's position and the span to mark.

    The span is the quote's value, or its whole text if it has none. If no passage holds the text,
    as when JSON has been laid out anew, the value is looked for by itself.
    """
    text, value = quote["text"], quote.get("value")
    # A value of JSON text is escaped in its passage, and plain once that has been read.
    pattern = re.compile(rf"(?<![\d.]){re.escape(value or text)}(?!\.?\d)")
    holding = [
        (position, passage.text.find(text))
        for position, passage in enumerate(passages)
        if text in passage.text
    ]
    for position, start in holding:
        inner = pattern.search(text) if value else None
        first, last = inner.span() if inner else (0, len(text))
        yield position, (start + first, start + last)
    for position, passage in enumerate(passages) if not holding else ():
        if found := pattern.search(passage.text):
            yield position, found.span()


def _mark_passage(passage: Passage, evidence: dict[Span, tuple[int, ...]]) -> Marked:
    text = passage.text.rstrip()
    if passage.style == "repeats":
        return Marked("", "repeats", [Stretch([Piece(text, None, ())], 0)], 0)
    stretches, reached, cut = [], 0, 0
    for start, stop in [*_unfolded_spans(text, passage.style, evidence), (len(text), len(text))]:
        if (end := min(start, max(MOST, reached))) > reached:
            stretches.append(Stretch(pieces(text, evidence, (reached, end)), end - reached))
        cut += start - end
        if stop > start:
            stretches.append(Stretch(pieces(text, evidence, (start, stop)), 0))
        reached = stop
    return Marked(passage.label, passage.style, stretches, cut)


def _unfolded_spans(text: str, style: str, evidence: dict[Span, tuple[int, ...]]) -> list[Span]:
    """The spans of a text to leave open: its beginning, and what surrounds the evidence.

    Spans with only a short gap between them are joined, since the gap is not worth a fold.
    """
    room = _UNFOLDED.get(style, _UNFOLDED_PROSE)
    lines = [newline.end() for newline in re.finditer("\n", text[:room])]
    opening = min([room, *lines[room // _LINE_LENGTH :][:1]]) - 1
    around = (
        (text.rfind("\n", 0, left - 40) + 1, left, right)
        for left, right in sorted(evidence)
        if left > 40
    )
    wanted = [
        (0, opening),
        *(
            (max(line, _next_word_start(text, left - _CONTEXT_LENGTH)), right + 40)
            for line, left, right in around
        ),
    ]
    found: list[Span] = []
    for start, stop in [*wanted, (len(text), len(text))]:
        if found and start - found[-1][1] < _WORTH_FOLDING:
            start, stop = found[-1][0], max(stop, found.pop()[1] - 1)
        line = _BREAK.search(text, min(stop, len(text)))
        is_near = line and line.end() - stop < _CONTEXT_LENGTH
        found.append((start, line.end() if line and is_near else _next_word_start(text, stop)))
    return [(start, stop) for start, stop in found if stop > start]


def _next_word_start(text: str, offset: int) -> int:
    """Where the next nearby word begins, so that a fold does not cut a value in two."""
    return (text.find(" ", offset := max(offset, 0), offset + _CONTEXT_LENGTH) + 1) or offset
