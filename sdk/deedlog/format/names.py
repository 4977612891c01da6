"""Mends a text into a name. Every way in uses this, so that one agent has one identity."""

from hashlib import sha256

from deedlog.events import MAX_NAME_LENGTH, UNPRINTABLE


def mend(text: str, limit: int = MAX_NAME_LENGTH, *, trim: bool = False) -> str:
    """Turn any text into a valid name.

    A valid name stays as it is, and any other ends in a digest, so texts that differ stay apart.

    With `trim`, one that is not valid first loses the white space at its ends.
    """
    fits = len(text) <= limit and text not in ("", ".", "..")
    if fits and (text.isprintable() or not UNPRINTABLE.search(text)):
        return text
    if trim:
        return mend(text.strip(), limit)
    digest = sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
    return f"{UNPRINTABLE.sub(' ', text[: limit - 17])}~{digest}"
