"""Standard base64 with one spelling for each value, so that altered text never decodes alike."""

import binascii

from deedlog.errors import InvalidInput


def encode(raw: bytes) -> str:
    return binascii.b2a_base64(raw, newline=False).decode()


def decode(text: object, what: str, length: int | None = None) -> bytes:
    try:
        raw = binascii.a2b_base64(text, strict_mode=True) if isinstance(text, str) else None
    except ValueError:
        raw = None
    if raw is None or not _is_the_spelling(raw, str(text)):
        raise InvalidInput(f"{what} is not standard base64")
    if length is not None and len(raw) != length:
        raise InvalidInput(f"{what} has {len(raw)} bytes, not {length}")
    return raw


def _is_the_spelling(raw: bytes, text: str) -> bool:
    """Whether `text` is the one standard spelling of `raw`.

    Only the last group can differ, by its padding or its unused bits.
    """
    whole = max(0, len(raw) - 1) // 3
    return text[4 * whole :] == encode(raw[3 * whole :])
