"""Splits a message or a file into its events: one object, an array, or JSON Lines.

An unreadable event comes out as an item with an error, and its neighbours are still read. Time is
linear in the size of the text, however much of it is bad.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog.io.text import NOT_TEXT, UNDECODED, decode_text

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_ALONE_ON_LINE = re.compile(r"\{[ \t\r]*\n")


@dataclass(slots=True)
class Item:
    """One event of a message or file: its text, and either its value or why it is unreadable."""

    line: int
    text: str
    value: Any = None
    error: str | None = None

    @property
    def raw(self) -> bytes:
        """The item as UTF-8, except where it did not decode."""
        return self.text.encode(errors="surrogateescape")


def split(body: bytes | str) -> Iterator[Item]:
    """The top-level values of `body`, with the members of a top-level array in its place."""
    text = body if isinstance(body, str) else decode_text(body)
    position = counted = 0
    line = 1
    in_array = False
    # A failed parse costs as much as the text before it, so after one only slices are parsed.
    cautious = False
    while (position := _skip_space(text, position)) < len(text):
        mark = text[position]
        if (mark in ",]") if in_array else (mark == "["):
            in_array = mark != "]"
            position += 1
            continue
        line += text.count("\n", counted, position)
        counted = position
        if not cautious:
            try:
                value, end = strictjson.DECODER.raw_decode(text, position)
                item = Item(line, text[position:end], value)
                cautious = not isinstance(value, dict)
            except (ValueError, RecursionError):
                cautious = True
        if cautious:
            end = _end_of_value(text, position, in_array)
            item = _parse(line, text[position:end])
        if not item.text.isascii() and UNDECODED.search(item.text):
            item.error = NOT_TEXT
        yield item
        position = end
    if in_array:
        yield Item(line, "[", error="not valid JSON: the array never closes, so it may be cut off")


def pack(events: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    """Group events so that each group, as JSON Lines, fits in `limit` bytes or is one event."""
    group: list[bytes] = []
    size = 0
    for event in events:
        if group and size + len(event) > limit:
            yield group
            group, size = [], 0
        group.append(event)
        size += len(event) + 1
    if group:
        yield group


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _parse(line: int, text: str) -> Item:
    try:
        return Item(line, text, strictjson.loads(text))
    except InvalidInput as error:
        return Item(line, text, error=str(error))


def _end_of_value(text: str, start: int, in_array: bool) -> int:
    if not in_array and not _ALONE_ON_LINE.match(text, start):
        end = text.find("\n", start)
        return len(text) if end < 0 else end
    depth = 0
    for token in strictjson.TOKEN.finditer(text, start):
        mark = text[token.start()]
        if depth == 0 and mark in ",]":
            return token.start()
        depth += (mark in "[{") - (mark in "]}")
        if depth <= 0 and mark in "]}":
            return token.end()
    return len(text)
