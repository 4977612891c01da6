"""The rows, and sums over any choice of them. What an erasure takes is left in no file."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, cast, get_args

from deedlog.answers.episodes import Listed
from deedlog.answers.trends import OpenConcern, WaitKind
from deedlog_models.summaries.concerns import ConcernGroupMember
from deedlog_models.summaries.counts import MEASURES, Key
from deedlog_models.summaries.rows import Columns, EpisodeRow
from deedlog_services.runtime.following.read_index import ReadIndex
from deedlog_services.runtime.following.tables import AS_GIVEN, SideTable

_WIDTH = max(map(len, MEASURES.values()))
_KINDS = get_args(WaitKind)
_END = "\x1f"  # of each part of a key; no name holds it


def spelt(key: Sequence[str]) -> str:
    """Join the parts of a key into the path under which the table `keys` stores it."""
    return "".join(part + _END for part in key)


def parts_of(path: str) -> Key:
    """Split a stored path into the parts of its key. This undoes `spelt`."""
    return tuple(path.split(_END)[:-1])


def column(kind: str, measure: str) -> str:
    """The column of the table `counts` that holds a measure for this kind of key."""
    return f"m{MEASURES[kind].index(measure)}"


class RowStore(ReadIndex):
    """The side tables that hold each episode's summary row, counts, reviews and waiting items.

    In every table, `first` is the index of an episode's first record, and stands for it.
    """

    JOURNAL = "TRUNCATE"
    TABLES = (
        *ReadIndex.TABLES,
        SideTable(
            "episodes",
            dict.fromkeys(Columns._fields, AS_GIVEN) | {"first": int},
            key="first",
            indexes=["event"],
        ),
        SideTable(
            "kept",
            {"first": int, "name": str, "listed": str, "keys": str},
            "first",
            unique=["name"],
        ),
        SideTable("keys", {"id": int, "path": str}, key="id", unique=["path"]),
        SideTable(
            "counts",
            {"key": int, "first": int} | {f"m{at}": AS_GIVEN for at in range(_WIDTH)},
            key=("key", "first"),
        ),
        SideTable(
            "reviews",
            {"first": int, "record": int, "name": str, "by_person": bool, "is_open": bool},
            key=("first", "record"),
        ),
        SideTable(
            "waiting",
            {"place": int, "first": int, "kind": str, "since": str, "record": int, "id": str},
            key="place",
            indexes=["first"],
        ),
        SideTable(
            "concerns",
            {"first": int} | dict.fromkeys(ConcernGroupMember._fields, AS_GIVEN),
            key=("first", "group_id"),
            indexes=["group_id"],
        ),
    )
    SQL = """
    CREATE INDEX IF NOT EXISTS by_task ON episodes (task) WHERE task NOTNULL;
    CREATE INDEX IF NOT EXISTS by_failure ON episodes (failure) WHERE failure NOTNULL;
    """

    def put(self, row: EpisodeRow, read_keys: Collection[str]) -> None:
        """Replace an episode's row, within a `batch`. `read_keys` are of what it was made from."""
        db, first = self._db, row.columns.first
        unused = self._drop(first)
        self._insert("episodes", [tuple(map(_summable, row.columns))])
        paths = [spelt(key) for key in row.counts.rows]
        query = "SELECT path, id FROM keys WHERE path IN (SELECT value FROM json_each(?))"
        known = dict(self.rows(query, [json.dumps(paths, ensure_ascii=False)]))
        insert = "INSERT INTO keys (path) VALUES (?) RETURNING id"
        ids = [known.get(path) or self.column(insert, path)[0] for path in paths]
        counted = []
        for id, (key, figures) in zip(ids, row.counts.rows.items(), strict=True):
            values = [_summable(figures.get(name)) for name in MEASURES[key[0]]]
            counted.append((id, first, *values, *[None] * (_WIDTH - len(values))))
        self._insert("counts", counted)
        self._insert("reviews", [(first, *review) for review in row.reviews])
        self._insert("concerns", [(first, *member) for member in row.concerns])
        waits = (
            (wait["kind"], wait["since"], wait["index"], wait["event"]) for wait in row.waiting
        )
        self._insert(
            "waiting", [(wait[2] * 8 + _KINDS.index(wait[0]), first, *wait) for wait in waits]
        )
        self.note_reads(row.listed["episode"], read_keys)
        texts = (json.dumps(value, separators=(",", ":")) for value in (row.listed, ids))
        self._insert("kept", [(first, row.listed["episode"], *texts)])
        idle = "DELETE FROM keys WHERE id = ? AND NOT EXISTS (SELECT 1 FROM counts WHERE key = id)"
        db.executemany(idle, zip(set(unused).difference(ids)))

    def has_failures(self, name: str) -> bool:
        return bool(
            self.one("SELECT json_extract(listed, '$.failures') FROM kept WHERE name = ?", name)
        )

    def listed(self, first: int) -> Listed:
        return cast(Listed, json.loads(self.one("SELECT listed FROM kept WHERE first = ?", first)))

    def open_concerns(self, first: int) -> list[OpenConcern]:
        query = (
            "SELECT DISTINCT kind, agent FROM concerns WHERE first = ? AND is_open ORDER BY 1, 2"
        )
        return [OpenConcern(kind=kind, agent=agent) for kind, agent in self.rows(query, [first])]

    def name(self, first: int) -> str:
        return str(self.one("SELECT name FROM kept WHERE first = ?", first))

    def key_id(self, key: Sequence[str]) -> int:
        return int(self.one("SELECT id FROM keys WHERE path = ?", spelt(key)) or 0)

    def sums(self, prefix: Key, within: str, **also: str) -> dict[Key, Counter[str]]:
        """Sum the measures of every key that starts with `prefix`, grouped by the rest of the key.
        A measure that no row has is absent.

        `within` is a condition on `first`, and `also` names more aggregates, over `{measure}`s.
        """
        columns = {name: column(prefix[0], name) for name in MEASURES[prefix[0]]}
        wanted = {name: f"sum({column_name})" for name, column_name in columns.items()}
        wanted |= {name: sql.format_map(columns) for name, sql in also.items()}
        query = f"""SELECT path, {", ".join(wanted.values())}
            FROM keys CROSS JOIN counts ON key = id
            WHERE path >= ? AND path < ? AND {within} GROUP BY path"""
        found = {}
        for path, *figures in self.rows(query, (low := spelt(prefix), f"{low[:-1]} ")):
            known = {
                name: min(figure, 1e308)
                for name, figure in zip(wanted, figures, strict=True)
                if figure is not None
            }
            found[parts_of(path)[len(prefix) :]] = Counter(known)
        return found

    def _insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            marks = ",".join("?" * len(rows[0]))
            self._db.executemany(f"REPLACE INTO {table} VALUES ({marks})", rows)

    def _drop(self, first: int) -> list[int]:
        """Delete an episode's rows in the tables of its parts, and return the ids of its keys."""
        db = self._db
        for keys in map(json.loads, self.column("SELECT keys FROM kept WHERE first = ?", first)):
            db.executemany(
                "DELETE FROM counts WHERE key = ? AND first = ?",
                ((key_id, first) for key_id in keys),
            )
            for table in ("reviews", "waiting", "concerns"):
                db.execute(f"DELETE FROM {table} WHERE first = ?", [first])
            return list(keys)
        return []


def _summable(value: Any) -> Any:
    """Turn a very large integer into a float, so that SQLite's sums cannot overflow."""
    return float(value) if type(value) is int and value > 2**40 else value
