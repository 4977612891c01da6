"""An HNSW index on disk, which grows as needed and keeps nothing of a removed vector."""

from collections.abc import Iterator, Set
from hashlib import file_digest
from pathlib import Path

import hnswlib
import numpy as np

from deedlog.io.files import sync, write_atomically
from deedlog_services.evaluator.embedding import Vector

_BREADTH = 200
# A broad search is nearly exact, and cheap until the index outgrows the processor's cache.
_LARGE = 20_000
_BREADTH_WHEN_LARGE = 40


class VectorIndex:
    """A cosine index of labelled vectors, saved in a folder with a checksum.

    A label must never be used twice. The index is not safe to use from two threads at once.
    """

    def __init__(self, folder: Path, dimensions: int) -> None:
        self._file = folder / "index.hnsw"
        self._checksum_file = folder / "index.sha256"
        self._dimensions = dimensions
        self._index = hnswlib.Index("cosine", dimensions)
        self.labels: set[int] = set()
        self.unsaved = False
        # hnswlib trusts its file blindly, so a damaged one must never reach it.
        if (
            self._file.exists()
            and self._checksum_file.exists()
            and self._checksum_file.read_bytes() == self._checksum()
        ):
            self._index.load_index(str(self._file))
            self.labels = set(filter(self._is_live, self._index.get_ids_list()))
        else:
            self.delete(folder)
            self._index.init_index(64, M=24, ef_construction=_BREADTH, random_seed=1)
        self._index.set_num_threads(1)

    @staticmethod
    def delete(folder: Path) -> None:
        for file in folder.glob("index.*"):
            file.unlink()

    def add(self, label: int, vector: Vector) -> None:
        if self._index.get_current_count() == self._index.get_max_elements():
            self._index.resize_index(2 * self._index.get_max_elements())
        self._index.add_items(vector[None], [label])
        self.labels.add(label)
        self.unsaved = True

    def remove(self, labels: Set[int]) -> None:
        for label in labels & self.labels:
            # A deleted vector stays in hnswlib's file, so noise is written over it first.
            noise = np.random.default_rng(label).standard_normal(self._dimensions, np.float32)
            self._index.add_items(noise[None], [label])
            self._index.mark_deleted(label)
            self.labels.remove(label)
            self.unsaved = True

    def nearest(self, vector: Vector, count: int) -> list[tuple[int, float]]:
        """Up to `count` labels with their cosines, nearest first."""
        count = min(count, len(self.labels))
        self._index.set_ef(_BREADTH if len(self.labels) < _LARGE else _BREADTH_WHEN_LARGE)
        try:
            [labels], [distances] = self._index.knn_query(vector, count) if count else ([[]], [[]])
        except RuntimeError:  # the graph reaches fewer than that, so compare with them all
            labels = np.array(list(self.labels))
            distances = 1 - self._index.get_items(labels) @ vector
            order = np.argsort(distances)[:count]
            labels, distances = labels[order], distances[order]
        return [
            (int(label), 1 - float(distance))
            for label, distance in zip(labels, distances, strict=True)
        ]

    def within(self, vector: Vector, cosine: float) -> Iterator[tuple[int, float]]:
        """Every label at `cosine` or nearer, nearest first, searching only as far as is read."""
        seen: set[int] = set()
        count = 16
        while True:
            found = self.nearest(vector, count)
            yield from (
                neighbour
                for neighbour in found
                if neighbour[1] >= cosine and neighbour[0] not in seen
            )
            if len(found) < count or found[-1][1] < cosine:
                return
            seen.update(label for label, _ in found)
            count *= 4

    def save(self) -> None:
        if self.unsaved:
            draft = self._file.with_suffix(".draft")
            self._index.save_index(str(draft))
            with draft.open("rb") as file:
                sync(file.fileno())
            draft.replace(self._file)
            write_atomically(self._checksum_file, self._checksum())
            self.unsaved = False

    def _checksum(self) -> bytes:
        with self._file.open("rb") as file:
            return f"{file_digest(file, 'sha256').hexdigest()} {self._dimensions}\n".encode()

    def _is_live(self, label: int) -> bool:
        try:
            self._index.get_items([label])
        except RuntimeError:
            return False
        return True
