"""Proposes links between episodes, from an index of what each call wrote and read.

The index holds keyed digests and no content, and a record's rows go when it is erased.
"""

import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any

from deedlog.format import times
from deedlog.format.erasures import erased_in
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from prov_models.episodes.conclusions import LINK, ends_of, kind_of, link_event
from prov_models.episodes.content import CALLS
from prov_models.episodes.model import Node, Party, Place
from prov_models.values.sharing import Contact, Marks, contacts, is_handed
from services.runtime.tables import Tables

_CANDIDATES = 32  # the latest calls at one place that a new one is held against
_SKEW = timedelta(minutes=1)  # between two services' clocks


@dataclass(frozen=True)
class _Call:
    index: int
    place: Place
    time: str | None
    marks: Marks

    def precedes(self, other: "_Call", skew: timedelta = timedelta()) -> bool:
        """Files are imported in any order, so the senders' clocks count where both gave one."""
        if self.time and other.time:
            return times.parse(self.time) <= times.parse(other.time) + skew
        return self.index < other.index


class LinkIndex(Tables):
    SCHEMA = """
    CREATE TABLE IF NOT EXISTS secret (key);
    CREATE TABLE IF NOT EXISTS calls (
        record, wrote, episode, id, time, marks, PRIMARY KEY (record, wrote)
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
        links: dict[str, dict[str, Any]] = {}
        linked: set[Place] = set()
        with self._transaction():
            for record in records:
                for reader, writer in list(self._take(record, linked)):
                    linked.add(reader.place)
                    event = link_event((reader.index, reader.place), (writer.index, writer.place))
                    links[event["id"]] = event
            for first, last in erased_in(records):
                self._forget(first, last)
        return list(links.values())

    def _forget(self, first: int, last: int) -> None:
        for table in ("calls", "places"):
            self.rows(f"DELETE FROM {table} WHERE record BETWEEN ? AND ?", (first, last))

    def _take(self, record: Record, linked: set[Place]) -> Iterator[tuple[_Call, _Call]]:
        event = record.event
        if event.type not in CALLS or not is_run(event.episode):
            return
        old = event.supersedes and self._log.find(event.episode, event.supersedes)
        if old and old.header.source == record.header.source:
            self._forget(old.index, old.index)
        node = Node(record, Party(None, None, None), (), (), (), None)
        wrote, read = contacts(node, self._digest)
        if read:
            reader = self._keep(record, read, wrote=False)
            writers = {it.index: it for at in read.places if (it := self._writer_of(reader, at))}
            if writers and not self._has_link(reader):
                yield from ((reader, each) for each in writers.values())
        if wrote:
            writer = self._keep(record, wrote, wrote=True)
            for at in wrote.places:
                for reader in self._calls(at, record.index, wrote=False):
                    is_due = writer.precedes(reader, _SKEW) and reader.place not in linked
                    if is_due and self._writer_of(reader, at, writer.index + 1) == writer:
                        yield from [(reader, writer)] * (not self._has_link(reader, writer))

    def _writer_of(self, reader: _Call, at: int, stop: int = 0) -> _Call | None:
        """The last call of another episode that put there what the reader found."""
        writers = self._calls(at, stop or reader.index, wrote=True)
        writers = [it for it in writers if it.precedes(reader, _SKEW) and it.index != reader.index]
        writers.sort(key=lambda it: it.time or "", reverse=True)
        writer = next((each for each in writers if is_handed(each.marks, reader.marks)), None)
        if not writer or writer.place.episode == reader.place.episode:
            return None
        readers = self._calls(at, stop or reader.index, wrote=False)
        others = (each for each in readers if each.index not in (writer.index, reader.index))
        before = [
            it.marks
            for it in others
            if not writer.precedes(it, _SKEW * (it.place[0] != writer.place[0]))
        ]
        return writer if is_handed(writer.marks, reader.marks, before) else None

    def _has_link(self, reader: _Call, writer: _Call | None = None) -> bool:
        """One stands, unless `writer` corrects its other end. So a rebuild after an erasure does
        not find a reader another source."""
        event = writer and self._log.record(writer.index).event
        corrected = event and Place(event.episode, event.supersedes or "")
        naming = Selection(reader.index, tag=Tag.names(reader.place.episode), content=False)
        ends = (ends_of(it) for it in self._log.scan(naming) if kind_of(it.event) == LINK)
        return any(read == reader.place and wrote != corrected for read, wrote in ends)

    def _keep(self, record: Record, contact: Contact, *, wrote: bool) -> _Call:
        event, marks = record.event, json.dumps(list(contact.marks.items()))
        row = (record.index, wrote, event.episode, event.id, event.time, marks)
        self.rows("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?)", row)
        for at in contact.places:
            self.rows("REPLACE INTO places VALUES (?, ?, ?)", (at, wrote, record.index))
        return _Call(record.index, Place(event.episode, event.id), event.time, contact.marks)

    def _calls(self, at: int, stop: int, *, wrote: bool) -> list[_Call]:
        rows = self.rows(
            "SELECT record, episode, id, time, marks FROM places JOIN calls USING (record, wrote)"
            " WHERE place = ? AND wrote = ? AND record < ? ORDER BY record DESC LIMIT ?",
            (at, wrote, stop, _CANDIDATES),
        )
        return [
            _Call(index, Place(episode, id), time, dict(json.loads(marks)))
            for index, episode, id, time, marks in rows
        ]

    def _digest(self, text: str) -> int:
        raw = text.encode(errors="surrogatepass")
        return int.from_bytes(blake2b(raw, digest_size=7, key=self._key).digest())
