"""Makes a span that is too large to record fit, by cutting its longest values."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from deedlog.format import strictjson
from deedlog_services.formats.payloads import parsed

Fields = dict[str, Any]
_LENGTHS = (256_000, 32_000, 4000, 500)


def fitted(event: Fields, fits: Callable[[Fields], bool]) -> Fields:
    """The event of a span, as it is if it fits. Each cut counts as a dropped attribute."""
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
        return {key: _cut(each, length, cuts) for key, each in value.items()}
    if isinstance(value, list):
        return [_cut(each, length, cuts) for each in value]
    if not isinstance(value, str) or len(value) <= length:
        return value
    if (inner := parsed(value)) is not value:  # so that messages can still be read
        before = len(cuts)
        text = strictjson.dumps(_cut(inner, length, cuts)).decode()
        if len(text) <= 8 * length:
            return text if len(cuts) > before else value
    whole = value.encode(errors="backslashreplace")
    cuts.append(len(whole))
    head = value[: min(length, 16_000)]
    return f"{head}… [cut: {len(whole):,} bytes, SHA-256 {sha256(whole).hexdigest()}]"
