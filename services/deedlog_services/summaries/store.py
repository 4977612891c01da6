"""The rows, and sums over any choice of them. What an erasure takes is left in no file."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from typing import Any, cast, get_args

from deedlog.answers.episodes import Listed
from deedlog.answers.trends import WaitKind
from deedlog_models.summaries.counts import MEASURES, Key
from deedlog_models.summaries.rows import Columns, EpisodeRow, RowConduct
from deedlog_services.runtime.following.tables import Tables

_WIDTH = max(map(len, MEASURES.values()))
_KINDS = get_args(WaitKind)
_END = "\x1f"  # of each part of a key; no name holds it


def spelt(key: Sequence[str]) -> str:
    return "".join(part + _END for part in key)


def parts_of(path: str) -> Key:
    return tuple(path.split(_END)[:-1])


def column(kind: str, measure: str) -> str:
    return f"m{MEASURES[kind].index(measure)}"


class RowStore(Tables):
    SCHEMA = f"""
    PRAGMA journal_mode = TRUNCATE;
    CREATE TABLE IF NOT EXISTS position (size);
    CREATE TABLE IF NOT EXISTS episodes (
        first INTEGER PRIMARY KEY, {", ".join(Columns._fields[1:])});
    CREATE INDEX IF NOT EXISTS by_event ON episodes (event);
    CREATE INDEX IF NOT EXISTS by_task ON episodes (task) WHERE task NOTNULL;
    CREATE INDEX IF NOT EXISTS by_failure ON episodes (failure) WHERE failure NOTNULL;
    CREATE TABLE IF NOT EXISTS kept (first INTEGER PRIMARY KEY, name UNIQUE, listed, keys, reads);
    CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY, path TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS counts (
        key INTEGER, first INTEGER, {", ".join(f"m{at}" for at in range(_WIDTH))},
        PRIMARY KEY (key, first)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS reviews (
        first INTEGER, record, name, by_person, is_open, PRIMARY KEY (first, record)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS waiting (
        place INTEGER PRIMARY KEY, first INTEGER, kind, since, record, id);
    CREATE INDEX IF NOT EXISTS waiting_by_episode ON waiting (first);
    CREATE TABLE IF NOT EXISTS reads (
        what INTEGER, first INTEGER, PRIMARY KEY (what, first)) WITHOUT ROWID;
    """

    @cached_property
    def conducts(self) -> dict[str, tuple[RowConduct, set[str]]]:
        """Of the rows made lately, in memory alone, each with what it was made from."""
        return {}

    @property
    def position(self) -> int:
        return int(self.one("SELECT size FROM position") or 0)

    @contextmanager
    def advancing(self, position: int) -> Iterator[None]:
        """The rows that are put within it, and the position, are kept together or not at all."""
        with self._transaction() as db:
            yield
            db.execute("REPLACE INTO position (rowid, size) VALUES (1, ?)", [position])

    def put(self, row: EpisodeRow, reads: Iterable[str]) -> None:
        """`reads` names what the row was made from."""
        db, first = self._db, row.columns.first
        unused = self._drop(first)
        self._insert("episodes", [tuple(map(_fitting, row.columns))])
        paths = [spelt(key) for key in row.counts.rows]
        query = "SELECT path, id FROM keys WHERE path IN (SELECT value FROM json_each(?))"
        known = dict(self.rows(query, [json.dumps(paths, ensure_ascii=False)]))
        insert = "INSERT INTO keys (path) VALUES (?) RETURNING id"
        ids = [known.get(path) or self.column(insert, path)[0] for path in paths]
        counted = []
        for id, (key, figures) in zip(ids, row.counts.rows.items(), strict=True):
            values = [_fitting(figures.get(name)) for name in MEASURES[key[0]]]
            counted.append((id, first, *values, *[None] * (_WIDTH - len(values))))
        self._insert("counts", counted)
        self._insert("reviews", [(first, *each) for each in row.reviews])
        waits = ((it["kind"], it["since"], it["index"], it["event"]) for it in row.waiting)
        self._insert("waiting", [(it[2] * 8 + _KINDS.index(it[0]), first, *it) for it in waits])
        hashes = sorted(set(map(_hash, reads)))
        self._insert("reads", [(each, first) for each in hashes])
        texts = (json.dumps(each, separators=(",", ":")) for each in (row.listed, ids, hashes))
        self._insert("kept", [(first, row.listed["episode"], *texts)])
        idle = "DELETE FROM keys WHERE id = ? AND NOT EXISTS (SELECT 1 FROM counts WHERE key = id)"
        db.executemany(idle, zip(set(unused).difference(ids)))

    def readers_of(self, what: str) -> list[str]:
        return self.column(
            "SELECT name FROM reads JOIN kept USING (first) WHERE what = ?", _hash(what)
        )

    def has_failures(self, name: str) -> bool:
        return bool(
            self.one("SELECT json_extract(listed, '$.failures') FROM kept WHERE name = ?", name)
        )

    def listed(self, first: int) -> Listed:
        return cast(Listed, json.loads(self.one("SELECT listed FROM kept WHERE first = ?", first)))

    def name(self, first: int) -> str:
        return str(self.one("SELECT name FROM kept WHERE first = ?", first))

    def key_id(self, key: Sequence[str]) -> int:
        return int(self.one("SELECT id FROM keys WHERE path = ?", spelt(key)) or 0)

    def sums(self, prefix: Key, within: str, **also: str) -> dict[Key, Counter[str]]:
        """By the rest of each key, its measures' sums. One that no row has is absent.

        `within` is a condition on `first`, and `also` names more aggregates, over `{measure}`s.
        """
        columns = {name: column(prefix[0], name) for name in MEASURES[prefix[0]]}
        wanted = {name: f"sum({each})" for name, each in columns.items()}
        wanted |= {name: sql.format_map(columns) for name, sql in also.items()}
        query = f"""SELECT path, {", ".join(wanted.values())}
            FROM keys CROSS JOIN counts ON key = id
            WHERE path >= ? AND path < ? AND {within} GROUP BY path"""
        found = {}
        for path, *figures in self.rows(query, (low := spelt(prefix), f"{low[:-1]} ")):
            known = {
                k: min(v, 1e308) for k, v in zip(wanted, figures, strict=True) if v is not None
            }
            found[parts_of(path)[len(prefix) :]] = Counter(known)
        return found

    def _insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            marks = ",".join("?" * len(rows[0]))
            self._db.executemany(f"REPLACE INTO {table} VALUES ({marks})", rows)

    def _drop(self, first: int) -> list[int]:
        """Returns the keys that the row had."""
        db = self._db
        for old in self.rows("SELECT keys, reads FROM kept WHERE first = ?", [first]):
            keys, reads = map(json.loads, old)
            db.executemany(
                "DELETE FROM counts WHERE key = ? AND first = ?", ((k, first) for k in keys)
            )
            db.executemany(
                "DELETE FROM reads WHERE what = ? AND first = ?", ((r, first) for r in reads)
            )
            for table in ("reviews", "waiting"):
                db.execute(f"DELETE FROM {table} WHERE first = ?", [first])
            return list(keys)
        return []


def _fitting(value: Any) -> Any:
    """SQLite's sum of whole numbers must not overflow."""
    return float(value) if type(value) is int and value > 2**40 else value


def _hash(what: str) -> int:
    return int.from_bytes(blake2b(what.encode(), digest_size=6).digest(), signed=True)
