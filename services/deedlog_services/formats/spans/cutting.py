"""Shrinks a span that is too large to record, by cutting its longest values."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from deedlog.format import strictjson
from deedlog_services.formats.payloads import parsed

Fields = dict[str, Any]
_LENGTHS = (256_000, 32_000, 4000, 500)


def fitted(event: Fields, fits: Callable[[Fields], bool]) -> Fields:
    """Cut a span event's texts to ever shorter lengths until `fits` accepts it.

    An event that fits is returned unchanged, and one may still be too large after the shortest cut.
    Each cut counts as a dropped attribute.
    """
    cut = event
    for length in _LENGTHS:
        if fits(cut):
            break
        cuts: list[int] = []
        data = {key: _cut(value, length, cuts) for key, value in event["data"].items()}
        data["dropped_attributes"] = data.get("dropped_attributes", 0) + len(cuts)
        cut = event | {"data": data}
    return cut


def _cut(value: Any, length: int, cuts: list[int]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(child, length, cuts) for key, child in value.items()}
    if isinstance(value, list):
        return [_cut(child, length, cuts) for child in value]
    if not isinstance(value, str) or len(value) <= length:
        return value
    if (inner := parsed(value)) is not value:  # cut inside JSON, to keep it readable
        before = len(cuts)
        text = strictjson.dumps(_cut(inner, length, cuts)).decode()
        if len(text) <= 8 * length:
            return text if len(cuts) > before else value
    whole = value.encode(errors="backslashreplace")
    cuts.append(len(whole))
    head = value[: min(length, 16_000)]
    return f"{head}… [cut: {len(whole):,} bytes, SHA-256 {sha256(whole).hexdigest()}]"
