"""What a log and a witness say to each other (c2sp.org/tlog-witness), and what that proves."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64, times
from deedlog.policy import Policy
from deedlog.proofs import DECIMAL, Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.cosignatures import cosigned_at
from deedlog.tlog.notes import Note, VerifierKey

SIZE_TYPE = "text/x.tlog.size"
MAX_MESSAGE_BYTES = 64 << 10
_REQUEST = re.compile(rf"old ({DECIMAL})\n((?:[^\n]+\n){{0,63}})\n")


@dataclass(frozen=True)
class AddCheckpoint:
    """A log's request for a cosignature."""

    old: int
    proof: Sequence[bytes]
    checkpoint: str

    def __str__(self) -> str:
        hashes = "".join(f"{b64.encode(digest)}\n" for digest in self.proof)
        return f"old {self.old}\n{hashes}\n{self.checkpoint}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _REQUEST.match(text)
        if not match:
            raise InvalidInput(
                "the body is 'old N', up to 63 hashes, a blank line and a checkpoint"
            )
        lines = match[2].split("\n")[:-1]
        proof = [b64.decode(line, "a proof's hash", merkle.HASH_BYTES) for line in lines]
        return cls(int(match[1]), proof, text[match.end() :])


@dataclass(frozen=True)
class Sighting:
    """A cosignature on the log's first `size` records.

    If `time` is None, its key is unknown and nothing was verified.
    """

    witness: str
    size: int
    time: str | None  # None if the verifier has no key for this witness, so nothing was checked


@dataclass(frozen=True)
class Witnessed:
    """The cosignatures found, and how many records a quorum of witnesses has cosigned."""

    sightings: list[Sighting]
    quorum_size: int | None  # how many records the quorum has seen, if the policy has one


def check_witnesses(notes: Iterable[str], policy: Policy, needed: int) -> Witnessed:
    """List the checkpoints' cosignatures, and verify those by the policy's witnesses.

    The caller must have checked that the checkpoints are of the log's history.
    """
    trusted = [witness.key for witness in policy.witnesses.values()]
    sightings = []
    seen: dict[VerifierKey, int] = {}
    for text in notes:
        note, checkpoint = Note.parse(text), Checkpoint.unverified(text)
        for key in trusted:
            if time := cosigned_at(note, key):
                sightings.append(Sighting(key.name, checkpoint.size, times.normalise(time)))
                seen[key] = max(checkpoint.size, seen.get(key, 0))
        sightings += [
            Sighting(signature.name, checkpoint.size, None)
            for signature in note.signatures
            if signature.name != checkpoint.origin and not any(map(signature.claims, trusted))
        ]

    def past(size: int) -> list[VerifierKey]:
        return [key for key in seen if seen[key] >= size]

    if policy.is_met(()):
        return Witnessed(sightings, None)
    if not policy.is_met(past(needed)):
        names = ", ".join(key.name for key in past(needed))
        raise VerificationFailed(
            f"the policy's quorum {policy.quorum!r} is not met: "
            f"{f'only {names}' if names else 'none of its witnesses'} "
            f"cosigned a checkpoint that covers record {needed - 1}"
        )
    return Witnessed(sightings, max(size for size in seen.values() if policy.is_met(past(size))))
