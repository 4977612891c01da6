"""Says where a SPARQL query is wrong, and how.

Oxigraph tells only how far its parser got, which may be some words past the mistake, and what it
tried last. So the usual mistakes are mended one at a time, to see which mend helps.
"""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from deedlog_models.rdf.terms import PREFIXES

_TOKEN = re.compile(
    r"""#[^\n]*|(?P<token><[^<>"\s]*>|\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[?$@]?[\w:%-]++(?:\.[\w:%-]++)*+|\S)"""
)
_PREFIXED = re.compile(r"([^\W\d_][\w.-]*|):")
_KEYWORDS = """SELECT CONSTRUCT DESCRIBE ASK WHERE PREFIX BASE DISTINCT REDUCED FROM NAMED OPTIONAL
    FILTER UNION MINUS GRAPH BIND VALUES GROUP ORDER BY HAVING LIMIT OFFSET ASC DESC AS IN NOT
    EXISTS COUNT SUM MIN MAX AVG SAMPLE CONTAINS STRSTARTS REGEX""".split()  # noqa: SIM905
_OVERSHOOT = 16  # characters: the parser reads as many as its longest keyword before it gives up
_NEAR = 6  # tokens before that place, at which a mend is tried
_LONGEST = 50_000  # characters of a query that is worth parsing many times


class Mistake(NamedTuple):
    """An offset in a query, and what is wrong there."""

    at: int
    what: str


def explained(query: str, error: SyntaxError, parse: Callable[[str], SyntaxError | None]) -> str:
    """Say at which line and column a query is wrong, and how.

    `parse` gives a query's error, if it has one.
    """
    stop = _error_offset(query, error)
    tokens = [token for token in _TOKEN.finditer(query) if token["token"]]
    near = [token for token in tokens if token.start() <= stop][-_NEAR:]

    def helps(mended: str) -> bool:
        return not (left := parse(mended)) or _error_offset(mended, left) > stop + _OVERSHOOT

    mends = _mends(query, near) if len(query) <= _LONGEST else ()
    found = next(_obvious_mistakes(tokens, stop, str(error)), None)
    found = found or next((mistake for mistake, mended in mends if helps(mended)), None)
    found = found or Mistake(near[-1].start() if near else 0, "it goes wrong here, or just before")
    line, column = query.count("\n", 0, found.at) + 1, found.at - query.rfind("\n", 0, found.at)
    return f"at line {line}, column {column}, {found.what}"


def _error_offset(query: str, error: SyntaxError) -> int:
    if not (found := re.search(r"error at (\d+):(\d+)", str(error))):
        return len(query)
    return sum(len(line) + 1 for line in query.split("\n")[: int(found[1]) - 1]) + int(found[2]) - 1


def _obvious_mistakes(tokens: list[re.Match[str]], stop: int, error_text: str) -> Iterator[Mistake]:
    """What can be seen without a parser, up to where the parser stopped."""
    known, before = set(PREFIXES), ""
    for token in (candidate for candidate in tokens if candidate.start() <= stop):
        if token[0] in ("'", '"'):
            yield Mistake(token.start(), "this quotation mark is never closed")
        if name := _PREFIXED.match(token[0]):
            if before == "PREFIX":
                known.add(name[1])
            elif name[1] not in known:
                listed = ", ".join(f"{prefix}:" for prefix in sorted(known))
                what = f"the prefix {name[0]!r} is unknown; declare it with PREFIX, or use {listed}"
                yield Mistake(token.start(), what)
        before = token[0].upper()
    if "variable that is unbound" in error_text:
        select = next(
            (candidate.start() for candidate in tokens if candidate[0].upper() == "SELECT"), 0
        )
        yield Mistake(select, "a selected variable is neither in GROUP BY nor in an aggregate")


def _mends(query: str, near: list[re.Match[str]]) -> Iterator[tuple[Mistake, str]]:
    def put(token: re.Match[str], text: str) -> str:
        return query[: token.start()] + text + query[token.end() :]

    for token in (
        candidate
        for candidate in near
        if candidate[0].isalpha() and candidate[0].upper() not in _KEYWORDS
    ):
        for word in get_close_matches(token[0].upper(), _KEYWORDS, 1, 0.7):
            yield Mistake(token.start(), f"{token[0]!r} may be meant as {word}"), put(token, word)
        yield Mistake(token.start(), f"{token[0]!r} needs a ? or a prefix"), put(token, "?x")
    for mark in ".;)}{":
        for token in near:
            what = f"a {mark!r} is missing after {token[0][:40]!r}"
            yield Mistake(token.end(), what), put(token, f"{token[0]} {mark} ")
    for token in reversed(near):
        if not token[0][-1].isalnum():
            yield Mistake(token.start(), f"{token[0][:40]!r} does not belong here"), put(token, " ")
    for token in reversed(near):
        what = f"a variable or value is missing after {token[0][:40]!r}"
        yield Mistake(token.end(), what), put(token, f"{token[0]} ?x ")
