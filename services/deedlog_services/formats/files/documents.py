"""Reads the JSON values in a file: JSON Lines or a whole document, gzipped or not.

JSON Lines are read one line at a time, so such a file may be of any size.
"""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, TextIO, cast

from deedlog.errors import InvalidInput
from deedlog.format import framing, strictjson
from deedlog.format.framing import Item
from deedlog.io.text import NOT_TEXT, UNDECODED, codec_of

MAX_DOCUMENT = 512 << 20
# An event may nest 128 deep, inside the array or the transcript that holds it.
_MAX_NESTING = strictjson.MAX_NESTING + 8
_OPENS_ARRAY = re.compile(r"\[\s*(?:[\[{]|$)")
_POSITION = re.compile(r"(.* at character )(\d+)")
_BLANK = " \t\r\n\ufeff\x1a"
BROKEN = (EOFError, gzip.BadGzipFile, zlib.error)


def unpacked(stream: BinaryIO) -> io.BufferedReader:
    """Return a reader of the stream, gunzipped if need be, whose first bytes can be peeked at."""
    buffered = _buffered(stream)
    if buffered.peek(2).startswith(b"\x1f\x8b"):
        return _buffered(cast(BinaryIO, gzip.GzipFile(fileobj=buffered)))
    return buffered


def _buffered(stream: BinaryIO) -> io.BufferedReader:
    return io.BufferedReader(_RewoundStream(stream.read(4096), stream))


class _RewoundStream(io.RawIOBase):
    """A stream with its first bytes put back; a pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = cast(io.BufferedIOBase, rest)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        target = cast(memoryview, buffer)
        return self._head.readinto(target) or self._rest.readinto1(target)


def values(stream: io.BufferedReader) -> Iterator[Item]:
    """Yield each line's value, or each member of a document that spans lines.

    A value that cannot be read is yielded as an item with an `error`.
    """
    line = 0
    try:
        for item in _items(io.TextIOWrapper(stream, *codec_of(stream.peek(4)[:4]))):
            line = item.line
            yield _with_nesting_checked(item)
    except BROKEN as error:
        yield Item(line + 1, "", error=broken(error))
    except InvalidInput as error:
        yield Item(line + 1, "", error=str(error))


def broken(error: Exception) -> str:
    """The message for gzip data that cannot be unpacked."""
    return f"the gzip data is damaged or cut off: {error}"


def too_long() -> InvalidInput:
    """The error for a line or document that is larger than `MAX_DOCUMENT`."""
    return InvalidInput(
        f"one line or document is past the limit of {MAX_DOCUMENT >> 20} MiB; save it as JSON Lines"
    )


def _items(text: TextIO) -> Iterator[Item]:
    lines = _lines(text)
    for count, (number, line) in enumerate(lines):
        item = _parse(number, line)
        if item.error is None:
            yield item
            continue
        spans_lines = line == "{" or _OPENS_ARRAY.match(line) is not None
        following = None
        if not spans_lines and count == 0 and line.startswith("{"):
            # Either a document's first line or a bad first line of many: the next one tells.
            following = next(lines, None)
            spans_lines = line.endswith("[") or not following or bool(_parse(*following).error)
        if not spans_lines:
            yield item
            yield from [_parse(*following)] if following else []
            continue
        if following:
            line += "\n" * (following[0] - number) + following[1]
        document = f"{line}\n{_bounded(text.read(MAX_DOCUMENT + 1))}".rstrip(_BLANK)
        for member in framing.split(document):
            yield _at_error_line(replace(member, line=member.line + number - 1))


def _at_error_line(item: Item) -> Item:
    """An unreadable value of many lines is reported at the line where it goes wrong."""
    if not (found := _POSITION.fullmatch(item.error or "")):
        return item
    before = item.text[: int(found[2]) - 1]
    column = len(before) - before.rfind("\n")
    return Item(item.line + before.count("\n"), item.text, error=f"{found[1]}{column}")


def _lines(text: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_DOCUMENT + 1), ""), 1):
        if line := _bounded(line).strip(_BLANK):
            yield number, line


def _bounded(text: str) -> str:
    if len(text) > MAX_DOCUMENT:
        raise too_long()
    return text


def _parse(number: int, line: str) -> Item:
    if not line.isascii() and UNDECODED.search(line):
        return Item(number, line, error=NOT_TEXT)
    try:
        return Item(number, line, strictjson.loads(line))
    except InvalidInput as error:
        return Item(number, line, error=str(error))


def _with_nesting_checked(item: Item) -> Item:
    try:
        strictjson.check_nesting(item.text, _MAX_NESTING)
    except InvalidInput as error:
        return Item(item.line, item.text, error=str(error))
    return item
