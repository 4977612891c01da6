"""Reads a ledger's database, beside its writer or with it stopped, from any thread."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deedlog.errors import InvalidInput, NotFound, Unavailable, VerificationFailed
from deedlog.events import RESERVED_PREFIX
from deedlog.format.records import Record
from deedlog.log import PAGE_BYTES, Log, Selection
from deedlog.proofs import Checkpoint, InclusionProof
from deedlog.tlog import merkle
from deedlog.tlog.tiles import Tile, pack_entries
from ledger.sqlite import schema

_REMEMBERED_HASHES = 16_000


@dataclass(frozen=True)
class Rejection:
    number: int
    at: str
    source: str
    episode: str | None
    id: str | None
    reason: str


class Reader(Log):
    def __init__(self, database: Path) -> None:
        self._path = database
        self._local = threading.local()
        self._known: dict[merkle.Subtree, bytes] = {}

    @property
    def db(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            if not self._path.exists():
                raise self._absent()
            self._local.db = schema.open_for_reading(self._path)
        db: sqlite3.Connection = self._local.db
        return db

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block this thread sees one state, whatever is appended or erased meanwhile."""
        self.db.execute("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def checkpoint(self) -> str:
        """The latest signed checkpoint. It is committed with the records that it covers."""
        has_tables = self.db.execute("PRAGMA user_version").fetchone()[0]
        row = has_tables and self.db.execute("SELECT note FROM checkpoint").fetchone()
        if not row:
            raise self._absent()
        return str(row[0])

    def size(self) -> int:
        return Checkpoint.unverified(self.checkpoint()).size

    def select(self, selection: Selection) -> list[Record]:
        page: list[Record] = []
        room = PAGE_BYTES
        with closing(self.db.execute(*_query(selection))) as rows:
            for row in rows:
                page.append(record := Record(*row))
                room -= len(record.leaf) + len(record.content or b"")
                if room <= 0:
                    break
        return page

    def hashes(self, subtrees: Sequence[merkle.Subtree]) -> list[bytes]:
        """They never change, and proofs share most of them, so the latest are remembered."""
        if len(self._known) > _REMEMBERED_HASHES:
            self._known = {}
        known = self._known  # another thread may replace it, but none takes from it
        if unknown := [each for each in subtrees if each not in known]:
            known.update(zip(unknown, self._stored_hashes(unknown), strict=True))
        return [known[each] for each in subtrees]

    def _stored_hashes(self, subtrees: Sequence[merkle.Subtree]) -> list[bytes]:
        completed_by = [((position + 1) << level) - 1 for level, position in subtrees]
        marks = ",".join("?" * len(subtrees))
        rows = dict(
            self.db.execute(f"SELECT idx, hashes FROM tree WHERE idx IN ({marks})", completed_by)
        )
        found = [
            rows.get(index, b"")[level * merkle.HASH_BYTES : (level + 1) * merkle.HASH_BYTES]
            for index, (level, _) in zip(completed_by, subtrees, strict=True)
        ]
        if any(len(digest) != merkle.HASH_BYTES for digest in found):
            raise VerificationFailed(f"{self._path} lacks hashes of its tree; it is damaged")
        return found

    def extends(self, earlier: Checkpoint) -> bool:
        """Whether that is the root of this log's first so many records."""
        if earlier.size > self.size():
            return False
        return merkle.fold(self.hashes(merkle.subtrees(0, earlier.size))) == earlier.root

    def prove_inclusion(self, index: int, checkpoint: str | None = None) -> InclusionProof:
        """A proof under the given checkpoint or the latest, however the tree grows meanwhile."""
        checkpoint = checkpoint or self.checkpoint()
        size = Checkpoint.unverified(checkpoint).size
        hashes = merkle.prove_inclusion(index, size, self.hashes)
        return InclusionProof(index, tuple(hashes), checkpoint)

    def prove_consistency(self, old: int, new: int) -> list[bytes]:
        if new > (size := self.size()):
            raise InvalidInput(f"the log has {size} records, not {new}")
        return merkle.prove_consistency(old, new, self.hashes)

    def tile(self, tile: Tile) -> bytes:
        if not tile.is_in(size := self.size()):
            raise NotFound(f"a log of {size} records has no {tile.path}")
        if tile.level is not None:
            return b"".join(self._stored_hashes(tile.subtrees))
        records = self.scan(Selection(tile.positions.start, tile.positions.stop, content=False))
        return pack_entries(record.leaf for record in records)

    def rejections(self, after: int, limit: int) -> list[Rejection]:
        rows = self.db.execute(
            "SELECT number, at, source, episode, id, reason FROM rejections"
            " WHERE number > ? ORDER BY number LIMIT ?",
            (after, limit),
        )
        return [Rejection(*row) for row in rows]

    def _absent(self) -> Unavailable:
        return Unavailable(f"there is no ledger in {self._path.parent} yet; `deedlog up` makes one")


def _query(selection: Selection) -> tuple[str, dict[str, object]]:
    tables, index = "records", "records.idx"
    conditions = []
    if selection.tag is not None:
        tables, index = "tags CROSS JOIN records ON records.idx = tags.idx", "tags.idx"
        conditions.append("tag = :tag")
    elif selection.firsts:
        tables, index = "episodes CROSS JOIN records ON records.idx = first", "first"
    if selection.firsts:
        conditions.append("records.episode NOT GLOB :reserved")
        conditions.append(
            "records.idx = (SELECT first FROM episodes WHERE episode = records.episode)"
        )
    if selection.episode is not None:
        conditions.append("records.episode = :episode")
    if selection.id is not None:
        conditions.append("records.episode = :episode AND id = :id")
    conditions.append(f"{index} >= :start")
    if selection.stop is not None:
        conditions.append(f"{index} < :stop")
    sql = (
        f"SELECT records.idx, leaf{', salt, content' if selection.content else ''} FROM {tables}"
        f" WHERE {' AND '.join(conditions)}"
        f" ORDER BY {index} {'DESC' if selection.reverse else 'ASC'} LIMIT :limit"
    )
    return sql, vars(selection) | {"reserved": f"{RESERVED_PREFIX}*"}
