"""The writer's store on the server. All of it goes through the session that holds the lease.

It never connects again: after any failure, the next writer reads what the server has. So a commit
whose answer was lost is there whole or not at all, and its events come again as duplicates or not.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import psycopg

from deedlog.errors import Unavailable
from deedlog.events import Citation, Event, Head
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.format.statements import Submission
from deedlog.log import Selection, tags
from deedlog.receipts import Receipt
from deedlog.verify.replay import Chain
from deedlog_ledger.packing import Packer
from deedlog_ledger.postgres import schema
from deedlog_ledger.postgres.connections import Connections
from deedlog_ledger.postgres.lease import Lease
from deedlog_ledger.postgres.reader import PostgresReader, raw, tag_key
from deedlog_ledger.postgres.vacuum import Vacuum
from deedlog_ledger.storage import ANY_SIZE
from deedlog_ledger.store import Store, rejection_of

# Rows go by COPY, which is quickest, and whose values no setting puts in the server's log.
_COLUMNS = {
    "leaves": ["int8", "bytea", "bytea", "bytea", "bytea"],
    "contents": ["int8", "bytea", "bytea"],
    "pieces": ["int8", "bytea"],
    "pieced": ["int8", "int4", "int8"],
    "tags": ["bytea", "int8"],
    "rejections": ["int8", "bytea"],
}
_CHAINS = """
    INSERT INTO episodes (episode, first, length, head_hash)
    SELECT * FROM unnest(%b::bytea[], %b::bigint[], %b::bigint[], %b::text[])
    ON CONFLICT (first) DO UPDATE SET length = excluded.length, head_hash = excluded.head_hash
"""
_FENCE = f"""
    UPDATE head SET checkpoint = coalesce(%s, checkpoint) WHERE turn = %s AND moved_to IS NULL
    RETURNING {schema.DURABILITY}
"""
_HELD = """
    SELECT asked.* FROM unnest(%b::bytea[], %b::bytea[]) AS asked (episode, id), LATERAL (
        SELECT FROM leaves WHERE episode = asked.episode AND id = asked.id OFFSET 0) AS found
"""
_WIPE = """
    WITH gone AS (DELETE FROM contents WHERE idx BETWEEN %s AND %s RETURNING idx),
    noted AS (
        INSERT INTO unscrubbed SELECT pg_current_xact_id() FROM gone LIMIT 1 ON CONFLICT DO NOTHING)
    INSERT INTO erased SELECT idx, (SELECT episode FROM leaves WHERE idx = gone.idx) FROM gone
"""
# A piece stays for as long as it is a part of some record that is not erased.
_WIPE_PIECES = """
    WITH gone AS (DELETE FROM pieced WHERE idx BETWEEN %(first)s AND %(last)s RETURNING piece)
    DELETE FROM pieces WHERE id = ANY(ARRAY(SELECT DISTINCT piece FROM gone)) AND NOT EXISTS (
        SELECT FROM pieced WHERE piece = pieces.id AND idx NOT BETWEEN %(first)s AND %(last)s)
