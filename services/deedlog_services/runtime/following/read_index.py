"""Remembers which questions a follower asked of the log for each episode, so that the feed can
name the episodes that a new record changes from upstream."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b

from deedlog_models.analysis.reads import own_keys
from deedlog_services.runtime.following.tables import SideTable, Tables


@lru_cache(4096)
def key_digest(key: str) -> int:
    """A number of 63 bits that stands for a key in a table."""
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> 1


class ReadIndex(Tables):
    """Side tables that say which reads of the log each episode's result depends on.

    A follower's tables subclass this, so that its reads are committed with its results.
    """

    TABLES: Sequence[SideTable] = (
        SideTable("readers", {"id": int, "name": str, "digests": str}, key="id", unique=["name"]),
        SideTable("reads", {"digest": int, "reader": int}, key=("digest", "reader")),
    )

    def note_reads(self, episode: str, keys: Collection[str]) -> None:
        """Replace the keys of the questions that this episode's result rests on."""
        digests = sorted(map(key_digest, set(keys) - own_keys(episode)))
        with self._transaction() as db:
            known = self.rows("SELECT id, digests FROM readers WHERE name = ?", [episode])
            reader, old_digests = (known[0][0], json.loads(known[0][1])) if known else (None, [])
            if digests == old_digests:
                return
            replace = "REPLACE INTO readers VALUES (?, ?, ?) RETURNING id"
            [reader] = self.column(replace, reader, episode, json.dumps(digests))
            gone, new = set(old_digests) - set(digests), set(digests) - set(old_digests)
            delete = "DELETE FROM reads WHERE digest = ? AND reader = ?"
            db.executemany(delete, ((digest, reader) for digest in gone))
            db.executemany("INSERT INTO reads VALUES (?, ?)", ((digest, reader) for digest in new))

    def readers_of(self, keys: Iterable[str]) -> list[tuple[str, str]]:
        """Each of these keys that some episode's result rests on, with that episode's name."""
        if not self.one("SELECT 1 FROM reads"):
            return []
        by_digest = {key_digest(key): key for key in keys}
        query = """SELECT digest, name FROM reads CROSS JOIN readers ON id = reader
            WHERE digest IN (SELECT value FROM json_each(?)) ORDER BY reader"""
        found = self.rows(query, [json.dumps(list(by_digest))])
        return [(by_digest[digest], name) for digest, name in found]
