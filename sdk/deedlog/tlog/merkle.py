"""The Merkle tree of RFC 9162, section 2.1, with SHA-256. Pure functions.

Each `prove_*` has its `verify_*`. Provers read stored hashes of complete subtrees through one
function, so a proof costs O(log n) whatever the size of the tree.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

from deedlog.errors import InvalidInput, VerificationFailed

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

# (level, position): the complete subtree over leaves [position << level, (position + 1) << level).
Subtree = tuple[int, int]
ReadHashes = Callable[[Sequence[Subtree]], Sequence[bytes]]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def subtrees(start: int, stop: int) -> list[Subtree]:
    """The complete subtrees that make up the node over leaves [start, stop), left to right."""
    found = []
    while start < stop:
        level = (stop - start).bit_length() - 1
        found.append((level, start >> level))
        start += 1 << level
    return found


def fold(hashes: Sequence[bytes]) -> bytes:
    """The hash of the node that these complete subtrees make up."""
    if not hashes:
        return EMPTY_ROOT
    root = hashes[-1]
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


class Frontier:
    """A tree's right edge: all that is needed to append to it and to know its root."""

    def __init__(self, size: int = 0, edge: Sequence[bytes] = ()) -> None:
        self.size = size
        self.edge = list(edge)

    def append(self, leaf_hash: bytes) -> list[bytes]:
        """Add a leaf. Returns the hashes of the subtrees that it completes, from level 0 up."""
        completed = [leaf_hash]
        carry = self.size
        while carry & 1:
            completed.append(node_hash(self.edge.pop(), completed[-1]))
            carry >>= 1
        self.edge.append(completed[-1])
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        return fold(self.edge)


def prove_inclusion(index: int, size: int, read: ReadHashes) -> list[bytes]:
    """The proof that a leaf is in the tree: PATH(m, D[n]) of section 2.1.3.1."""
    if not 0 <= index < size:
        raise InvalidInput(f"record {index} is not in a tree of size {size}")
    start, stop, nodes = 0, size, []
    while stop - start > 1:
        middle = _split(start, stop)
        if index < middle:
            nodes.append((middle, stop))
            stop = middle
        else:
            nodes.append((start, middle))
            start = middle
    return _hash_nodes(nodes[::-1], read)


def verify_inclusion(
    leaf_hash: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> None:
    """Check that a leaf is in the tree with this root, as in section 2.1.3.2."""
    _check_lengths(leaf_hash, root, *proof)
    if not 0 <= index < size:
        raise VerificationFailed(f"record {index} is not in a tree of size {size}")
    computed = leaf_hash
    for sibling, on_left in _sides(index, size - 1, proof):
        computed = node_hash(sibling, computed) if on_left else node_hash(computed, sibling)
    _check_root(f"the proof of record {index}", computed, root)


def prove_consistency(old: int, new: int, read: ReadHashes) -> list[bytes]:
    """The proof that a tree extends an older one: PROOF(m, D[n]) of section 2.1.4.1."""
    if not 0 < old <= new:
        raise InvalidInput(f"a consistency proof needs 0 < old <= new, not {old} and {new}")
    start, stop, nodes = 0, new, []
    while old < stop:
        middle = _split(start, stop)
        if old <= middle:
            nodes.append((middle, stop))
            stop = middle
        else:
            nodes.append((start, middle))
            start = middle
    if start:
        nodes.append((start, stop))
    return _hash_nodes(nodes[::-1], read)


def verify_consistency(
    old: int, new: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes
) -> None:
    """Check that a tree extends an older one, as in section 2.1.4.2.

    A proof from size 0 is refused, since it would prove anything.
    """
    _check_lengths(old_root, new_root, *proof)
    if not 0 < old <= new:
        raise VerificationFailed(f"consistency needs 0 < old <= new, not {old} and {new}")
    if old == new:
        if proof:
            raise VerificationFailed("the proof between trees of one size must be empty")
        _check_root(f"the older tree of size {old}", old_root, new_root)
        return
    path = [old_root, *proof] if old & (old - 1) == 0 else proof
    if not path:
        raise VerificationFailed("the proof is too short")
    node, last = old - 1, new - 1
    while node & 1:
        node, last = node >> 1, last >> 1
    computed_old = computed_new = path[0]
    for sibling, on_left in _sides(node, last, path[1:]):
        if on_left:
            computed_old = node_hash(sibling, computed_old)
            computed_new = node_hash(sibling, computed_new)
        else:
            computed_new = node_hash(computed_new, sibling)
    _check_root(f"the proof, at size {old},", computed_old, old_root)
    _check_root(f"the proof, at size {new},", computed_new, new_root)


def _split(start: int, stop: int) -> int:
    return start + (1 << ((stop - start - 1).bit_length() - 1))


def _hash_nodes(nodes: list[tuple[int, int]], read: ReadHashes) -> list[bytes]:
    parts = [subtrees(start, stop) for start, stop in nodes]
    hashes = iter(read([subtree for part in parts for subtree in part]))
    return [fold([next(hashes) for _ in part]) for part in parts]


def _sides(node: int, last: int, path: Sequence[bytes]) -> list[tuple[bytes, bool]]:
    """Each hash of a path from `node` to the root, and whether it lies on the left."""
    sides = []
    for sibling in path:
        if last == 0:
            raise VerificationFailed("the proof is too long")
        on_left = bool(node & 1) or node == last
        sides.append((sibling, on_left))
        while on_left and node and not node & 1:
            node, last = node >> 1, last >> 1
        node, last = node >> 1, last >> 1
    if last:
        raise VerificationFailed("the proof is too short")
    return sides


def _check_lengths(*hashes: bytes) -> None:
    for digest in hashes:
        if len(digest) != HASH_BYTES:
            raise VerificationFailed(f"a hash has {len(digest)} bytes, not {HASH_BYTES}")


def _check_root(what: str, computed: bytes, expected: bytes) -> None:
    if computed != expected:
        raise VerificationFailed(f"{what} gives the root {computed.hex()}, not {expected.hex()}")
