"""Text that people saved, and text for them to read."""

import json


def encoding_of(raw: bytes) -> str:
    """UTF-8, -16 or -32, told by its mark, or else by the ASCII that a file begins with."""
    return json.detect_encoding(raw)


def decode_text(raw: bytes) -> str:
    """Decode a saved file without failing. Bytes that are not UTF-8 stay, as surrogates."""
    encoding = encoding_of(raw)
    return raw.decode(encoding, errors="surrogateescape" if "utf-8" in encoding else "replace")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
