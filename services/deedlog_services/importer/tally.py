"""Keeps the totals of an import, for the summary that the user sees."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from deedlog.answers.episodes import Placed
from deedlog.io.text import counted
from deedlog.log import TRACE_PREFIX
from deedlog.receipts import Receipt
from deedlog_services.formats.files.found import Found, SpanEntry, TranscriptEntry, Unreadable
from deedlog_services.formats.files.traces import trace_of
from deedlog_services.formats.messages.message import member, objects
from deedlog_services.formats.unread import unread_in

_MOST_SAMPLES = 100


@dataclass
class ImportTally:
    """Counts an import's receipts, and collects its episodes and what was not understood.

    `complain` is called for each entry that is unreadable or rejected.
    """

    complain: Callable[[Unreadable], None]
    counts: Counter[str] = field(default_factory=Counter)
    episodes: dict[str, None] = field(default_factory=dict)  # in input order
    unread: dict[str, int] = field(default_factory=dict)  # by episode
    unplaced: list[str] = field(default_factory=list)  # the traces that made no episode
    _samples: dict[str, str] = field(default_factory=dict)  # a description of one span, by trace

    # A session goes to one of two episodes, and only its receipts say which.
    _unread_if_recorded: dict[str, int] = field(default_factory=dict)

    def notice(self, found: Found) -> None:
        """Inspect an entry before it is recorded, for errors, unread parts and a sample span."""
        if isinstance(found, Unreadable):
            self.refuse(found)
        elif isinstance(found, TranscriptEntry):
            if unread := unread_in((end := found.events[-1]).get("data", {})):
                names = filter(None, (end["episode"], found.own_name))
                self._unread_if_recorded |= dict.fromkeys(names, len(unread))
        elif isinstance(found, SpanEntry) and len(self._samples) < _MOST_SAMPLES:
            span = member(found.span["scopeSpans"][0]["spans"][0])
            keys = ", ".join(
                str(attribute.get("key"))[:60] for attribute in objects(span.get("attributes"))[:6]
            )
            sample = f"{str(span.get('name'))[:80]!r}" + f" with {keys}" * bool(keys)
            trace = trace_of(found.span) or ""
            self._samples[trace] = max(self._samples.get(trace, ""), sample, key=len)

    def refuse(self, problem: Unreadable) -> None:
        """Count a rejection and report it."""
        self.counts["rejected"] += 1
        self.complain(problem)

    def count(self, where: str, receipt: Receipt) -> None:
        """Count the receipt of the event that came from `where`."""
        if receipt.status == "rejected":
            event = f"event {receipt.id!r}: " if receipt.id else ""
            return self.refuse(Unreadable(where, f"{event}{receipt.reason}"))
        self.counts[receipt.status] += 1
        if receipt.episode:
            self.episodes[receipt.episode] = None
            if unread := self._unread_if_recorded.pop(receipt.episode, None):
                self.unread[receipt.episode] = unread

    @property
    def traces(self) -> list[str]:
        """The ids of the traces among `episodes` that `place` has not yet replaced."""
        traces = (name for name in self.episodes if name.startswith(TRACE_PREFIX))
        return [name.removeprefix(TRACE_PREFIX) for name in traces]

    def place(self, found: Placed) -> None:
        """Replace each trace in `episodes` with its episode, or drop it if it made none."""
        episodes = found["episodes"]
        self.unread |= found["unread"]
        self.unplaced = [trace for trace, episode in episodes.items() if episode is None]
        placed = {
            TRACE_PREFIX + trace: [episodes.get(trace), *found["requests"].get(trace, ())]
            for trace in self.traces
        }
        names = (episode for name in self.episodes for episode in placed.get(name, [name]))
        self.episodes = dict.fromkeys(filter(None, names))

    def remarks(self) -> Iterator[str]:
        """Yield warnings about unread parts, and about traces that made no episode."""
        for episode, count in islice(self.unread.items(), 10):
            parts = counted(count, "part")
            yield f"{episode}: {parts} not understood, so steps may be missing. See its `unread`."
        if len(self.unread) > 10:
            yield f"So it is with {len(self.unread) - 10:,} more episodes."
        if self.unplaced:
            sample = next(filter(None, map(self._samples.get, self.unplaced)), None)
            yield (
                f"{counted(len(self.unplaced), 'trace')} made no episode, since no span there is "
                "an agent, a model call or a tool call in a convention that Deedlog reads."
                + f" One span is {sample}." * bool(sample)
                + " If they are agents' work, name their attributes in a file for --mapping."
            )

    def to_json(self) -> dict[str, Any]:
        counts = {name: self.counts[name] for name in ("recorded", "duplicate", "rejected")}
        unread = {"unread": self.unread} if self.unread else {}
        return {"episodes": list(self.episodes)} | counts | unread
