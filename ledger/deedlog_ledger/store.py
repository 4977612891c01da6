"""Where a ledger's records are kept. The rules reach a database only through these two classes.

A store that cannot be read or written raises `Unavailable`.
"""

import threading
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import cast

from deedlog.answers.log import Rejection
from deedlog.errors import InvalidInput, NotFound, VerificationFailed
from deedlog.events import Citation, Event
from deedlog.format.statements import Submission
from deedlog.log import Log, Selection
from deedlog.proofs import Checkpoint, InclusionProof
from deedlog.receipts import Receipt
from deedlog.tlog import merkle
from deedlog.tlog.tiles import Tile, pack_entries
from deedlog.verify.replay import Chain

_REMEMBERED_HASHES = 16_000


def rejection_of(number: int, at: str, source: str, receipt: Receipt) -> Rejection:
    said = {name: getattr(receipt, name) for name in ("episode", "id", "reason", "code")}
    return cast(Rejection, {"number": number, "at": at, "source": source} | said)


class SignedLog(Log):
    """A log with its tree, its checkpoint and its rejections, for readers on any thread."""

    def __init__(self) -> None:
        self._known: dict[merkle.Subtree, bytes] = {}

    @abstractmethod
    def checkpoint(self) -> str:
        """The latest signed checkpoint. It is committed with the records that it covers."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[object]:
        """Within the block this thread sees one state, whatever is appended or erased meanwhile."""

    @abstractmethod
    def rejections(self, after: int, limit: int) -> list[Rejection]:
        """They are numbered from 1, without gaps."""

    @abstractmethod
    def count_rejections(self) -> int: ...

    @abstractmethod
    def spared(self) -> list[int]:
        """The records that would have been wiped but for a legal hold, in order."""

    def furthest(self) -> str | None:
        """Of the checkpoints that this process has read, if the database can fall back."""
        return None

    def hold_ground(self, published: Checkpoint | None) -> None:
        """From now on, this process reads no database that is behind either that or `furthest`.
        It could hold erased content."""

    def raise_ground(self, published: Checkpoint) -> None:
        """Take note of a checkpoint that has been published since `hold_ground`."""

    def close(self) -> None:
        """Let go of any connection."""

    @abstractmethod
    def _completed(self, indexes: Sequence[int]) -> Mapping[int, bytes]:
        """For each leaf, the hashes of the subtrees that it completes, from level 0 up, joined."""

    def size(self) -> int:
        return Checkpoint.unverified(self.checkpoint()).size

    def hashes(self, subtrees: Sequence[merkle.Subtree]) -> list[bytes]:
        """They never change, and proofs share most of them, so the latest are remembered."""
        if len(self._known) > _REMEMBERED_HASHES:
            self._known = {}
        known = self._known  # another thread may replace it, but none takes from it
        if unknown := [each for each in subtrees if each not in known]:
            known.update(zip(unknown, self._stored_hashes(unknown), strict=True))
        return [known[each] for each in subtrees]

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

    def proof(self, index: int) -> str:
        return str(self.prove_inclusion(index))

    def _stored_hashes(self, subtrees: Sequence[merkle.Subtree]) -> list[bytes]:
        completed_by = [((position + 1) << level) - 1 for level, position in subtrees]
        rows = self._completed(completed_by)
        found = [
            rows.get(index, b"")[level * merkle.HASH_BYTES : (level + 1) * merkle.HASH_BYTES]
            for index, (level, _) in zip(completed_by, subtrees, strict=True)
        ]
        if any(len(digest) != merkle.HASH_BYTES for digest in found):
            raise VerificationFailed("the log lacks hashes of its tree; it is damaged")
        return found


class Store(SignedLog):
    """The one writer's side. Between `begin` and `commit`, its own reads see what it has added."""

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()  # held by whoever calls a method here

    @abstractmethod
    def is_empty(self) -> bool: ...

    def check_turn(self) -> None:
        """Raise `Unavailable` if another writer may have taken over. It never waits."""

    def begin(self) -> None:
        """Begin a transaction. Closing the store before its commit undoes it."""

    def expect(self, events: Iterable[Event]) -> None:
        """`chain` and `holds` are about to be asked of these, which may be read at once."""

    @abstractmethod
    def commit(self, chains: Mapping[str, Chain], checkpoint: str | None) -> None:
        """Make it all durable, with the chains that have grown and, if any has, a checkpoint."""

    @abstractmethod
    def chain(self, episode: str) -> Chain:
        """As of the last commit."""

    @abstractmethod
    def holds(self, episode: str, id: str) -> bool:
        """Whether a record has this id. One that is not committed yet may be overlooked."""

    @abstractmethod
    def add(self, index: int, submission: Submission, leaf: bytes, hashes: list[bytes]) -> None:
        """Add the next record, with the hashes of the subtrees that it completes."""

    @abstractmethod
    def reject(self, at: str, source: str, receipt: Receipt) -> None: ...

    @abstractmethod
    def wipe(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Drop the salt and content of these records, both ends included."""

    @abstractmethod
    def is_erased(self, cited: Citation) -> bool:
        """Whether any of the records cited has been wiped."""

    @abstractmethod
    def spare(self, indexes: Iterable[int]) -> None:
        """Note records that would have been wiped but for a legal hold."""

    @abstractmethod
    def take_spared(self) -> list[int]:
        """Return those noted, and forget them."""

    def scrub(self) -> None:
        """After a commit: get wiped content out of any file in which it lingers."""
