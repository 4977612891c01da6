"""Which episodes rest on each shared triple, and on each read of the log.

A claim is stored before the graph relies on it and dropped only after the graph has ceased to. So
after a crash there may be too many, which costs a little work, but never too few.
"""

import json
from collections.abc import Collection, Iterable

from services.runtime.following.tables import Tables

Claim = tuple[str, str]  # a key and an episode


class Claims(Tables):
    SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS claims (key TEXT, episode TEXT, PRIMARY KEY (key, episode))
        WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS claims_by_episode ON claims (episode);
    """

    def of(self, episode: str) -> set[str]:
        return set(self.column("SELECT key FROM claims WHERE episode = ?", episode))

    def on(self, keys: Iterable[str]) -> list[Claim]:
        query = "SELECT key, episode FROM claims WHERE key IN (SELECT value FROM json_each(?))"
        return self.rows(query, [json.dumps(list(keys), ensure_ascii=False)])

    def outlives(self, key: str, dropped: Collection[Claim]) -> bool:
        """Whether some claim on a key is not among those about to be dropped."""
        with self._transaction() as db:
            rows = db.execute("SELECT key, episode FROM claims WHERE key = ?", [key])
            return any(claim not in dropped for claim in rows)

    def add(self, claims: Iterable[Claim]) -> None:
        with self._transaction() as db:
            db.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?)", claims)

    def drop(self, claims: Iterable[Claim]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM claims WHERE key = ? AND episode = ?", claims)
