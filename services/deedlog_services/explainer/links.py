"""Proposes links between episodes, from an index of what each call wrote and read.

The index holds keyed digests and no content, and a record's rows go when it is erased.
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
from deedlog_models.episodes.model import Node, Party, Place
from deedlog_models.values.sharing import Contact, Marks, contacts, is_handed
from deedlog_services.runtime.following.tables import Tables

_CANDIDATES = 32  # the latest calls at one place that a new one is held against
_SKEW = timedelta(minutes=1)  # between two services' clocks


@dataclass(frozen=True)
class _Call:
    index: int
    place: Place
    time: str | None
    rank: int  # its index, or that of the call which it corrects
    marks: Marks = field(compare=False)

    def precedes(self, other: "_Call", skew: timedelta = timedelta()) -> bool:
        """Files are imported in any order, so the senders' clocks count where both gave one."""
        if self.time and other.time:
            return times.parse(self.time) <= times.parse(other.time) + skew
        return self.rank < other.rank


class LinkIndex(Tables):
    SCHEMA = """
    CREATE TABLE IF NOT EXISTS secret (key);
    CREATE TABLE IF NOT EXISTS calls (
        record, wrote, episode, id, time, rank, marks, PRIMARY KEY (record, wrote)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS places (
        place, wrote, record, PRIMARY KEY (place, wrote, record)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS places_by_record ON places (record);
    """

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
            corrected = Place(event.episode, old.event.id)
        node = Node(record, Party(None, None, None), (), (), (), None)
        wrote, read = contacts(node, self._digest)
        if read:
            reader = self._keep(record, rank, read, wrote=False)
            writers = {it for at in read.places if (it := self._writer_of(reader, at, record))}
            if writers and not self._linked_to(reader):
                made[reader] += sorted(writers, key=lambda each: each.index)
        if wrote:
            writer = self._keep(record, rank, wrote, wrote=True)
            waiting = ((at, it) for at in wrote.places for it in self._calls(at, record, False))
            for at, reader in waiting:
                may_be = writer.precedes(reader, _SKEW) and is_handed(writer.marks, reader.marks)
                if may_be and self._writer_of(reader, at, record) == writer:
                    linked = self._linked_to(reader) | {it.place for it in made.get(reader, ())}
                    made[reader] += [writer] * (linked <= {corrected})

    def _writer_of(self, reader: _Call, at: int, latest: Record) -> _Call | None:
        """The last call that put there what the reader found, if it is of another episode."""
        writers = [it for it in self._calls(at, latest, True) if it != reader]
        writers.sort(key=lambda each: each.time or "", reverse=True)
        likely = (each for each in writers if each.precedes(reader, _SKEW))
        writer = next((each for each in likely if is_handed(each.marks, reader.marks)), None)
        if not writer or writer.place.episode == reader.place.episode:
            return None
        others = (each for each in self._calls(at, latest, False) if each not in (writer, reader))
        before = [each.marks for each in others if not writer.precedes(each)]
        return writer if is_handed(writer.marks, reader.marks, before) else None

    def _linked_to(self, reader: _Call) -> set[Place]:
        """A link that is recorded stands, so that a rebuild after an erasure finds no other."""
        naming = Selection(reader.index, tag=Tag.names(reader.place.episode), content=False)
        ends = (ends_of(each) for each in self._log.scan(naming) if kind_of(each.event) == LINK)
        return {wrote for read, wrote in ends if read == reader.place}

    def _keep(self, record: Record, rank: int, contact: Contact, *, wrote: bool) -> _Call:
        event, marks = record.event, json.dumps(list(contact.marks.items()))
        row = (record.index, wrote, event.episode, event.id, event.time, rank, marks)
        self.rows("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        for at in contact.places:
            self.rows("REPLACE INTO places VALUES (?, ?, ?)", (at, wrote, record.index))
        return _Call(record.index, Place(event.episode, event.id), event.time, rank, contact.marks)

    def _calls(self, at: int, latest: Record, wrote: bool) -> list[_Call]:
        rows = self.rows(
            "SELECT record, episode, id, time, rank, marks"
            " FROM places JOIN calls USING (record, wrote)"
            " WHERE place = ? AND wrote = ? AND record <= ? ORDER BY record DESC LIMIT ?",
            (at, wrote, latest.index, _CANDIDATES),
        )
        return [
            _Call(index, Place(episode, id), time, rank, dict(json.loads(marks)))
            for index, episode, id, time, rank, marks in rows
        ]

    def _digest(self, text: str) -> int:
        raw = text.encode(errors="surrogatepass")
        return int.from_bytes(blake2b(raw, digest_size=7, key=self._key).digest())
