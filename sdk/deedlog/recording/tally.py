"""What became of the events since the last flush, in bounded memory."""

import logging
import threading
from collections import deque

from deedlog.errors import DeedlogError
from deedlog.io.terminal import printable
from deedlog.receipts import Receipt

KEPT_RECEIPTS = 100_000
_KEPT_REJECTIONS = 1000
logger = logging.getLogger("deedlog")


class NotRecorded(DeedlogError):
    """Some events are not in the ledger and never will be: it rejected them, or they were dropped.

    `rejected` holds the ledger's refusals and `dropped` counts what the outbox could not keep.
    `receipts` holds what `flush` would have returned.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.receipts: list[Receipt] = []
        self.rejected: list[Receipt] = []
        self.dropped = 0


class Tally:
    """Collects receipts and rejections until a flush takes them."""

    def __init__(self) -> None:
        self.size = 0  # one more than the highest index receipted
        self.checkpoint: str | None = None
        self._lock = threading.Lock()
        self._receipts: deque[Receipt] = deque(maxlen=KEPT_RECEIPTS)
        self._rejected: deque[Receipt] = deque(maxlen=_KEPT_REJECTIONS)
        self.rejections = 0

    def add(self, receipts: list[Receipt], checkpoint: str | None) -> None:
        rejected = [receipt for receipt in receipts if receipt.status == "rejected"]
        with self._lock:
            self._receipts += receipts
            self._rejected += rejected
            self.rejections += len(rejected)
            self.size = max(
                [
                    self.size,
                    *(receipt.index + 1 for receipt in receipts if receipt.index is not None),
                ]
            )
            self.checkpoint = checkpoint or self.checkpoint
        for receipt in rejected:
            logger.error("%s", _describe(receipt))

    def check_episode(self, episode: str | None) -> None:
        """Raise if a rejection that no flush has reported yet leaves a gap in this episode."""
        with self._lock:
            rejected = [receipt for receipt in self._rejected if receipt.episode == episode]
        if rejected:
            error = NotRecorded(_describe(rejected[0]))
            error.rejected = rejected
            raise error

    def take(self, dropped: int, why: str) -> list[Receipt]:
        """The receipts since this was last asked. Raises `NotRecorded` if anything was lost."""
        with self._lock:
            receipts, rejected, count = list(self._receipts), list(self._rejected), self.rejections
            self._receipts.clear()
            self._rejected.clear()
            self.rejections = 0
        losses = [f"{dropped:,} dropped, because {why}"] if dropped else []
        losses += [f"{count:,} rejected; {_describe(rejected[0])}"] if rejected else []
        if losses:
            error = NotRecorded(f"not every event was recorded: {'; '.join(losses)}")
            error.receipts, error.rejected, error.dropped = receipts, rejected, dropped
            raise error
        return receipts


def _describe(receipt: Receipt) -> str:
    return printable(
        f"the ledger rejected the event {receipt.id!r} of {receipt.episode!r}: {receipt.reason}"
    )
