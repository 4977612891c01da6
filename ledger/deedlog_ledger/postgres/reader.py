"""Reads a ledger on the server, from any thread."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.types.numeric import Int8

from deedlog.answers.log import Rejection
from deedlog.errors import Unavailable
from deedlog.events import RESERVED_PREFIX
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.log import PAGE_BYTES, Selection
from deedlog.proofs import Checkpoint
from deedlog_ledger.packing import unpacked_page
from deedlog_ledger.postgres.connections import Connections, NoTables, Values
from deedlog_ledger.storage import ANY_SIZE
from deedlog_ledger.store import SignedLog


def raw(text: str) -> bytes:
    """Encode a text for a `bytea` column, lone surrogates included."""
    return text.encode(errors="surrogatepass")


def tag_key(tag: str) -> bytes:
    """The digest under which a tag is stored, since an index cannot hold a long entry."""
    return sha256(raw(tag)).digest()


class PostgresReader(SignedLog):
    """A `SignedLog` on PostgreSQL. Outside a snapshot, each query borrows a connection."""

    def __init__(self, connections: Connections) -> None:
        super().__init__()
        self._connections = connections
        self._local = threading.local()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._connections.borrowed(begin) as cursor:
            self._local.db = cursor.connection
            try:
                yield
            finally:
                self._local.db = None
                if not cursor.connection.broken:
                    cursor.connection.rollback()

    def checkpoint(self) -> str:
        if not (rows := self._rows("SELECT checkpoint FROM head WHERE checkpoint NOTNULL")):
            raise self._absent()
        note: str = rows[0][0].decode(errors="replace")
        self._connections.ground.note(note)
        return note

    def furthest(self) -> str | None:
        return self._connections.ground.furthest

    def hold_ground(self, published: Checkpoint | None) -> None:
        self._connections.ground.hold(published)
        self._connections.close()

    def raise_ground(self, published: Checkpoint) -> None:
        self._connections.ground.hold(published)

    def select(self, selection: Selection) -> list[Record]:
        return unpacked_page(self._rows(*_query(selection)), self._pieces_of)

    def _pieces_of(self, indexes: Sequence[int]) -> list[tuple[int, int, bytes | None]]:
        sql = """SELECT idx, piece, (SELECT bytes FROM pieces WHERE id = piece) FROM pieced
            WHERE idx = ANY(%s::bigint[]) ORDER BY idx, place"""
        return self._rows(sql, [list(indexes)])

    def rejections(self, after: int, limit: int) -> list[Rejection]:
        sql = "SELECT rejection FROM rejections WHERE number > %s ORDER BY number LIMIT %s"
        return [strictjson.loads(document) for [document] in self._rows(sql, [after, limit])]

    def count_rejections(self) -> int:
        return int(self._rows("SELECT max(number) FROM rejections")[0][0] or 0)

    def spared(self) -> list[int]:
        return [index for [index] in self._rows("SELECT idx FROM spared ORDER BY idx")]

    def close(self) -> None:
        self._connections.close()

    def _completed(self, indexes: Sequence[int]) -> dict[int, bytes]:
        sql = "SELECT idx, hashes FROM leaves WHERE idx = ANY(%s::bigint[])"
        return dict(self._rows(sql, [list(indexes)]))

    def _rows(self, sql: str, values: Values = None) -> list[Any]:
        try:
            if not (db := self._session()):
                return self._connections.rows(sql, values)
            with self._connections.told():
                cursor = db.execute(sql, values, binary=True)
                return cursor.fetchall() if cursor.rownumber is not None else []
        except NoTables:
            raise self._absent() from None

    def _session(self) -> psycopg.Connection[Any] | None:
        return getattr(self._local, "db", None)

    def _absent(self) -> Unavailable:
        name = self._connections.name
        return NoTables(f"there is no ledger in {name} yet; `deedlog up` makes one")


def _query(selection: Selection) -> tuple[str, dict[str, object]]:
    order = "DESC" if selection.reverse else "ASC"
    columns, leaf_of = "idx, episode, id, leaf", "LATERAL (SELECT episode, id, leaf FROM leaves"
    if selection.id is not None:
        found = f"SELECT {columns} FROM leaves WHERE episode = %(episode)s AND id = %(id)s"
    elif selection.tag is not None:
        found = (
            f"SELECT {columns} FROM tags, {leaf_of} WHERE idx = tags.idx OFFSET 0) AS its"
            f" WHERE tag = %(tag)s AND idx >= %(start)s AND idx < %(stop)s ORDER BY idx {order}"
        )
    elif selection.episode is not None:
        # With `=`, the planner may walk the whole log in order, and test each record.
        found = (
            f"SELECT {columns} FROM leaves WHERE episode BETWEEN %(episode)s AND %(episode)s"
            f" AND idx >= %(start)s AND idx < %(stop)s ORDER BY episode {order}, idx {order}"
        )
    elif selection.firsts:
        found = (
            f"SELECT first AS idx, its.* FROM episodes, {leaf_of} WHERE idx = first OFFSET 0)"
            f" AS its WHERE first >= %(start)s AND first < %(stop)s ORDER BY first {order}"
        )
    else:
        found = (
            f"SELECT {columns} FROM leaves WHERE idx >= %(start)s AND idx < %(stop)s"
            f" ORDER BY idx {order}"
        )
    conditions = ["idx >= %(start)s AND idx < %(stop)s"]
    if selection.episode is not None:
        conditions.append("episode = %(episode)s")
    if selection.id is not None and selection.tag is not None:
        conditions.append("EXISTS (SELECT FROM tags WHERE tag = %(tag)s AND idx = found.idx)")
    if selection.firsts:
        conditions.append("position(%(reserved)s IN episode) != 1")
        conditions.append("idx = (SELECT first FROM episodes WHERE episode = found.episode)")
    shown, size, joined = "idx, leaf", "octet_length(leaf)", ""
    if selection.content:
        shown, size = f"{shown}, salt, content", f"{size} + coalesce(octet_length(content), 0)"
        joined = (
            "LEFT JOIN LATERAL (SELECT salt, content FROM contents WHERE idx = found.idx OFFSET 0)"
            " AS kept ON true"
        )
    sql = (
        f"SELECT {shown} FROM (SELECT {shown},"
        f" sum({size}) OVER (ORDER BY idx {order} ROWS UNBOUNDED PRECEDING) - ({size}) AS before"
        f" FROM (SELECT * FROM ({found} OFFSET 0) AS found WHERE {' AND '.join(conditions)}"
        f" LIMIT %(limit)s) AS found {joined}) AS page WHERE before < {PAGE_BYTES}"
        f" ORDER BY idx {order}"
    )
    stop = ANY_SIZE if selection.stop is None else min(selection.stop, ANY_SIZE)
    return sql, {
        "start": Int8(min(selection.start, ANY_SIZE)),
        "stop": Int8(stop),
        "limit": Int8(selection.limit),
        "episode": None if selection.episode is None else raw(selection.episode),
        "id": raw(selection.id or ""),
        "tag": tag_key(selection.tag or ""),
        "reserved": raw(RESERVED_PREFIX),
    }
