"""Turns any Python value into JSON, without raising, and cuts what is too large.

Whatever is changed beyond its spelling is marked by a key that begins `deedlog.`.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Mapping, MappingView, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import sha256
from pathlib import PurePath
from typing import Any
from uuid import UUID

from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import b64, strictjson

CUT = "deedlog.cut"
OMITTED = "deedlog.omitted"
_MAX_DEPTH = strictjson.MAX_NESTING - 8  # room for the event and the marks around a value
_MAX_MEMBERS = MAX_EVENT_BYTES // 2  # more than this cannot fit in an event
_SMALL_INT = 1 << 64
_MARK_BYTES = 160


def plain(value: object) -> Any:
    """A copy of `value` made of JSON's types, so later changes to it are not seen."""
    return value if type(value) is str else _JsonCopier().copy(value)


def text_of(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


class _JsonCopier:
    """Copies one Python value into JSON's types, within limits on its depth and size."""

    __slots__ = ("_budget", "_path")

    def __init__(self) -> None:
        self._path: set[int] = set()
        self._budget = _MAX_MEMBERS

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            # `str` refuses an integer of thousands of digits, and `Decimal` does not.
            return value if abs(value) < _SMALL_INT else strictjson.Number(str(Decimal(value)))
        if kind is float:
            return value if math.isfinite(value) else str(Decimal(value))
        if id(value) in self._path:
            return {OMITTED: "a cycle"}
        if len(self._path) >= _MAX_DEPTH:
            return {OMITTED: "nested too deep"}
        if self._budget < 0:
            return {OMITTED: "too many values"}
        self._path.add(id(value))
        try:
            return self._members(value) if kind is dict else self._object(value)
        except Exception as error:
            return {OMITTED: f"reading a {kind.__name__} raised {type(error).__name__}"}
        finally:
            self._path.discard(id(value))

    def _members(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        self._budget -= len(mapping)
        copied: dict[str, Any] = {}
        for key, value in list(mapping.items()):
            name = key if type(key) is str else self._key(key)
            while name in copied:  # such as 1 and "1"; the ledger refuses a repeated key
                name += "'"
            copied[name] = value if type(value) is str else self.copy(value)
        return copied

    def _key(self, key: object) -> str:
        copied = self.copy(key)
        return copied if isinstance(copied, str) else strictjson.dumps(copied).decode()

    def _object(self, value: Any) -> Any:
        if isinstance(value, list | tuple | deque | Set | MappingView):
            members = list(value)  # type: ignore[arg-type]
            self._budget -= len(members)
            copied = [self.copy(member) for member in members]
            is_set = isinstance(value, set | frozenset)
            return sorted(copied, key=strictjson.dumps) if is_set else copied
        if isinstance(value, Mapping):
            return self._members(value)
        simpler = _simpler(value)
        return self._members(simpler) if type(simpler) is dict else self.copy(simpler)


def _simpler(value: Any) -> Any:
    """A simpler value to record for an object that JSON has no type for.

    No iterator is consumed.
    """
    match value:
        case Enum():
            return value.value
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case float():
            return float(value)
        case strictjson.Number() | UUID() | Decimal() | PurePath():
            return str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes() | bytearray() | memoryview():
            return {"deedlog.base64": b64.encode(bytes(value))}
        case BaseException():
            return f"{type(value).__name__}: {text_of(value)}"
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        shown = (field.name for field in dataclasses.fields(kind) if field.repr)
        return {name: getattr(value, name) for name in shown}
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if hasattr(kind, "tolist"):
        if getattr(value, "nbytes", 0) <= 4 * MAX_EVENT_BYTES:
            return value.tolist()
        if hasattr(kind, "tobytes"):
            return {CUT: _measure(value.tobytes()), "head": repr(value)}
    return repr(value)


def encode(event: dict[str, Any], limit: int) -> bytes:
    """An event of plain values as JSON, with the largest parts of `data` cut to fit `limit`.

    An event that had to be cut counts what it lost in `dropped`. It is past the limit only if its
    envelope is.
    """
    whole = strictjson.dumps(event)
    if len(whole) <= limit or not event.get("data"):
        return whole
    data = event["data"]
    room = limit - len(strictjson.dumps(event | {"data": {}})) - _MARK_BYTES
    sizes = {key: len(strictjson.dumps({key: value})) for key, value in data.items()}
    shares = {}
    for left, key in zip(range(len(data), 0, -1), sorted(data, key=sizes.__getitem__), strict=True):
        shares[key] = min(sizes[key], room // left)
        room -= shares[key]
    large = [key for key in data if shares[key] < sizes[key]]
    kept = data | {key: _cut(data[key], shares[key] - len(strictjson.dumps(key))) for key in large}
    dropped = event.get("dropped", 0) + sum(not _is_cut(data[key]) for key in large)
    line = strictjson.dumps(event | {"data": kept, "dropped": dropped})
    if len(line) > limit:  # so many keys that even their marks do not fit
        kept = _cut(data, limit - len(strictjson.dumps(event | {"data": {}})) - _MARK_BYTES)
        line = strictjson.dumps(event | {"data": kept, "dropped": event.get("dropped", 0) + 1})
    return line


def content_bytes(value: object) -> bytes:
    """What a digest is taken of: bytes as they are, text as UTF-8, anything else as JSON."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace")
    return strictjson.dumps(plain(value))


def _is_cut(value: object) -> bool:
    return isinstance(value, dict) and CUT in value and isinstance(value.get("head"), str)


def _measure(content: bytes) -> dict[str, Any]:
    return {"bytes": len(content), "sha256": sha256(content).hexdigest()}


def _cut(value: Any, room: int) -> dict[str, Any]:
    if _is_cut(value):  # cut again, for a smaller bus: the digest stays that of the original
        mark, head = value[CUT], value["head"]
    else:
        head = value if isinstance(value, str) else strictjson.dumps(value).decode()
        mark = _measure(content_bytes(head))
    room = max(0, room - _MARK_BYTES)
    head = head[:room]
    while head and (size := len(strictjson.dumps(head))) > room:
        head = head[: len(head) * room // size]
    return {CUT: mark, "head": head}
