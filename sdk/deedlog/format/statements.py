"""The statement: an event's envelope with a salted commitment to its content.

The ledger builds the statement of a plain event. A signing publisher builds its own, and the
ledger stores those bytes untouched.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Protocol

from deedlog.errors import InvalidInput, TooLarge
from deedlog.events import MAX_ENVELOPE_BYTES, MAX_EVENT_BYTES, Event, parse_event
from deedlog.format import b64, strictjson
from deedlog.keys import KEY_BYTES, SIGNATURE_BYTES, SigningKey, is_signed

SALT_BYTES = 16
_SIGNING_CONTEXT = b"deedlog/statement/v1\n"
_SIGNED_FORM = {
    "statement": None,
    "salt": SALT_BYTES,
    "content": None,
    "key": KEY_BYTES,
    "signature": SIGNATURE_BYTES,
}


class Codec(Protocol):
    """A JSON codec: `strictjson`, or a quicker module that gives the same values and refusals."""

    def loads(self, document: bytes, *, strict: bool = False) -> Any: ...

    def dumps(self, value: Any) -> bytes: ...


@dataclass(slots=True)
class Submission:
    """A well-formed event, ready to be recorded. Parsing does not check its signature."""

    event: Event
    statement: bytes
    salt: bytes
    content: bytes
    key: bytes | None = None
    signature: bytes | None = None
    log: str | None = None
    verified: bool = False  # set by whoever has found the signature good


def commit(salt: bytes, content: bytes) -> str:
    return sha256(salt + content).hexdigest()


def is_signed_statement(statement: bytes, key: bytes, signature: bytes) -> bool:
    return is_signed(key, _SIGNING_CONTEXT + statement, signature)


def sign_event(event: Mapping[str, Any], key: SigningKey, origin: str) -> dict[str, str]:
    """The signed form of an event, good only in the ledger whose origin is `origin`."""
    built = _build(event, {"log": origin}, strictjson)
    signature = key.sign(_SIGNING_CONTEXT + built.statement)
    parts = (built.statement, built.salt, built.content, key.public, signature)
    return dict(zip(_SIGNED_FORM, map(b64.encode, parts), strict=True))


def is_signed_form(value: object) -> bool:
    return isinstance(value, dict) and "statement" in value and "episode" not in value


def parse_submission(value: object, codec: Codec = strictjson) -> Submission:
    """Check the form and the limits of a plain or a signed event."""
    if isinstance(value, dict) and is_signed_form(value):
        return _parse_signed_form(value, codec)
    return _build(value, {}, codec)


def too_large(size: int, limit: int = MAX_EVENT_BYTES) -> TooLarge:
    name = "4 MiB" if limit >= MAX_EVENT_BYTES else f"{limit:,} (the NATS server's max_payload)"
    return TooLarge(
        f"the event has {size:,} bytes, past the limit of {name}; "
        "keep large content elsewhere and name it as an artifact"
    )


def _build(fields: object, extra: dict[str, str], codec: Codec) -> Submission:
    event, data = parse_event(fields)
    salt = os.urandom(SALT_BYTES)
    content = b"" if data is None else codec.dumps(data)
    stated = event.fields()
    stated.update(extra, commitment=commit(salt, content))
    statement = codec.dumps(stated)
    _check_sizes(statement, content)
    return Submission(event, statement, salt, content)


def _parse_signed_form(form: dict[str, Any], codec: Codec) -> Submission:
    if form.keys() != _SIGNED_FORM.keys():
        raise InvalidInput(f"a signed event has exactly the fields {', '.join(_SIGNED_FORM)}")
    statement, salt, content, key, signature = [
        b64.decode(form[name], f"'{name}'", length) for name, length in _SIGNED_FORM.items()
    ]
    _check_sizes(statement, content)
    if b"\n" in statement:
        raise InvalidInput("a statement cannot hold a line feed")
    fields = codec.loads(statement, strict=True)
    if not isinstance(fields, dict) or "data" in fields:
        raise InvalidInput("a statement is a JSON object without 'data'")
    strictjson.check_nesting(statement.decode())
    if fields.pop("commitment", None) != commit(salt, content):
        raise InvalidInput("'commitment' is not the hex SHA-256 of the salt and the content")
    log = fields.pop("log", None)
    if not isinstance(log, str):
        raise InvalidInput("a signed statement must give the ledger's origin in 'log'")
    if content:
        if not isinstance(codec.loads(content), dict):
            raise InvalidInput("'content' must be a JSON object, or empty")
        strictjson.check_nesting(content.decode(), strictjson.MAX_NESTING - 1)
    return Submission(parse_event(fields)[0], statement, salt, content, key, signature, log)


def _check_sizes(statement: bytes, content: bytes) -> None:
    if len(statement) > MAX_ENVELOPE_BYTES:
        raise TooLarge(
            f"the envelope has {len(statement):,} bytes, past the limit of 32 KiB; "
            "large values belong in 'data'"
        )
    if len(statement) + len(content) > MAX_EVENT_BYTES:
        raise too_large(len(statement) + len(content))
