"""Encodes a message's receipts as replies for the bus, split only where they would not fit."""

from collections.abc import Iterator
from hashlib import sha256

import orjson

from deedlog.format import framing
from deedlog.receipts import Receipt


def replies(body: bytes, receipts: list[Receipt], checkpoint: str, limit: int) -> Iterator[bytes]:
    """Yield the replies, each of at most `limit` bytes, that carry the receipts for `body`."""
    fields = {"message": sha256(body).hexdigest(), "total": len(receipts), "checkpoint": checkpoint}
    whole = orjson.dumps(fields | {"offset": 0, "receipts": receipts})
    if len(whole) <= limit:
        yield whole
        return
    room = limit - len(orjson.dumps(fields | {"offset": len(receipts), "receipts": []}))
    offset = 0
    for group in framing.pack(map(orjson.dumps, receipts), room):
        part = receipts[offset : offset + len(group)]
        yield orjson.dumps(fields | {"offset": offset, "receipts": part})
        offset += len(group)
