"""A witness's timestamped Ed25519 signature on a checkpoint: c2sp.org/tlog-cosignature."""

from datetime import UTC, datetime

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.keys import SIGNATURE_BYTES, SigningKey, is_signed
from deedlog.tlog.notes import Note, Signature, VerifierKey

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
    """When this witness cosigned the note, or None if it did not. A bad cosignature fails."""
    seconds = []
    for signature in (each for each in note.signatures if each.claims(key)):
        time, value = int.from_bytes(signature.value[:_TIME_BYTES]), signature.value[_TIME_BYTES:]
        is_well_formed = len(value) == SIGNATURE_BYTES and time <= _LAST_SECOND
        if not (is_well_formed and is_signed(key.public, _message(note.text, time), value)):
            raise VerificationFailed(f"the cosignature of {key.name} does not match the checkpoint")
        seconds.append(time)
    return datetime.fromtimestamp(min(seconds), UTC) if seconds else None


def _message(text: str, time: int) -> bytes:
    return f"cosignature/v1\ntime {time}\n{text}".encode()