"""


class PostgresStore(PostgresReader, Store):
    """The `Store` on PostgreSQL. It buffers new rows and sends them together by COPY."""

    def __init__(self, connections: Connections, lease: Lease) -> None:
        super().__init__(connections)
        self._lease = lease
        self._is_vouched_for = connections.address.is_storage_vouched_for
        self._vacuum = Vacuum(connections)
        self._packer = Packer(lambda: self._rows("SELECT max(id) FROM pieces")[0][0] or 0)
        self._deferred: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._touched: set[str] = set()  # the episodes and tags of the deferred rows
        # What this transaction has learnt, each of which would take a round trip.
        self._chains: dict[str, Chain] = {}
        self._ids: dict[tuple[str, str], bool] = {}
        self._firsts: dict[str, Record] = {}
        self._rejected: int | None = None
        try:
            with connections.told():
                schema.prepare(lease.db, connections.schema, connections.name, self._is_vouched_for)
            # As a durable write, it also waits for a synchronous standby to have all earlier ones.
            [[self._turn]] = self._rows("UPDATE head SET turn = turn + 1 RETURNING turn")
        except BaseException:
            self.close()
            raise

    def is_empty(self) -> bool:
        return not self._rows("SELECT FROM leaves LIMIT 1")

    def check_turn(self) -> None:
        self._lease.check()

    def snapshot(self) -> Any:
        return nullcontext()  # nobody else writes

    def begin(self) -> None:
        self._rows("BEGIN")

    def expect(self, events: Iterable[Event]) -> None:
        self._look_up([(event.episode, event.id) for event in events])

    def commit(self, chains: Mapping[str, Chain], checkpoint: str | None) -> None:
        self._flush()
        if chains:
            columns = map(list, zip(*chains.values(), strict=True))
            self._rows(_CHAINS, [list(map(raw, chains)), *columns])
        if not (fence := self._rows(_FENCE, [checkpoint and raw(checkpoint), self._turn])):
            raise Unavailable("the ledger has been moved, or another process has taken over")
        schema.check_durability(self._connections.name, self._is_vouched_for, *fence[0])
        self._rows("COMMIT")
        self._chains, self._ids, self._firsts = {}, {}, {}

    def chain(self, episode: str) -> Chain:
        if episode not in self._chains:
            self._look_up([(episode, "")])
        return self._chains[episode]

    def holds(self, episode: str, id: str) -> bool:
        if (episode, id) not in self._ids:
            self._look_up([(episode, id)])
        return self._ids.get((episode, id), False)

    def add(self, index: int, submission: Submission, leaf: bytes, hashes: list[bytes]) -> None:
        event, rows = submission.event, self._deferred
        episode = event.episode
        rows["leaves"].append((index, episode.encode(), event.id.encode(), leaf, b"".join(hashes)))
        content, pieces, pieced = self._packer.pack(index, submission.content)
        rows["contents"].append((index, submission.salt, content))
        if pieced:
            rows["pieces"] += pieces
            rows["pieced"] += pieced
        for tag in tags(event):
            rows["tags"].append((tag_key(tag), index))
            self._touched.add(tag)
        self._touched.add(episode)
        if episode not in self._firsts and self._chains.get(episode) == Chain():
            self._firsts[episode] = Record(index, leaf)

    def select(self, selection: Selection) -> list[Record]:
        episode = selection.episode
        if episode in self._firsts and selection == Selection(
            episode=episode, content=False, limit=1
        ):  # asked at each end of an episode, on a locked ledger
            return [self._firsts[episode]]
        if not (narrowed := selection.tag or episode) or narrowed in self._touched:
            self._flush()
        return super().select(selection)

    def reject(self, at: str, source: str, receipt: Receipt) -> None:
        self._rejected = (self._rejected or self.count_rejections()) + 1
        row = rejection_of(self._rejected, at, source, receipt)
        self._deferred["rejections"].append((self._rejected, strictjson.dumps(row)))

    def wipe(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._flush()
        self._packer.forget()
        ranges = list(ranges)
        with self._connections.told():
            cursor = self._lease.db.cursor()
            cursor.executemany(_WIPE, ranges)
            cursor.executemany(_WIPE_PIECES, [{"first": low, "last": high} for low, high in ranges])

    def is_erased(self, cited: Citation) -> bool:
        if isinstance(cited, Head):
            first = (
                "SELECT min(idx) FROM (SELECT idx FROM erased WHERE episode = %s OFFSET 0) AS its"
            )
            [[index]] = self._rows(first, [raw(cited.episode)])
            return index is not None and index <= cited.head
        bounds = [min(bound, ANY_SIZE) for bound in cited]
        return bool(self._rows("SELECT FROM erased WHERE idx BETWEEN %s AND %s LIMIT 1", bounds))

    def spare(self, indexes: Iterable[int]) -> None:
        sql = "INSERT INTO spared SELECT unnest(%s::bigint[]) ON CONFLICT DO NOTHING"
        self._rows(sql, [list(indexes)])

    def take_spared(self) -> list[int]:
        return sorted(index for [index] in self._rows("DELETE FROM spared RETURNING idx"))

    def scrub(self) -> None:
        self._vacuum.ask()

    def close(self) -> None:
        self._vacuum.stop()
        with self.lock:
            self._lease.close()

    def _session(self) -> psycopg.Connection[Any]:
        return self._lease.db

    def _look_up(self, places: list[tuple[str, str]]) -> None:
        if names := {episode for episode, _ in places}.difference(self._chains):
            self._chains |= dict.fromkeys(names, Chain())
            sql = "SELECT episode, first, length, head_hash FROM episodes WHERE episode = ANY(%b)"
            for episode, *chain in self._rows(sql, [list(map(raw, names))]):
                self._chains[episode.decode()] = Chain(*chain)
        if asked := [place for place in places if place[1] and self._chains[place[0]].length]:
            self._ids |= dict.fromkeys(asked, False)
            columns = [list(map(raw, column)) for column in zip(*asked, strict=True)]
            for episode, id in self._rows(_HELD, columns):
                self._ids[episode.decode(), id.decode()] = True

    def _flush(self) -> None:
        self._touched.clear()
        with self._connections.told():
            while self._deferred:
                table, rows = self._deferred.popitem()
                with self._lease.db.cursor().copy(
                    f"COPY {table} FROM STDIN (FORMAT BINARY)"
                ) as copy:
                    copy.set_types(_COLUMNS[table])
                    for row in rows:
                        copy.write_row(row)
