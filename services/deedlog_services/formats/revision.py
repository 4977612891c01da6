"""Brings a recorded episode in line with a new reading of its transcript or spans.

An unchanged event is not published again, and a changed one is superseded. An event's key is the id
that the reading gives it, and its corrections are `KEY~2`, `KEY~3` and so on.
"""

from collections.abc import Sequence
from typing import Any

from deedlog.events import is_step, parse_event
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog_models.episodes.draft import corrections

Fields = dict[str, Any]


class Revision:
    """Collects in `events` what must be published for an episode to match a new reading.

    `records` are all the episode's records, `ours` are those that earlier readings made, and `keys`
    are the ids in the new reading. `standing` maps each key to its record that is not superseded.
    """

    def __init__(
        self, episode: str, records: Sequence[Record], ours: Sequence[Record], keys: set[str]
    ) -> None:
        self.events: list[Fields] = []
        self._episode = episode
        self._taken = {record.event.id for record in records}
        self._replaced = corrections(ours)
        self.standing = {
            key_of(record.event.id): record
            for record in ours
            if record.event.id not in self._replaced
        }
        self._ids = {key: record.event.id for key, record in self.standing.items()}
        self._stale = [  # the steps that the reading no longer has
            record
            for key, record in self.standing.items()
            if key not in keys and is_step(record.event.type)
        ]

    def update(self, told: Fields, *, only_add: bool = False) -> None:
        """Add the event if it is new, or a correction if it has changed and `only_add` is false."""
        event: Fields = dict(told)
        if "parents" in event:
            event["parents"] = [
                self._ids[parent] if type(parent) is str else parent for parent in event["parents"]
            ]
        old = self.standing.get(event["id"])
        if old is None:
            self._add(event, self._stand_in_for(event))
        elif not only_add and self._differs(old, event):
            self._add(event, old)

    def withdraw_the_rest(self, reader: str) -> None:
        """Supersede each step that the new reading lacks with a note that withdraws it."""
        for record in self._stale:
            note: Fields = {"id": f"{key_of(record.event.id)}-withdrawn", "type": "review"}
            note |= {"agent": f"deedlog:{reader}", "name": "withdrawn", "parents": []}
            self._add(note | self._grounds(record), record)

    def _grounds(self, withdrawn: Record) -> Fields:
        """Extra fields for the note that withdraws a record. A subclass may supply them."""
        return {}

    def _stand_in_for(self, event: Fields) -> Record | None:
        """The stale step that a new event replaces. A subclass may choose one."""
        return None

    def _differs(self, old: Record, event: Fields, *ignored: str) -> bool:
        new, data = parse_event(event | {"episode": self._episode})
        before = old.event.fields()
        if "parents" in before:
            before["parents"] = [self._latest(parent) for parent in before["parents"]]
        values = [
            without(fields, "id", "supersedes", *ignored) for fields in (before, new.fields())
        ]
        if old.content is not None and old.content != strictjson.dumps(data):
            values[0]["data"], values[1]["data"] = old.data, data or {}
        elif strictjson.dumps(values[0]) == strictjson.dumps(values[1]):
            return False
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
        self._taken.add(id)
        self._ids[key] = id
        self.events.append(event)


def key_of(id: str) -> str:
    """An event's id without its correction suffix: `m3` for `m3~2`."""
    return id.partition("~")[0]


def without(fields: Fields, *names: str) -> Fields:
    """A copy of `fields` that lacks the given names."""
    return {name: value for name, value in fields.items() if name not in names}
