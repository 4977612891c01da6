"""Keeps a message's rejections once, however often its publisher sends it again meanwhile."""

import time
from hashlib import sha256

from deedlog.receipts import Receipt
from deedlog_ledger.store import Store

_RESENT_WITHIN = 120.0  # seconds
_REMEMBERED = 4096


class RecentRefusals:
    """Remembers recently rejected messages, so that a resend adds no rows to the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: dict[tuple[str, bytes, int], float] = {}

    def keep(self, at: str, source: str, body: bytes, receipts: list[Receipt]) -> None:
        """Store the rejections among a message's receipts, unless they were stored recently."""
        if not (rejected := [receipt for receipt in receipts if receipt.status == "rejected"]):
            return
        key = source, sha256(body).digest(), hash(tuple(receipt.reason for receipt in rejected))
        now = time.monotonic()
        if key in self._kept and now - self._kept[key] < _RESENT_WITHIN:
            return
        self._kept.pop(key, None)
        self._kept[key] = now
        if len(self._kept) > _REMEMBERED:
            del self._kept[next(iter(self._kept))]
        for receipt in rejected:
            self._store.reject(at, source, receipt)
