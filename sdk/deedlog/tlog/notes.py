"""Signed notes and the keys that check them: c2sp.org/signed-note."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format import b64
from deedlog.io.text import UNDECODED, decode_text
from deedlog.keys import KEY_BYTES, SigningKey, is_signed

ED25519, ML_DSA = 0x01, 0x06
_ML_DSA_KEY_BYTES = 1312
MAX_SIGNATURES = 100

_KEY_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_VERIFIER_KEY = re.compile(rf"({_KEY_NAME})\+([0-9a-f]{{8}})\+(\S+)")
_SIGNATURE_LINE = re.compile(rf"— ({_KEY_NAME}) (\S+)")
_FORBIDDEN = re.compile("[\x00-\x09\x0b-\x1f]")
_RECODED = "; was the file saved in another encoding than UTF-8?"


@dataclass(frozen=True)
class VerifierKey:
    """A named public key. As text it is `name+id+base64`."""

    name: str
    public: bytes
    algorithm: int = ED25519

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + self._typed_key).digest()[:4]

    @property
    def _typed_key(self) -> bytes:
        return bytes([self.algorithm]) + self.public

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64.encode(self._typed_key)}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _VERIFIER_KEY.fullmatch(text.strip())
        if not match:
            raise InvalidInput("a verifier key has the form name+id+base64")
        is_long = b64.decode(match[3], "the verifier key")[0] == ML_DSA
        size = _ML_DSA_KEY_BYTES if is_long else KEY_BYTES
        typed_key = b64.decode(match[3], "the verifier key", 1 + size)
        key = cls(match[1], typed_key[1:], typed_key[0])
        if key.id.hex() != match[2]:
            raise InvalidInput("the verifier key's id does not match its name and key")
        return key


@dataclass(frozen=True)
class Signature:
    """One signature line of a note: the signer's name, its key's id, and the signature."""

    name: str
    key_id: bytes
    value: bytes

    def __str__(self) -> str:
        return f"— {self.name} {b64.encode(self.key_id + self.value)}\n"

    def claims(self, key: VerifierKey) -> bool:
        return self.name == key.name and self.key_id == key.id


@dataclass(frozen=True)
class Note:
    """A note as it was read. Its text means nothing until `verify` has passed."""

    text: str
    signatures: tuple[Signature, ...]

    def __str__(self) -> str:
        return f"{self.text}\n{''.join(map(str, self.signatures))}"

    @classmethod
    def sign(cls, text: str, name: str, key: SigningKey) -> Self:
        signature = Signature(name, VerifierKey(name, key.public).id, key.sign(text.encode()))
        return cls(text, (signature,))

    @classmethod
    def parse(cls, note: str) -> Self:
        if _FORBIDDEN.search(note):
            raise InvalidInput("a signed note cannot hold control characters, such as CR")
        if UNDECODED.search(note):
            raise InvalidInput(f"a signed note holds bytes that are not text{_RECODED}")
        text, blank, block = note.rpartition("\n\n")
        if not blank or not block.endswith("\n"):
            raise InvalidInput("a signed note is text, a blank line and lines of signatures")
        lines = block[:-1].split("\n")
        if len(lines) > MAX_SIGNATURES:
            raise InvalidInput(f"a signed note has at most {MAX_SIGNATURES} signatures")
        return cls(text + "\n", tuple(map(_parse_signature, lines)))

    def verify(self, keys: Iterable[VerifierKey]) -> list[VerifierKey]:
        """Return the `keys` that signed. Other signatures are ignored; a bad one fails the note."""
        signers = []
        for key in keys:
            claims = [signature for signature in self.signatures if signature.claims(key)]
            if key.algorithm != ED25519 or not claims:
                continue
            if not all(is_signed(key.public, self.text.encode(), claim.value) for claim in claims):
                raise VerificationFailed(f"the signature of {key.name} does not match the note")
            signers.append(key)
        if not signers:
            raise VerificationFailed("the note is not signed by a trusted key")
        return signers


def saved_note(raw: bytes) -> str:
    """A note from a file, without what editors do to line ends and margins. Empty stays empty."""
    lines = re.split("\r\n?|\n", decode_text(raw).strip())
    return "".join(f"{line.strip()}\n" for line in lines).lstrip()


def _parse_signature(line: str) -> Signature:
    match = _SIGNATURE_LINE.fullmatch(line)
    raw = b64.decode(match[2], "a note's signature") if match else b""
    if not match or len(raw) < 5:
        why = "" if line.startswith("—") else _RECODED
        raise InvalidInput(f"a note's signature line has the form '— name base64'{why}")
    return Signature(match[1], raw[:4], raw[4:])
