"""Reads a value that was cut in its event from the span that holds it whole.

The bridge cuts a value that is too large for an event, and marks the cut with the size and the
digest of the whole. The event quotes its spans. Whichever value in those spans has that digest is
the whole one, so nothing here needs to know a framework's attributes.
"""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.log import Log, Selection

# Two values and an error, signed and in base64, fit the bus's default max_payload.
MAX_VALUE_BYTES = 200_000
_HEAD_CHARACTERS = 16_000
_MARK = re.compile(r"… \[cut: ([\d,]{1,20}) bytes, SHA-256 ([0-9a-f]{64})\]\Z")
# The marks of the bridge, of the gateway within a span, and of the SDK, as JSON has them.
_ANY_MARK = re.compile(rb' \[cut: [\d,]{1,20} bytes, SHA-256 |"deedlog\.(?:cut|omitted)"')
_MAX_SPANS = 50
_MAX_NESTING = 64


def cut_to_fit(value: Any) -> Any:
    """The value itself if it fits an event, or else its beginning and the mark of the cut."""
    if len(encoded := strictjson.dumps(value)) <= MAX_VALUE_BYTES:
        return value
    text = value if isinstance(value, str) else encoded.decode()
    digest = sha256(encoded).hexdigest()
    return f"{text[:_HEAD_CHARACTERS]}… [cut: {len(encoded):,} bytes, SHA-256 {digest}]"


def has_cut(content: bytes) -> bool:
    """Whether this JSON holds a mark which says that a part of it was left out."""
    return bool(_ANY_MARK.search(content))


def cut_bytes(record: Record) -> int:
    """The size of the values that were cut in this event, and that its spans may hold."""
    return sum(size for size, _ in _marks(record).values())


def whole_data(log: Log, record: Record) -> dict[str, Any] | None:
    """The event's content with its cut values made whole, or None if none can be.

    A value stays cut if its span is erased or not in this log, or holds it only in pieces.
    """
    if not (marks := _marks(record)):
        return None
    names = {digest: name for name, (_, digest) in marks.items()}
    found: dict[str, Any] = {}
    for span in _quoted_spans(log, record):
        for value, encoded in _large_values(span.data):
            if (digest := sha256(encoded).hexdigest()) in names:
                found[digest] = value
                if len(found) == len(names):
                    break
    whole = {name: found[digest] for name, (_, digest) in marks.items() if digest in found}
    return record.data | whole if whole else None


def _marks(record: Record) -> dict[str, tuple[int, str]]:
    """The size and the digest of each cut member of an event's content."""
    if not (record.content and record.event.dropped and record.event.quotes):
        return {}
    return {
        name: (int(mark[1].replace(",", "") or 0), mark[2])
        for name, value in record.data.items()
        if isinstance(value, str) and (mark := _MARK.search(value[-120:]))
    }


def _quoted_spans(log: Log, record: Record) -> Iterator[Record]:
    for citation in record.event.quotes[:_MAX_SPANS]:
        if isinstance(citation, tuple):
            first, last = citation
            selection = Selection(first, min(last + 1, first + _MAX_SPANS, record.index))
            yield from (span for span in log.scan(selection) if span.is_span)


def _large_values(content: Any) -> Iterator[tuple[Any, bytes]]:
    """Yield each value that is too large for an event, with its JSON. JSON text is looked into."""
    waiting = [(content, 0)]
    while waiting:
        value, depth = waiting.pop()
        if not isinstance(value, str | dict | list) or depth > _MAX_NESTING:
            continue
        if len(encoded := strictjson.dumps(value)) <= MAX_VALUE_BYTES:
            continue
        yield value, encoded
        if isinstance(value, str):
            try:
                waiting.append((strictjson.loads(value), depth + 1))
            except InvalidInput:
                continue
        else:
            members = value.values() if isinstance(value, dict) else value
            waiting += [(member, depth + 1) for member in members]
