"""Stand-ins for people's names, since an envelope can never be erased."""

import hmac
import unicodedata

from deedlog.errors import Misconfigured

_MIN_SECRET_BYTES = 16
_CONTEXT = b"deedlog/pseudonym/v1\n"


def pseudonym(name: object, secret: bytes | str) -> str:
    """A stand-in for a person's name, which is the same for the same name and secret.

    Without the secret, no guess can be tested.
    """
    key = secret.encode() if isinstance(secret, str) else secret
    if len(key) < _MIN_SECRET_BYTES:
        raise Misconfigured(
            f"a pseudonym's secret needs at least {_MIN_SECRET_BYTES} bytes; "
            "make one with secrets.token_hex()"
        )
    spelling = unicodedata.normalize("NFC", str(name)).encode(errors="backslashreplace")
    return f"person:{hmac.digest(key, _CONTEXT + spelling, 'sha256')[:16].hex()}"
