import base64
import json
from hashlib import sha256

import pytest

from deedlog.errors import VerificationFailed
from deedlog.tlog import merkle
from tests.support.harness import data_folder


def reference_root(leaves):
    """MTH of RFC 9162, word for word."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    k = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + reference_root(leaves[:k]) + reference_root(leaves[k:])).digest()


def vectors(name):
    return [json.loads(line) for line in (data_folder("merkle") / name).read_text().splitlines()]


def raw(text):
    return base64.b64decode(text or "")


def fails(check, *args):
    try:
        check(*args)
    except VerificationFailed:
        return True
    return False


def test_inclusion_vectors():
    cases = vectors("inclusion.jsonl")
    assert {case["wantErr"] for case in cases} == {True, False}
    for case in cases:
        proof = [raw(each) for each in case["proof"] or ()]
        args = raw(case["leafHash"]), case["leafIdx"], case["treeSize"], proof, raw(case["root"])
        assert fails(merkle.verify_inclusion, *args) == case["wantErr"], case


def test_consistency_vectors():
    cases = vectors("consistency.jsonl")
    assert {case["wantErr"] for case in cases} == {True, False}
    for case in cases:
        proof = [raw(each) for each in case["proof"] or ()]
        roots = raw(case["root1"]), raw(case["root2"])
        # A root that is no SHA-256 hash is refused here, even where the vectors let it pass.
        refused = case["wantErr"] or any(len(root) != 32 for root in roots)
        args = case["size1"], case["size2"], proof, *roots
        assert fails(merkle.verify_consistency, *args) == refused, case


def test_every_proof_of_every_small_tree():
    leaves = [str(n).encode() for n in range(40)]
    frontier, stored, roots = merkle.Frontier(), {}, {}
    for index, leaf in enumerate(leaves):
        for level, digest in enumerate(frontier.append(merkle.leaf_hash(leaf))):
            stored[level, index >> level] = digest
        roots[index + 1] = frontier.root
        assert frontier.root == reference_root(leaves[: index + 1])

    def read(subtrees):
        return [stored[each] for each in subtrees]

    for size, root in roots.items():
        for index in range(size):
            proof = merkle.prove_inclusion(index, size, read)
            merkle.verify_inclusion(merkle.leaf_hash(leaves[index]), index, size, proof, root)
            assert fails(merkle.verify_inclusion, merkle.leaf_hash(b"x"), index, size, proof, root)
            old = index + 1
            proof = merkle.prove_consistency(old, size, read)
            merkle.verify_consistency(old, size, proof, roots[old], root)
            assert fails(merkle.verify_consistency, old, size, proof, bytes(32), root)


def test_an_empty_proof_from_size_zero_proves_nothing():
    with pytest.raises(VerificationFailed):
        merkle.verify_consistency(0, 5, [], merkle.EMPTY_ROOT, bytes(32))
