"""What came of an import."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from deedlog.log import TRACE_PREFIX
from deedlog.receipts import Receipt
from services.formats.files.reading import Unreadable


@dataclass
class ImportTally:
    complain: Callable[[Unreadable], None]
    counts: Counter[str] = field(default_factory=Counter)
    episodes: dict[str, None] = field(default_factory=dict)  # in input order

    def refuse(self, problem: Unreadable) -> None:
        self.counts["rejected"] += 1
        self.complain(problem)

    def count(self, where: str, receipt: Receipt) -> None:
        if receipt.status == "rejected":
            event = f"event {receipt.id!r}: " if receipt.id else ""
            return self.refuse(Unreadable(where, f"{event}{receipt.reason}"))
        self.counts[receipt.status] += 1
        if receipt.episode:
            self.episodes[receipt.episode] = None

    @property
    def traces(self) -> list[str]:
        traces = (name for name in self.episodes if name.startswith(TRACE_PREFIX))
        return [name.removeprefix(TRACE_PREFIX) for name in traces]

    def place(self, episodes: Mapping[str, str | None]) -> None:
        """Put each trace's episode in its place. A trace with no agent's work has none."""
        placed = {TRACE_PREFIX + trace: episodes.get(trace) for trace in self.traces}
        names = (placed.get(name, name) for name in self.episodes)
        self.episodes = dict.fromkeys(filter(None, names))

    def to_json(self) -> dict[str, Any]:
        counts = {name: self.counts[name] for name in ("recorded", "duplicate", "rejected")}
        return {"episodes": list(self.episodes)} | counts
