"""Proofs and precedents, each in one process."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import rig
from benchmarks.measuring import Row, Sizes, median_ms
from benchmarks.workload import events
from deedlog_ledger.folder import Folder
from deedlog_services.evaluator.embedding import Vector
from deedlog_services.evaluator.vectors import VectorIndex

_QUESTIONS = 300
_DIMENSIONS = 384
_GOALS_A_TOPIC = 50
_TOP = 3


def proofs(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    log = rig.write(Folder(scratch), events(1, sizes.leaves))
    chosen = random.Random(0).choices(range(sizes.leaves), k=_QUESTIONS)
    ours = median_ms(log.prove_inclusion, chosen)
    theirs = rig.ask_peer("tree", "prove", scratch / "tree.db", sizes.leaves)
    what = f"An inclusion proof at {sizes.leaves:,} records"
    yield Row(what, ours, "ms", ("pymerkle", theirs), ("faster", 10))


def precedents(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    vectors = _goals(sizes.vectors + _QUESTIONS)
    known, asked = vectors[: sizes.vectors], vectors[sizes.vectors :]
    index = VectorIndex(scratch, _DIMENSIONS)
    for label, vector in enumerate(known):
        index.add(label, vector)

    def exact(vector: Vector) -> set[int]:
        return set(np.argpartition(known @ vector, -_TOP)[-_TOP:].tolist())

    def indexed(vector: Vector) -> set[int]:
        return {label for label, _ in index.nearest(vector, _TOP)}

    ours, theirs = median_ms(indexed, asked), median_ms(exact, asked)
    what = f"Precedent search among {sizes.vectors:,}"
    yield Row(what, ours, "ms", ("exact NumPy search", theirs), ("faster", 20))
    found = sum(len(exact(each) & indexed(each)) for each in asked)
    yield Row(f"Its recall@{_TOP}", found / (_TOP * len(asked)), "", goal=("≥", 0.98))


def _goals(count: int) -> Vector:
    """Unit vectors in topics in fields: cosine 0.8 within a topic, and 0.4 within a field."""
    chance = np.random.default_rng(0)
    points = np.zeros((1, _DIMENSIONS), np.float32)
    for size, spread in ((20, 1.0), (count // _GOALS_A_TOPIC, 1.0), (count, 0.7)):
        noise = chance.standard_normal((size, _DIMENSIONS), np.float32)
        points = points[chance.integers(len(points), size=size)] + spread * noise
    return points / np.linalg.norm(points, axis=1, keepdims=True)
