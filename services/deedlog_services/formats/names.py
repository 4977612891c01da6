"""Turns other programs' text into names that an event may carry."""

import unicodedata

from deedlog.events import MAX_NAME_LENGTH
from deedlog.format.names import mend


def as_name(value: object, limit: int = MAX_NAME_LENGTH) -> str | None:
    """`value` as a valid name, or None if it is no text."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value) if type(value) is int else value
    return mend(text, limit, trim=True) if isinstance(text, str) and text.strip() else None


def name_key(name: str) -> str:
    """What is equal for names that differ only in case or in Unicode form."""
    return unicodedata.normalize("NFKC", name).casefold()


class Spellings:
    """Gives each name the first spelling that it had, in Unicode's composed form."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def of(self, name: str) -> str:
        composed = as_name(unicodedata.normalize("NFC", name)) or name
        return self._first.setdefault(name_key(name), composed)


def as_typed_name(value: object, limit: int = MAX_NAME_LENGTH) -> str | None:
    """Like `as_name`, but strips spaces first, for files that people may have edited by hand."""
    return as_name(value.strip() if isinstance(value, str) else value, limit)
