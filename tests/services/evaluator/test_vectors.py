import json

import numpy as np

from deedlog_services.evaluator.embedding import MAX_CHARACTERS, Model, situation_text
from deedlog_services.evaluator.settings import EvaluatorSettings
from deedlog_services.evaluator.vectors import VectorIndex
from tests.support.harness import data_folder


def clustered(count, seed=1):
    generator = np.random.default_rng(seed)
    centres = np.random.default_rng(0).standard_normal((40, 384))
    points = centres[generator.integers(40, size=count)] + generator.normal(0, 0.4, (count, 384))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


def filled(folder, vectors):
    index = VectorIndex(folder, 384)
    for label, vector in enumerate(vectors):
        index.add(label, vector)
    return index


def recall_at_3(index, vectors, queries):
    labels = np.array(sorted(index.labels))
    hits = 0
    for query in queries:
        exact = labels[np.argsort(-(vectors[labels] @ query))[:3]]
        hits += len(set(exact) & {label for label, _ in index.nearest(query, 3)})
    return hits / (3 * len(queries))


def test_recall_holds_after_growing_removing_and_reloading(tmp_path):
    vectors = clustered(3000)
    index = filled(tmp_path, vectors)
    index.remove(set(range(0, 3000, 5)))
    index.save()
    index = VectorIndex(tmp_path, 384)
    assert len(index.labels) == 2400
    assert recall_at_3(index, vectors, clustered(200, seed=2)) >= 0.98


def test_recall_on_what_customers_really_wrote(tmp_path):
    runs = json.loads(next(data_folder("tau-bench").glob("*.json")).read_text())
    texts = {m["content"]: None for run in runs for m in run["traj"] if m["role"] == "user"}
    model = Model(EvaluatorSettings())
    vectors = np.array([model.embed(text) for text in list(texts)[:600]])
    assert recall_at_3(filled(tmp_path, vectors[:500]), vectors, vectors[500:]) >= 0.98


def test_a_search_goes_on_to_the_threshold_and_no_further(tmp_path):
    vectors = clustered(1500)
    found = [label for label, _ in filled(tmp_path, vectors).within(vectors[0], 0.5)]
    assert len(found) > 16
    assert sorted(found) == list(np.flatnonzero(vectors @ vectors[0] >= 0.5))


def test_a_removed_vector_leaves_the_file(tmp_path):
    index = filled(tmp_path, clustered(20))
    stored = index._index.get_items([7])[0].tobytes()
    index.save()
    assert stored in (tmp_path / "index.hnsw").read_bytes()
    index.remove({7})
    index.save()
    assert not any(stored[:16] in file.read_bytes() for file in tmp_path.iterdir())
    assert len(index.nearest(clustered(1)[0], 50)) == 19


def test_a_damaged_file_is_never_loaded(tmp_path):
    filled(tmp_path, clustered(20)).save()
    with (tmp_path / "index.hnsw").open("r+b") as file:
        file.write(b"\xff" * 200)
    assert VectorIndex(tmp_path, 384).nearest(clustered(1)[0], 3) == []


def test_any_json_becomes_bounded_text():
    assert (
        situation_text(" Ship\r\nit ", {"to": ["Oslo", None], "by": 9}) == "Ship it by: 9 to: Oslo"
    )
    assert situation_text("a\ud800\x00b", None).encode() == b"a  b"
    assert len(situation_text("word " * 10**6)) <= MAX_CHARACTERS
