"""Checkpoints (c2sp.org/tlog-checkpoint) and proofs of inclusion (c2sp.org/tlog-proof).

A proof is only ever checked against a root that a key of the verifier's own has signed.
"""

import re
from dataclasses import dataclass
from typing import Self

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64
from deedlog.tlog import merkle
from deedlog.tlog.notes import Note, VerifierKey

DECIMAL = r"0|[1-9][0-9]{0,18}"
_CHECKPOINT = re.compile(rf"([^\n]+)\n({DECIMAL})\n([^\n]+)\n((?:[^\n]+\n)*)")
_PROOF_HEADER = "c2sp.org/tlog-proof@v1\n"
_PROOF = re.compile(
    rf"{re.escape(_PROOF_HEADER)}(?:extra [^\n]*\n)?index ({DECIMAL})\n((?:[^\n]+\n){{0,64}})\n"
)


@dataclass(frozen=True)
class Checkpoint:
    """The state of a log at one size: its origin, that size, and its tree's root hash."""

    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64.encode(self.root)}\n"

    @classmethod
    def unverified(cls, note: str, *, extended: bool = False) -> Self:
        """What a signed checkpoint claims, with no signature checked.

        With `extended` it may have extension lines, which Deedlog's own never have.
        """
        match = _CHECKPOINT.fullmatch(Note.parse(note).text)
        if not match or (match[4] and not extended):
            raise InvalidInput("a checkpoint has three lines: origin, size and root hash")
        return cls(match[1], int(match[2]), b64.decode(match[3], "the root", merkle.HASH_BYTES))


def verify_checkpoint(note: str, key: VerifierKey | str) -> Checkpoint:
    key = VerifierKey.parse(key) if isinstance(key, str) else key
    checkpoint = Checkpoint.unverified(note)
    if checkpoint.origin != key.name:
        raise VerificationFailed(
            f"the checkpoint is of the log {checkpoint.origin!r}, but the key is of {key.name!r}"
        )
    Note.parse(note).verify([key])
    return checkpoint


@dataclass(frozen=True)
class InclusionProof:
    """The hashes that show that one record is in the log, with their signed checkpoint."""

    index: int
    hashes: tuple[bytes, ...]
    checkpoint: str

    def __str__(self) -> str:
        hashes = "".join(f"{b64.encode(digest)}\n" for digest in self.hashes)
        return f"{_PROOF_HEADER}index {self.index}\n{hashes}\n{self.checkpoint}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _PROOF.match(text)
        if not match:
            raise InvalidInput(f"not a proof in the form {_PROOF_HEADER.strip()}")
        hashes = tuple(b64.decode(line, "a proof's hash") for line in match[2].split("\n")[:-1])
        return cls(int(match[1]), hashes, text[match.end() :])


def verify_proof(proof: str, leaf: bytes, key: VerifierKey | str) -> Checkpoint:
    """Check that `leaf` is in the log of `key`. Returns the checkpoint that holds it."""
    parsed = InclusionProof.parse(proof)
    checkpoint = verify_checkpoint(parsed.checkpoint, key)
    merkle.verify_inclusion(
        merkle.leaf_hash(leaf), parsed.index, checkpoint.size, parsed.hashes, checkpoint.root
    )
    return checkpoint
