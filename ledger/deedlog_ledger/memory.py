"""A store that keeps nothing past the process."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

from deedlog.answers.log import Rejection
from deedlog.events import Citation
from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from deedlog.format.statements import Submission
from deedlog.log import MemoryLog, Selection
from deedlog.receipts import Receipt
from deedlog.verify.replay import Chain
from deedlog_ledger.store import Store, rejection_of


class MemoryStore(Store):
    """A `Store` that holds its records in memory, and cannot undo a transaction."""

    def __init__(self) -> None:
        super().__init__()
        self._log = MemoryLog()
        self._tree: dict[int, bytes] = {}
        self._chains: dict[str, Chain] = {}
        self._checkpoint = ""
        self._rejections: list[Rejection] = []
        self._spared: set[int] = set()

    def size(self) -> int:
        return self._log.size()

    def select(self, selection: Selection) -> list[Record]:
        return self._log.select(selection)

    def checkpoint(self) -> str:
        return self._checkpoint

    def snapshot(self) -> AbstractContextManager[object]:
        return self.lock

    def rejections(self, after: int, limit: int) -> list[Rejection]:
        return self._rejections[after : after + limit]

    def count_rejections(self) -> int:
        return len(self._rejections)

    def spared(self) -> list[int]:
        return sorted(self._spared)

    def is_empty(self) -> bool:
        return not self._tree

    def commit(self, chains: Mapping[str, Chain], checkpoint: str | None) -> None:
        self._chains |= chains
        self._checkpoint = checkpoint or self._checkpoint

    def chain(self, episode: str) -> Chain:
        return self._chains.get(episode, Chain())

    def holds(self, episode: str, id: str) -> bool:
        return self.find(episode, id) is not None

    def add(self, index: int, submission: Submission, leaf: bytes, hashes: list[bytes]) -> None:
        self._log.add(Record(index, leaf, submission.salt, submission.content))
        self._tree[index] = b"".join(hashes)

    def reject(self, at: str, source: str, receipt: Receipt) -> None:
        self._rejections.append(rejection_of(len(self._rejections) + 1, at, source, receipt))

    def wipe(self, ranges: Iterable[tuple[int, int]]) -> None:
        wiped, records = Ranges(ranges), self.scan(Selection())
        self._log = MemoryLog(
            Record(record.index, record.leaf) if record.index in wiped else record
            for record in records
        )

    def is_erased(self, cited: Citation) -> bool:
        return any(record.content is None for record in self.scan(Selection.citing(cited)))

    def spare(self, indexes: Iterable[int]) -> None:
        self._spared.update(indexes)

    def take_spared(self) -> list[int]:
        spared, self._spared = self._spared, set()
        return sorted(spared)

    def _completed(self, indexes: Sequence[int]) -> Mapping[int, bytes]:
        return self._tree
