"""Turns other programs' text into names that an event may carry."""

from hashlib import sha256

from deedlog.events import MAX_NAME_LENGTH, UNPRINTABLE


def as_name(value: object, limit: int = MAX_NAME_LENGTH) -> str | None:
    """`value` as a valid name, or None if it is no text. Texts that differ stay different."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not (text := text.strip()):
        return None
    if len(text) <= limit and text not in (".", "..") and not UNPRINTABLE.search(text):
        return text
    digest = sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"{UNPRINTABLE.sub(' ', text[: limit - 9])}~{digest}"
