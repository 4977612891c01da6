"""Which episodes rest on each shared triple and each read of the log, and at which of its sizes
each was described.

A claim is stored before the graph relies on it and dropped only after the graph has ceased to. So
after a crash there may be too many, which costs a little work, but never too few.
"""

import json
from collections.abc import Collection, Iterable
from functools import lru_cache
from hashlib import blake2b

from deedlog_services.runtime.following.tables import Tables

Claim = tuple[str | int, str]  # a key or a size, and an episode


@lru_cache(4096)
def _number(key: str | int) -> int:
    """A key's digest lies below 0, where no size does."""
    if isinstance(key, int):
        return key
    return ~int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> 1


class Claims(Tables):
    SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS episodes (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS claims (key INTEGER, episode INTEGER, PRIMARY KEY (key, episode))
        WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS sizes ON claims (episode) WHERE key >= 0;
    """

    def sizes(self, episode: str) -> list[int]:
        query = "SELECT key FROM episodes JOIN claims ON episode = id WHERE name = ? AND key >= 0"
        return self.column(query, episode)

    def on(self, keys: Iterable[str]) -> list[tuple[str, str]]:
        known = {_number(key): key for key in keys}
        query = """SELECT key, name FROM claims CROSS JOIN episodes ON id = episode
            WHERE key IN (SELECT value FROM json_each(?))"""
        return [(known[key], name) for key, name in self.rows(query, [json.dumps(list(known))])]

    def outlives(self, key: str, dropped: Collection[Claim]) -> bool:
        """Whether some claim on a key is not among those about to be dropped."""
        query = "SELECT name FROM claims JOIN episodes ON id = episode WHERE key = ?"
        with self._transaction() as db:
            return any((key, name) not in dropped for (name,) in db.execute(query, [_number(key)]))

    def add(self, claims: Collection[Claim]) -> None:
        self._change("INSERT OR IGNORE INTO claims VALUES (?, ?)", claims)

    def drop(self, claims: Collection[Claim]) -> None:
        self._change("DELETE FROM claims WHERE key = ? AND episode = ?", claims)

    def _change(self, statement: str, claims: Collection[Claim]) -> None:
        enter = (
            "INSERT INTO episodes (name) VALUES (?) ON CONFLICT DO UPDATE SET id = id RETURNING id"
        )
        with self._transaction() as db:
            ids = {name: self.column(enter, name)[0] for name in {name for _, name in claims}}
            db.executemany(statement, sorted((_number(key), ids[name]) for key, name in claims))
