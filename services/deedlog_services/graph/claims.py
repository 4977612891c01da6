"""Tracks which episodes use each shared triple, and the sizes of the log at which each episode's
triples were written. Each such entry is a claim.

A claim is stored before the graph relies on it and dropped only after the graph has ceased to. So
after a crash there may be too many, which costs a little work, but never too few.
"""

from collections.abc import Collection

from deedlog_services.runtime.following.read_index import ReadIndex, key_digest
from deedlog_services.runtime.following.tables import SideTable

Claim = tuple[str | int, str]  # a triple's key or a size, and an episode


def _number(key: str | int) -> int:
    """The integer that stands for a key. A triple's is negative, so it never equals a size."""
    return key if isinstance(key, int) else ~key_digest(key)


class Claims(ReadIndex):
    """Side tables of the claims that episodes have on shared triples and on sizes of the log."""

    JOURNAL = "WAL"
    TABLES = (
        *ReadIndex.TABLES,
        SideTable("episodes", {"id": int, "name": str}, key="id", unique=["name"]),
        SideTable("claims", {"key": int, "episode": int}, key=("key", "episode")),
    )
    SQL = "CREATE INDEX IF NOT EXISTS sizes ON claims (episode) WHERE key >= 0;"

    def sizes(self, episode: str) -> list[int]:
        """The sizes of the log at which this episode's triples may have been written."""
        query = "SELECT key FROM episodes JOIN claims ON episode = id WHERE name = ? AND key >= 0"
        return self.column(query, episode)

    def is_still_claimed(self, key: str, dropped: Collection[Claim]) -> bool:
        """Whether any episode will still claim `key` once `dropped` are removed."""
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
