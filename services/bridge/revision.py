"""The events that bring a published episode in line with its story, as more spans have told it.

Nothing that stands is published twice, and whatever changes is superseded. The last event is always
an `episode.ended`, which cites each span that no other event does and says in `facts.through` how
far the log had been read. So a revision that was cut short is seen to be so, and is finished.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from deedlog.events import Event, is_step, parse_event
from deedlog.format import strictjson
from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from prov_models.episodes.draft import corrections
from services.formats.spans.story import END

Fields = dict[str, Any]
SOURCE = "bridge"
_RANGES_IN_ONE_EVENT = 1000


def is_ours(record: Record) -> bool:
    """Anyone may call itself `bridge`, but only a service's key may cite evidence."""
    event = record.event
    return record.header.source == SOURCE and bool(event.evidence or event.quotes or event.facts)


def cited(event: Event) -> Iterator[tuple[int, int]]:
    return (each for each in (*event.evidence, *event.quotes) if isinstance(each, tuple))


def revise(
    episode: str,
    told: Sequence[Fields],
    records: Sequence[Record],
    spans: Sequence[int],
    source: str,
    *,
    only_add: bool = False,
) -> list[Fields]:
    """`records` are the episode's so far, and `spans` the indexes of all the run's spans.

    `source` started the run, and is named by an end that nothing else tells of.
    With `only_add`, what stands is left alone: some of the spans that it rests on are erased.
    """
    revision = _Revision(episode, records, {event["id"] for event in told}, only_add)
    for event in told:
        if event["id"] != END:
            revision.update(event)
    revision.withdraw_the_rest()
    revision.end(next((event for event in told if event["id"] == END), None), spans, source)
    return revision.events


class _Revision:
    def __init__(
        self, episode: str, records: Sequence[Record], keys: set[str], only_add: bool
    ) -> None:
        ours = [record for record in records if is_ours(record)]
        self.events: list[Fields] = []
        self._episode = episode
        self._only_add = only_add
        self._taken = {record.event.id for record in records}
        self._cited = Ranges(each for record in ours for each in cited(record.event))
        self._replaced = corrections(ours)
        self._standing = {_key(r.event.id): r for r in ours if r.event.id not in self._replaced}
        self._ids = {key: record.event.id for key, record in self._standing.items()}
        self._named = {
            self._latest(parent.id)
            for record in records
            for parent in (() if is_ours(record) else record.event.parents or ())
        }
        self._stale = [  # the steps that the story no longer has
            record
            for key, record in self._standing.items()
            if key not in keys and is_step(record.event.type) and not only_add
        ]

    def update(self, told: Fields) -> None:
        event: Fields = dict(told)
        if "parents" in event:
            event["parents"] = [self._ids[p] if type(p) is str else p for p in event["parents"]]
        old = self._standing.get(event["id"])
        if old is None:
            self._add(event, self._stand_in_for(event))
        elif not self._only_add and self._differs(old, event):
            self._add(event, old)

    def withdraw_the_rest(self) -> None:
        """A correction replaces one event with one, so a step that is no more leaves a note."""
        for record in self._stale:
            note: Fields = {"id": f"{_key(record.event.id)}-withdrawn", "type": "review"}
            note |= {"agent": "deedlog:bridge", "name": "withdrawn", "parents": []}
            note |= {"facts": _whose(record.event.facts), "evidence": list(cited(record.event))}
            self._add(note, record)

    def end(self, told: Fields | None, spans: Sequence[int], source: str) -> None:
        old = self._standing.get(END)
        if old and (told is None or self._only_add):
            told = _without(old.event_json(), "episode", "supersedes", "evidence")
        told = told or {"type": "episode.ended", "facts": {"source": source}}
        event: Fields = told | {"id": END}
        whose = _whose(event["facts"])
        event["facts"] = whose | {"spans": len(spans), "through": max(spans)}
        rest = list(Ranges.of(index for index in spans if index not in self._cited))
        if old and not (self.events or rest or self._differs(old, event, "evidence")):
            return
        while len(rest) > _RANGES_IN_ONE_EVENT:
            part, rest = rest[:_RANGES_IN_ONE_EVENT], rest[_RANGES_IN_ONE_EVENT:]
            self._add(event | {"facts": whose, "evidence": part}, old, self._ids.get(END))
        self._add(event | {"evidence": rest}, old, self._ids.get(END))

    def _stand_in_for(self, event: Fields) -> Record | None:
        """The stale step that a new one replaces: one of the same call, if there is one.

        Otherwise any will do that nobody else has named, since all were placeholders or doubles.
        """
        quoted = Ranges(event.get("quotes", ()))

        def likeness(record: Record) -> tuple[bool, bool]:
            old = record.event
            is_same_call = bool(old.quotes) and any(quoted.overlaps(*it) for it in cited(old))
            return is_same_call, old.agent == event.get("agent")

        whose = _whose(event["facts"])
        near = [it for it in self._stale[:100] if _whose(it.event.facts) == whose]
        free = [it for it in near if it.event.id not in self._named or likeness(it)[0]]
        if best := max(free, key=likeness, default=None):
            self._stale.remove(best)
        return best

    def _differs(self, old: Record, event: Fields, *ignored: str) -> bool:
        new, data = parse_event(event | {"episode": self._episode})
        before = old.event.fields()
        if "parents" in before:
            before["parents"] = [self._latest(parent) for parent in before["parents"]]
        values = [_without(it, "id", "supersedes", *ignored) for it in (before, new.fields())]
        if old.content is not None:
            values[0]["data"], values[1]["data"] = old.data, data or {}
        return strictjson.fingerprint(values[0]) != strictjson.fingerprint(values[1])

    def _latest(self, parent: Any) -> Any:
        while isinstance(parent, str) and parent in self._replaced:
            parent = self._replaced[parent]
        return parent

    def _add(self, event: Fields, old: Record | None, after: str | None = None) -> None:
        key = id = event["id"]
        number = 1
        while id in self._taken:
            id = f"{key}~{(number := number + 1)}"
        event = event | {"episode": self._episode, "id": id}
        if superseded := after or (old and old.event.id):
            event["supersedes"] = superseded
            self._replaced[superseded] = id
        if old and old.content is None:  # a correction must not bring erased content back
            event.pop("data", None)
        for first, last in (*event.get("evidence", ()), *event.get("quotes", ())):
            self._cited.add(first, last)
        self._taken.add(id)
        self._ids[key] = id
        self.events.append(event)


def _whose(facts: Fields | None) -> Fields:
    return {"source": (facts or {}).get("source")}


def _key(id: str) -> str:
    return id.partition("~")[0]


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}
