"""Proposes links between episodes, from an index of what each call wrote and read.

The index holds keyed digests and no content, and a record's rows go when it is erased. A call's
places are indexed as it arrives. Its marks, for which all its content must be searched for values,
are worked out only once a call of another episode has touched one of those places the other way.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any

from deedlog.format import times
from deedlog.format.erasures import erased_in
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from deedlog_models.episodes.conclusions import LINK, ends_of, kind_of, link_event
from deedlog_models.episodes.content import CALLS
from deedlog_models.episodes.model import EventRef, Node, Party
from deedlog_models.values.sharing import Marks, is_handed, marks_of, places_touched
from deedlog_services.runtime.following.tables import SideTable, Tables

_CANDIDATES = 32  # the latest calls at one place that a new one is held against
_LOOKED_AT = 256  # of the latest calls there, for one of another episode; many will have no marks
_CLOCK_SKEW = timedelta(minutes=1)  # between two services' clocks


@dataclass(frozen=True)
class _Call:
    """A call that wrote or read something, with the marks by which it is matched to others."""

    index: int
    place: EventRef
    time: str | None
    rank: int  # its index, or that of the call which it corrects
    marks: Marks = field(compare=False)

    def precedes(self, other: "_Call", skew: timedelta = timedelta()) -> bool:
        """Whether this call came no later than the other, give or take `skew`.

        Files are imported in any order, so the senders' clocks count where both calls gave a time.
        """
        if self.time and other.time:
            return times.parse(self.time) <= times.parse(other.time) + skew
        return self.rank < other.rank


def _as_node(record: Record) -> Node:
    """A call on its own: its places and marks need nothing else of its episode."""
    return Node(record, Party(None, None, None), (), (), (), None)


class LinkIndex(Tables):
    """Side tables of the places that each call wrote and read, from which links are inferred."""

    TABLES = (
        SideTable("secret", {"key": bytes}),
        SideTable(
            "calls",
            {"record": int, "wrote": bool, "episode": str, "id": str}
            | {"time": str, "rank": int, "marks": str},
            key=("record", "wrote"),
        ),
        SideTable(
            "places",
            {"place": int, "wrote": bool, "record": int},
            key=("place", "wrote", "record"),
            indexes=["record"],
        ),
    )

    def __init__(self, log: Log, path: Path = Path(":memory:")) -> None:
        super().__init__(path)
        self._log = log
        with self._transaction() as db:
            fresh = "INSERT INTO secret SELECT ? WHERE NOT EXISTS (SELECT * FROM secret)"
            db.execute(fresh, [secrets.token_bytes(32)])
        self._key = self.one("SELECT key FROM secret")

    def take(self, records: Sequence[Record]) -> list[dict[str, Any]]:
        """Index these records, which have their content, and return the links that they bear out.
        Taking them again gives those again, until the log has them."""
        made: dict[_Call, list[_Call]] = defaultdict(list)  # each reader's writers
        with self._transaction():
            for record in records:
                self._take(record, made)
            for first, last in erased_in(records):
                self._forget(first, last)
        return [
            link_event((reader.index, reader.place), (writer.index, writer.place))
            for reader, writers in made.items()
            for writer in writers
        ]

    def _forget(self, first: int, last: int) -> None:
        for table in ("calls", "places"):
            self.rows(f"DELETE FROM {table} WHERE record BETWEEN ? AND ?", (first, last))

    def _take(self, record: Record, made: dict[_Call, list[_Call]]) -> None:
        event = record.event
        if event.type not in CALLS or not is_run(event.episode):
            return
        old = event.supersedes and self._log.find(event.episode, event.supersedes)
        corrected, rank = None, record.index
        if old and old.header.source == record.header.source:
            rank = self.one("SELECT rank FROM calls WHERE record = ?", old.index) or old.index
            self._forget(old.index, old.index)
            corrected = EventRef(event.episode, old.event.id)
        written_places, read_places = places_touched(_as_node(record), self._digest)
        if read_places:
            self._index_call(record, rank, read_places, wrote=False)
            shared_places = [
                place for place in read_places if self._has_counterpart(place, record, wrote=True)
            ]
            if shared_places and (reader := self._with_marks(record, rank, wrote=False)):
                writers = {
                    found
                    for place in shared_places
                    if (found := self._writer_of(reader, place, record))
                }
                if writers and not self._linked_to(reader):
                    made[reader] += sorted(writers, key=lambda call: call.index)
        if written_places:
            self._index_call(record, rank, written_places, wrote=True)
            shared_places = [
                place
                for place in written_places
                if self._has_counterpart(place, record, wrote=False)
            ]
            if shared_places and (writer := self._with_marks(record, rank, wrote=True)):
                waiting = [
                    (place, call)
                    for place in shared_places
                    for call in self._calls(place, record, False)
                ]
                for place, reader in waiting:
                    may_be = writer.precedes(reader, _CLOCK_SKEW) and is_handed(
                        writer.marks, reader.marks
                    )
                    if may_be and self._writer_of(reader, place, record) == writer:
                        linked = self._linked_to(reader) | {
                            call.place for call in made.get(reader, ())
                        }
                        made[reader] += [writer] * (linked <= {corrected})

    def _has_counterpart(self, place: int, record: Record, *, wrote: bool) -> bool:
        """Whether a call of another episode has written to this place, or else read from it."""
        query = """SELECT 1 FROM (
                SELECT episode FROM places JOIN calls USING (record, wrote)
                WHERE place = ? AND wrote = ? AND record <= ? ORDER BY record DESC LIMIT ?
            ) WHERE episode != ?"""
        return bool(self.one(query, place, wrote, record.index, _LOOKED_AT, record.event.episode))

    def _writer_of(self, reader: _Call, place: int, latest: Record) -> _Call | None:
        """The last call that put there what the reader found, if it is of another episode."""
        writers = [call for call in self._calls(place, latest, True) if call != reader]
        writers.sort(key=lambda call: call.time or "", reverse=True)
        likely = (call for call in writers if call.precedes(reader, _CLOCK_SKEW))
        writer = next((call for call in likely if is_handed(call.marks, reader.marks)), None)
        if not writer or writer.place.episode == reader.place.episode:
            return None
        others = (
            call for call in self._calls(place, latest, False) if call not in (writer, reader)
        )
        before = [call.marks for call in others if not writer.precedes(call)]
        return writer if is_handed(writer.marks, reader.marks, before) else None

    def _linked_to(self, reader: _Call) -> set[EventRef]:
        """The writers that the log already links this reader to.

        A link that is recorded stands, so that a rebuild after an erasure finds no other.
        """
        naming = Selection(reader.index, tag=Tag.names(reader.place.episode), content=False)
        ends = (
            ends_of(record) for record in self._log.scan(naming) if kind_of(record.event) == LINK
        )
        return {wrote for read, wrote in ends if read == reader.place}

    def _index_call(self, record: Record, rank: int, places: set[int], *, wrote: bool) -> None:
        event = record.event
        row = (record.index, wrote, event.episode, event.id, event.time, rank)
        self.rows("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, NULL)", row)
        for place in places:
            self.rows("REPLACE INTO places VALUES (?, ?, ?)", (place, wrote, record.index))

    def _with_marks(self, record: Record, rank: int, *, wrote: bool) -> _Call | None:
        """Work out a call's marks, and keep them. One that has none is dropped from the index."""
        event, key = record.event, (record.index, wrote)
        if marks := marks_of(_as_node(record), self._digest, wrote=wrote):
            update = "UPDATE calls SET marks = ? WHERE record = ? AND wrote = ?"
            self.rows(update, (json.dumps(list(marks.items())), *key))
            return _Call(record.index, EventRef(event.episode, event.id), event.time, rank, marks)
        for table in ("calls", "places"):
            self.rows(f"DELETE FROM {table} WHERE record = ? AND wrote = ?", key)
        return None

    def _calls(self, place: int, latest: Record, wrote: bool) -> list[_Call]:
        """The last few calls, up to `latest`, that wrote to a place or else read from it."""
        while True:
            rows = self.rows(
                "SELECT record, episode, id, time, rank, marks"
                " FROM places JOIN calls USING (record, wrote)"
                " WHERE place = ? AND wrote = ? AND record <= ? ORDER BY record DESC LIMIT ?",
                (place, wrote, latest.index, _CANDIDATES),
            )
            if not (unmarked := [(index, rank) for index, *_, rank, marks in rows if not marks]):
                return [
                    _Call(index, EventRef(episode, id), time, rank, dict(json.loads(marks)))
                    for index, episode, id, time, rank, marks in rows
                ]
            for index, rank in unmarked:
                self._with_marks(self._log.record(index), rank, wrote=wrote)

    def _digest(self, text: str) -> int:
        raw = text.encode(errors="surrogatepass")
        return int.from_bytes(blake2b(raw, digest_size=7, key=self._key).digest())
