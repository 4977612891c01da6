"""The record, format 1: a leaf of two lines, with its erasable content beside it.

A `Record` holds the very bytes that were hashed, and parses them only when asked.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from json.encoder import encode_basestring as _quote
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from deedlog.answers.log import RecordBytes
from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.events import FIELDS, Count, Event, Value, describe, read_event
from deedlog.format import b64, strictjson
from deedlog.format.statements import SALT_BYTES, Submission, commit, is_signed_statement
from deedlog.keys import KEY_BYTES, SIGNATURE_BYTES
from deedlog.tlog import merkle

FORMAT = 1
_cached_leaf_bytes = 0  # the bytes of the longest leaf that is parsed only once

_V = TypeVar("_V")


class Header(Value):
    """The first line of a leaf, which the ledger writes: the record's place, time and signer."""

    index: Count
    recorded_at: str
    source: str
    seq: Count
    prev: str | None
    key: str | None = None
    signature: str | None = None


def build_leaf(
    submission: Submission, *, index: int, recorded_at: str, source: str, seq: int, prev: str | None
) -> bytes:
    header = (
        f'{{"v":{FORMAT},"index":{index},"recorded_at":{_quote(recorded_at)},'
        f'"source":{_quote(source)},"seq":{seq},"prev":{"null" if prev is None else _quote(prev)}'
    )
    if submission.key and submission.signature:
        key, signature = b64.encode(submission.key), b64.encode(submission.signature)
        header += f',"key":"{key}","signature":"{signature}"'
    return header.encode() + b"}\n" + submission.statement


@dataclass(frozen=True)
class Record:
    """One entry of the log: its permanent leaf, and its erasable content if that is here."""

    index: int
    leaf: bytes
    # Both are None where the content is erased, withheld or was not asked for.
    salt: bytes | None = None
    content: bytes | None = None

    @cached_property
    def hash(self) -> bytes:
        return merkle.leaf_hash(self.leaf)

    @property
    def statement_bytes(self) -> bytes:
        return self.leaf.partition(b"\n")[2]

    @property
    def is_span(self) -> bool:
        """Whether the record is a span.

        It is not parsed for this: half of a traced ledger's records are spans, which few read.
        """
        return b'"type":"span"' in self.leaf and b'"facts"' not in self.leaf

    @cached_property
    def header(self) -> Header:
        return (
            _cached_record(self.index, self.leaf)._header
            if len(self.leaf) < _cached_leaf_bytes
            else self._header
        )

    @cached_property
    def event(self) -> Event:
        return (
            _cached_record(self.index, self.leaf)._event
            if len(self.leaf) < _cached_leaf_bytes
            else self._event
        )

    @cached_property
    def _header(self) -> Header:
        fields = self._object(self.leaf.partition(b"\n")[0], "header")
        if fields.get("v") != FORMAT:
            raise InvalidInput(
                f"record {self.index} is not of format {FORMAT}; a newer Deedlog may read it"
            )
        return self._validate(Header.model_validate, fields)

    @cached_property
    def statement(self) -> dict[str, Any]:
        return self._object(self.statement_bytes, "statement")

    @cached_property
    def _event(self) -> Event:
        return self._validate(read_event, self._object(self.statement_bytes, "statement"))

    @cached_property
    def data(self) -> dict[str, Any]:
        """The event's content; empty where it had none, or `content` is None."""
        return self._object(self.content, "content") if self.content else {}

    def verify_content(self) -> None:
        """Check that the content, if it is here, is what the leaf committed to."""
        if self.content is None and self.salt is None:
            return
        if (
            self.content is None
            or self.salt is None
            # A salt of any length would let bytes move between it and the content.
            or len(self.salt) != SALT_BYTES
            or commit(self.salt, self.content) != self.statement.get("commitment")
        ):
            raise VerificationFailed(f"the content of record {self.index} is not what was recorded")

    def verify_signature(self, origins: Collection[str]) -> bytes | None:
        """The key that signed it, if any did, for a ledger with one of these origins."""
        header = self.header
        if header.key is None and header.signature is None:
            return None
        key = b64.decode(header.key, "its key", KEY_BYTES)
        signature = b64.decode(header.signature, "its signature", SIGNATURE_BYTES)
        if self.statement.get("log") not in tuple(origins):
            raise VerificationFailed("it was signed for another ledger")
        if not is_signed_statement(self.statement_bytes, key, signature):
            raise VerificationFailed("its signature does not match its statement")
        return key

    def event_json(self) -> dict[str, Any]:
        """The event as its publisher could send it again."""
        known = {*FIELDS, "commitment", "log"}
        unknown = {name: value for name, value in self.statement.items() if name not in known}
        return self.event.fields() | unknown | ({"data": self.data} if self.content else {})

    def to_json(self, *, event: bool = True) -> RecordBytes:
        found: RecordBytes = {
            "index": self.index,
            "leaf": b64.encode(self.leaf),
            "salt": None if self.salt is None else b64.encode(self.salt),
            "content": None if self.content is None else b64.encode(self.content),
        }
        return {**found, "event": self.event_json()} if event else found

    @classmethod
    def from_json(cls, fields: object) -> Self:
        """Read what `to_json` wrote. Its `event` is only a convenience, and is not used."""
        if not isinstance(fields, Mapping) or type(fields.get("index")) is not int:
            raise InvalidInput("a record is an object with 'index' and 'leaf'")
        index = fields["index"]
        salt, content = (
            None if fields.get(name) is None else b64.decode(fields[name], f"{name} {index}")
            for name in ("salt", "content")
        )
        return cls(index, b64.decode(fields.get("leaf"), f"leaf {index}"), salt, content)

    def _object(self, document: bytes, part: str) -> dict[str, Any]:
        try:
            fields = strictjson.loads_compact(document)
        except InvalidInput as error:
            raise InvalidInput(f"the {part} of record {self.index}: {error}") from None
        if not isinstance(fields, dict):
            raise InvalidInput(f"the {part} of record {self.index} is not a JSON object")
        return fields

    def _validate(self, read: Callable[[dict[str, Any]], _V], fields: dict[str, Any]) -> _V:
        try:
            return read(fields)
        except ValidationError as error:
            raise InvalidInput(f"record {self.index}: {describe(error)}") from None


@lru_cache(4096)
def _cached_record(index: int, leaf: bytes) -> Record:
    return Record(index, leaf)


def remember_envelopes() -> None:
    """Cache parsed envelopes, for a process that reads each record several times in a row."""
    global _cached_leaf_bytes
    _cached_leaf_bytes = 3000
