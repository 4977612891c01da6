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
    """Build the stored form of a rejection from its receipt."""
    fields = {name: getattr(receipt, name) for name in ("episode", "id", "reason", "code")}
    return cast(Rejection, {"number": number, "at": at, "source": source} | fields)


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
        """Up to `limit` rejections after number `after`. They are numbered from 1, without gaps."""

    @abstractmethod
    def count_rejections(self) -> int: ...

    @abstractmethod
    def spared(self) -> list[int]:
        """The records that would have been wiped but for a legal hold, in order."""

    def furthest(self) -> str | None:
        """The largest checkpoint that this process has read, or None if that is not tracked.

        Only a database that can fall back to an earlier state tracks it.
        """
        return None

    def hold_ground(self, published: Checkpoint | None) -> None:
        """From now on, refuse to read a database that is behind `published` or `furthest`.

        Such a database could still hold erased content.
        """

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
        """The hashes of these subtrees.

        They never change and proofs share them, so they are cached.
        """
        if len(self._known) > _REMEMBERED_HASHES:
            self._known = {}
        known = self._known  # another thread may replace it, but none takes from it
        if unknown := [subtree for subtree in subtrees if subtree not in known]:
            known.update(zip(unknown, self._stored_hashes(unknown), strict=True))
        return [known[subtree] for subtree in subtrees]

    def extends(self, earlier: Checkpoint) -> bool:
        """Whether this log begins with exactly the records that an earlier checkpoint covers."""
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
    """The log as its one writer sees it. Reads within a transaction see what that has added."""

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
        """Announce the events that `chain` and `holds` will be asked about, to batch the reads."""

    @abstractmethod
    def commit(self, chains: Mapping[str, Chain], checkpoint: str | None) -> None:
        """Commit durably, with the chains that have grown and, if any has, the new checkpoint."""

    @abstractmethod
    def chain(self, episode: str) -> Chain:
        """The state of an episode's chain as of the last commit."""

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
        """Return the indexes that `spare` has noted, and forget them."""

    def scrub(self) -> None:
        """After a commit: get wiped content out of any file in which it lingers."""
