"""The events that bring a published episode in line with its story, as more spans have told it.

The last event is always an `episode.ended`, which cites each span that no other event does and says
in `facts.through` how far the log had been read. So a revision that was cut short is seen to be so,
and is finished.
"""

from collections.abc import Sequence
from typing import Any

from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from deedlog_services.formats.revision import Revision, without
from deedlog_services.formats.spans.run_events import END
from deedlog_services.grouping.published import SOURCE, cited, is_bridges

Fields = dict[str, Any]
_RANGES_IN_ONE_EVENT = 1000


def revise(
    episode: str,
    told: Sequence[Fields],
    records: Sequence[Record],
    spans: Sequence[int],
    source: str,
    *,
    only_add: bool = False,
    through: int = 0,
) -> list[Fields]:
    """`records` are the episode's so far, and `spans` the indexes of all the run's spans.

    `source` started the run, and is named by an end that nothing else tells of.
    With `only_add`, what stands is left alone: some of the spans that it rests on are erased.
    `through` is the last span that was read, if that went to another episode.
    """
    revision = _RunRevision(episode, records, {event["id"] for event in told}, only_add)
    for event in told:
        if event["id"] != END:
            revision.update(event, only_add=only_add)
    revision.withdraw_the_rest(SOURCE)
    revision.end(
        next((event for event in told if event["id"] == END), None), spans, source, through
    )
    return revision.events


class _RunRevision(Revision):
    """The corrections to one traced run, which also track the spans that its events cite."""

    def __init__(
        self, episode: str, records: Sequence[Record], keys: set[str], only_add: bool
    ) -> None:
        ours = [record for record in records if is_bridges(record)]
        super().__init__(episode, records, ours, keys)
        self._only_add = only_add
        self._cited = Ranges(span_range for record in ours for span_range in cited(record.event))
        self._named = {
            self._latest(parent.id)
            for record in records
            for parent in (() if is_bridges(record) else record.event.parents or ())
        }
        if only_add:
            self._stale = []

    def end(self, told: Fields | None, spans: Sequence[int], source: str, through: int) -> None:
        old = self.standing.get(END)
        if old and (told is None or self._only_add):
            told = without(old.event_json(), "episode", "supersedes", "evidence")
        told = told or {"type": "episode.ended", "facts": {"source": source}}
        event: Fields = told | {"id": END}
        whose = _whose(event["facts"])
        event["facts"] = whose | {"spans": len(spans), "through": max(through, *spans)}
        rest = list(Ranges.of(index for index in spans if index not in self._cited))
        if old and not (self.events or rest or self._differs(old, event, "evidence")):
            return
        while len(rest) > _RANGES_IN_ONE_EVENT:
            part, rest = rest[:_RANGES_IN_ONE_EVENT], rest[_RANGES_IN_ONE_EVENT:]
            self._add(event | {"facts": whose, "evidence": part}, old, self._ids.get(END))
        self._add(event | {"evidence": rest}, old, self._ids.get(END))

    def _grounds(self, withdrawn: Record) -> Fields:
        return {"facts": _whose(withdrawn.event.facts), "evidence": list(cited(withdrawn.event))}

    def _add(self, event: Fields, old: Record | None, after: str | None = None) -> None:
        super()._add(event, old, after)
        for first, last in (*event.get("evidence", ()), *event.get("quotes", ())):
            self._cited.add(first, last)

    def _stand_in_for(self, event: Fields) -> Record | None:
        """The stale step that a new one replaces: one of the same call, if there is one.

        Otherwise any will do that nobody else has named, since all were placeholders or doubles.
        """
        quoted = Ranges(event.get("quotes", ()))

        def likeness(record: Record) -> tuple[bool, bool]:
            old = record.event
            is_same_call = bool(old.quotes) and any(
                quoted.overlaps(*span_range) for span_range in cited(old)
            )
            return is_same_call, old.agent == event.get("agent")

        whose = _whose(event["facts"])
        near = [stale for stale in self._stale[:100] if _whose(stale.event.facts) == whose]
        free = [stale for stale in near if stale.event.id not in self._named or likeness(stale)[0]]
        if best := max(free, key=likeness, default=None):
            self._stale.remove(best)
        return best


def _whose(facts: Fields | None) -> Fields:
    return {"source": (facts or {}).get("source")}
