"""Ed25519 keys, and the files that hold the private ones."""

import os
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.io.files import write_atomically
from deedlog.io.text import decode_text

KEY_BYTES = 32
SIGNATURE_BYTES = 64


class SigningKey:
    """An Ed25519 private key, which signs events and checkpoints."""

    def __init__(self, seed: bytes | None = None) -> None:
        """Make the key with this 32-byte seed or, without a seed, a new random key."""
        seed = os.urandom(KEY_BYTES) if seed is None else seed
        if len(seed) != KEY_BYTES:
            raise InvalidInput(f"a key's seed has {KEY_BYTES} bytes, not {len(seed)}")
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = self._key.public_key().public_bytes_raw()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)

    def save(self, path: str | Path) -> None:
        """Write the key as PKCS #8 PEM, readable only by its owner."""
        pem = self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        write_atomically(Path(path), pem)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            pem = decode_text(Path(path).read_bytes()).encode(errors="replace")
            key = serialization.load_pem_private_key(pem, password=None)
        except OSError as error:
            raise Misconfigured(f"cannot read the key {path}: {error.strerror}") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise Misconfigured(f"{path} is not an unencrypted Ed25519 private key in PEM")
        return cls(key.private_bytes_raw())


def is_signed(public: bytes, message: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True
