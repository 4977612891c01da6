"""A witness's timestamped signature on a checkpoint: c2sp.org/tlog-cosignature.

Ours are Ed25519. Those of others may be ML-DSA-44.
"""

from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.keys import SigningKey, is_signed
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import ML_DSA, Note, Signature, VerifierKey

COSIGNATURE = 0x04
_TIME_BYTES = 8
_LAST_SECOND = 253_402_300_799  # of the year 9999


def witness_key(name: str, key: SigningKey) -> VerifierKey:
    try:
        found = VerifierKey(name, key.public, COSIGNATURE)
        if VerifierKey.parse(str(found)) == found:
            return found
    except (InvalidInput, UnicodeEncodeError):
        pass
    raise InvalidInput("a witness's name is text without spaces or '+', such as audit.example/w1")


def cosign(text: str, name: str, key: SigningKey, time: int) -> Signature:
    value = time.to_bytes(_TIME_BYTES) + key.sign(_message(text, time))
    return Signature(name, witness_key(name, key).id, value)


def cosigned_at(note: Note, key: VerifierKey) -> datetime | None:
    """When this witness cosigned the note, or None if it did not say. A bad cosignature fails."""
    seconds = min(filter(None, times_signed(note, key)), default=None)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def times_signed(note: Note, key: VerifierKey) -> list[int]:
    """The time in each of this key's cosignatures. 0 says that the signer gives none."""
    seconds = []
    for signature in (candidate for candidate in note.signatures if candidate.claims(key)):
        time, value = int.from_bytes(signature.value[:_TIME_BYTES]), signature.value[_TIME_BYTES:]
        if time > _LAST_SECOND or not _is_valid(note, key, time, value):
            raise VerificationFailed(f"the cosignature of {key.name} does not match the checkpoint")
        seconds.append(time)
    return seconds


def _is_valid(note: Note, key: VerifierKey, time: int, signature: bytes) -> bool:
    if key.algorithm != ML_DSA:
        return is_signed(key.public, _message(note.text, time), signature)
    tree = Checkpoint.unverified(str(note), extended=True)
    name, origin = key.name.encode(), tree.origin.encode()
    try:
        message = b"subtree/v1\n\0%c%b%b%c%b" % (
            len(name),
            name,
            time.to_bytes(8),
            len(origin),
            origin,
        )
        message += bytes(8) + tree.size.to_bytes(8) + tree.root  # it starts at leaf 0
        MLDSA44PublicKey.from_public_bytes(key.public).verify(signature, message)
    except (InvalidSignature, OverflowError, ValueError):
        return False
    return True


def _message(text: str, time: int) -> bytes:
    return f"cosignature/v1\ntime {time}\n{text}".encode()
