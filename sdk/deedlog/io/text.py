"""Decodes text files in whichever Unicode encoding they were saved, and words counts."""

import codecs
import json
import re
from typing import cast

from deedlog.errors import InvalidInput

# Text that did not decode holds a lone surrogate there, which no sound text does.
UNDECODED = re.compile("[\ud800-\udfff]")
NOT_TEXT = "not valid UTF-8 or UTF-16: it is cut off, or must be saved again as UTF-8"
codecs.register_error("deedlog", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


def codec_of(head: bytes) -> tuple[str, str]:
    """The `encoding` and `errors` for a file that begins with `head`: UTF-8, -16 or -32."""
    return json.detect_encoding(head), "deedlog"


def decode_text(raw: bytes, *, strict: bool = False) -> str:
    text = raw.decode(*codec_of(raw))
    if strict and UNDECODED.search(text):
        raise InvalidInput(NOT_TEXT)
    return text


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
