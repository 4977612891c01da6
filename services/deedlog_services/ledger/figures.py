"""What the append loop counts. The gateway fetches it for `/metrics`."""

from collections import Counter as Tally
from collections.abc import Iterable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from deedlog.receipts import Receipt

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class LedgerMetrics:
    """The append loop's Prometheus metrics: events by status, commit time and receipt latency."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._events = Counter(
            "deedlog_events", "Events by their receipt.", ["status"], registry=self._registry
        )
        for status in ("recorded", "duplicate", "rejected"):
            self._events.labels(status)
        self.commit = self._seconds("deedlog_commit_seconds", "One group commit.")
        self.latency = self._seconds(
            "deedlog_receipt_latency_seconds", "From a message's arrival to its receipts."
        )

    def count(self, answers: Iterable[list[Receipt]]) -> None:
        tally = Tally(receipt.status for receipts in answers for receipt in receipts)
        for status, count in tally.items():
            self._events.labels(status).inc(count)

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def _seconds(self, name: str, meaning: str) -> Histogram:
        return Histogram(name, meaning, buckets=_SECONDS, registry=self._registry)
