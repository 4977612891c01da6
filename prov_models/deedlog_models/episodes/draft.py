"""The dependencies among one episode's own records, before any other episode is consulted.

Links are added from the surest kind to the least sure (parents, digests, latest versions, order),
and none that would close a cycle.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deedlog.events import Artifact, Ref, is_step
from deedlog.format.records import Record
from deedlog_models.episodes.model import EventRef, Finding, Link
from deedlog_models.episodes.ordering import causal_order, components, reachable


def corrections(records: Sequence[Record]) -> dict[str, str]:
    """Each superseded event's id, and the id of the event that finally stands for it."""
    by_id = {record.event.id: record for record in records}
    successor = {}
    for record in records:
        old = by_id.get(record.event.supersedes or "")
        if old and old.header.source == record.header.source:
            successor[old.event.id] = record.event.id
    final: dict[str, str] = {}
    for id in successor:
        chain: dict[str, None] = {}
        while id in successor and id not in final and id not in chain:
            chain[id] = None
            id = successor[id]
        if id in chain:  # events that supersede one another: the last one recorded stands
            id = max(chain, key=lambda member: by_id[member].index)
        final |= dict.fromkeys(chain, final.get(id, id))
    return {old: new for old, new in final.items() if old != new}


class EpisodeDraft:
    """The links among one episode's own events, and the causal order that follows from them."""

    def __init__(self, name: str, records: Sequence[Record]) -> None:
        self.name = name
        self.replaced = corrections(records)
        self.live = {
            record.event.id: record for record in records if record.event.id not in self.replaced
        }
        # A correction takes the place of the first event that it stands for.
        self._rank: dict[str, int] = {}
        for record in records:
            self._rank.setdefault(self.replaced.get(record.event.id, record.event.id), record.index)
        self.links: dict[str, dict[str, Link]] = {id: {} for id in self.live}
        self.elsewhere: dict[str, list[EventRef]] = defaultdict(list)  # parents not among `records`
        self.producers: dict[tuple[str, Artifact], Link] = {}
        self.cycles: list[Finding] = []

        self._link_parents()
        self._link_digests()
        self._link_latest_versions()
        self._link_previous_steps()
        ends = (id for id in reversed(self.order) if self.live[id].event.type == "episode.ended")
        self.end = next(ends, None)
        self.loose_ends = self._link_end()

    def place(self, ref: Ref) -> EventRef:
        """Where a reference made in this episode points."""
        if ref.episode not in (None, self.name):
            return EventRef(ref.episode or self.name, ref.id)
        return EventRef(self.name, self.replaced.get(ref.id, ref.id))

    def _sort(self) -> None:
        self.order: list[str] = causal_order(self._rank, self.links.__getitem__)

    def _add(self, id: str, link: Link) -> None:
        known = self.links[id].get(link.to.id)
        if known is None or (known.inferred and not link.inferred):
            self.links[id][link.to.id] = link

    def _link_parents(self) -> None:
        for id, record in self.live.items():
            for ref in record.event.parents or ():
                place = self.place(ref)
                if place.episode != self.name or place.id not in self.live:
                    self.elsewhere[id].append(place)
                elif place.id != id or ref.id == id:  # a correction may name what it corrects
                    self._add(id, Link(place, "parent", "parents" in record.event.inferred))
        self._sort()
        if len(self.order) < len(self.live):
            self._break_cycles()
            self._sort()

    def _break_cycles(self) -> None:
        """On a cycle, keep only the links that point back in the log."""
        component = components(self.live, self.links.__getitem__)
        for id, links in self.links.items():
            for parent in list(links):
                if component[parent] == component[id] and self._rank[parent] >= self._rank[id]:
                    self.cycles.append(Finding("cycle", id, links.pop(parent).to))

    def _produce(self, id: str, artifact: Artifact, producer: str, inferred: bool) -> None:
        link = Link(EventRef(self.name, producer), "artifact", inferred)
        self.producers[id, artifact] = link
        self._add(id, link)

    def _link_digests(self) -> None:
        made: dict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)
        unmatched = []
        for id in self.order:
            event = self.live[id].event
            for artifact in event.used:
                if artifact.sha256 and (earlier := made[artifact.id, artifact.sha256]):
                    self._produce(id, artifact, next(reversed(earlier)), len(earlier) > 1)
                elif artifact.sha256:
                    unmatched.append((id, artifact))
            for artifact in event.generated:
                made[artifact.id, artifact.sha256][id] = None
        for id, artifact in unmatched:
            later = self._not_descended(id, made[artifact.id, artifact.sha256])
            if (producer := next(later, None)) is not None:
                self._produce(id, artifact, producer, next(later, None) is not None)
        if unmatched:
            self._sort()

    def _not_descended(self, id: str, candidates: dict[str, None]) -> Iterator[str]:
        descendants = {id}
        for candidate in candidates:
            if descendants.isdisjoint(reachable([candidate], self.links.__getitem__)):
                yield candidate
            else:
                descendants.add(candidate)

    def _link_latest_versions(self) -> None:
        made: dict[str, dict[str, None]] = defaultdict(dict)
        for id in self.order:
            event = self.live[id].event
            for artifact in event.used:
                if not artifact.sha256 and (earlier := made[artifact.id]):
                    self._produce(id, artifact, next(reversed(earlier)), len(earlier) > 1)
            for artifact in event.generated:
                made[artifact.id][id] = None

    def _link_previous_steps(self) -> None:
        events = (record.event for record in self.live.values())
        if not any(event.parents is None and is_step(event.type) for event in events):
            return  # and no header need be parsed
        previous: dict[str, str] = {}
        for id in self.order:
            record = self.live[id]
            if is_step(record.event.type):
                source = record.header.source
                if record.event.parents is None and source in previous:
                    self._add(id, Link(EventRef(self.name, previous[source]), "order", True))
                previous[source] = id

    def _link_end(self) -> tuple[str, ...]:
        after_end = {self.end}
        steps, needed = [], set[str]()
        for id in self.order:
            if not after_end.isdisjoint(self.links[id]):
                after_end.add(id)
            elif is_step(self.live[id].event.type):
                steps.append(id)
                needed.update(self.links[id])
        loose_ends = tuple(id for id in steps if id not in needed)
        if self.end is not None and self.live[self.end].event.parents is None:
            for id in loose_ends:
                self._add(self.end, Link(EventRef(self.name, id), "order", True))
            self._sort()
        return loose_ends
