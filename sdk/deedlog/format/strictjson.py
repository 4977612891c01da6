"""JSON that loses nothing on the way in and is strict on the way out.

Integers of any size stay exact, NUL and lone surrogates survive, a bare NaN or Infinity becomes
that word in a string, and a repeated key is an error, since readers disagree on which one counts.
"""

import json
import math
import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from pydantic_core import from_json, to_json

from deedlog.errors import InvalidInput, TooLarge

MAX_NESTING = 128
MAX_PARTS = 4_000_000  # each takes two bytes to send, and a hundred to hold
# Python converts between text and int in quadratic time, and refuses past 4,300 digits.
_MAX_INT_DIGITS = 4000
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'  # to its closing quote, or the end of its line
TOKEN = re.compile(_STRING + r"|[\[\]{},]")
_NO_BRACKET = re.compile(rf'(?:{_STRING}|[^"\[\]{{}}]++)++')
_DEEPER = {"[": 1, "{": 1, "]": -1, "}": -1}


@dataclass(frozen=True, slots=True)
class Number:
    """A number that neither `int` nor `float` can hold, kept as it was written."""

    text: str

    def __str__(self) -> str:
        return self.text


def _int(text: str) -> int | Number:
    return int(text) if len(text) <= _MAX_INT_DIGITS else Number(text)


def _float(text: str) -> float | Number:
    value = float(text)
    return value if math.isfinite(value) else Number(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) != len(pairs):
        from deedlog.events import FIELDS

        # A rejection's reason is kept for ever, and any other key may be content.
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        named = f"the key {key!r}" if key in (*FIELDS, "data") else "a key"
        raise InvalidInput(f"{named} is repeated in one object")
    return value


def _refuse_constant(word: str) -> None:
    raise InvalidInput(f"a bare {word} is not strict JSON")


_HOOKS: dict[str, Any] = {"parse_int": _int, "parse_float": _float, "object_pairs_hook": _object}
DECODER = json.JSONDecoder(parse_constant=str, **_HOOKS)
_STRICT_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, **_HOOKS)
_FORM: dict[str, Any] = {"ensure_ascii": False, "allow_nan": False}
_ENCODER = json.JSONEncoder(separators=(",", ":"), **_FORM)


def loads(document: bytes | str, *, strict: bool = False) -> Any:
    """Parse one UTF-8 document. With `strict`, a bare NaN or Infinity is an error."""
    try:
        text = document if isinstance(document, str) else document.decode()
        return (_STRICT_DECODER if strict else DECODER).decode(text)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON: {error.msg} at character {error.pos + 1}") from None
    except RecursionError:
        raise too_deep() from None


def loads_compact(document: bytes) -> Any:
    """Parse a document as `loads` does, but more quickly if it is short and has no white space."""
    if len(document) < _MAX_INT_DIGITS:
        with suppress(ValueError):
            value = from_json(document, allow_inf_nan=False)
            # What is written back to the same bytes has lost no repeated key and no digit.
            if to_json(value) == document:
                return value
    return loads(document)


def dumps(value: Any, *, indent: int | None = None) -> bytes:
    """Serialise as strict UTF-8 JSON, on one line unless `indent` is given."""
    try:
        text = _dumps_with_numbers(value, indent) if indent else _ENCODER.encode(value)
    except TypeError:
        text = _dumps_with_numbers(value, indent)
    # Python's escape for a lone surrogate is JSON's too.
    return text.encode(errors="backslashreplace")


def _dumps_with_numbers(value: Any, indent: int | None) -> str:
    mark = secrets.token_hex(16)

    def stand_in(number: object) -> str:
        if not isinstance(number, Number):
            raise TypeError(f"{type(number).__name__} is not a JSON value")
        return mark + number.text

    separators = (",", ": " if indent else ":")
    text = json.dumps(value, default=stand_in, indent=indent, separators=separators, **_FORM)
    return re.sub(f'"{mark}([^"]*)"', r"\1", text)


def fingerprint(value: Any) -> bytes:
    """Bytes that are equal for equal values: key order and 1 against 1.0 do not count."""

    def ordered(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: ordered(item[key]) for key in sorted(item)}
        if isinstance(item, list | tuple):
            return [ordered(member) for member in item]
        return int(item) if isinstance(item, float) and item.is_integer() else item

    return dumps(ordered(value))


def check_nesting(text: str, limit: int = MAX_NESTING) -> None:
    if _count_opening_brackets(text) > limit:
        steps = map(_DEEPER.__getitem__, _NO_BRACKET.sub("", text))
        if limit + 1 in accumulate(steps):
            raise too_deep()


def check_parts(text: str) -> None:
    """Refuse, without parsing it, a request that would take far more memory than its size."""
    if (
        _count_opening_brackets(text) > MAX_PARTS
        and _count_opening_brackets(re.sub(_STRING, "", text)) > MAX_PARTS
    ):
        raise too_many_parts()


def too_many_parts() -> TooLarge:
    return TooLarge(f"the request is past the limit of {MAX_PARTS:,} objects and lists")


def _count_opening_brackets(text: str) -> int:
    return text.count("{") + text.count("[")


def too_deep() -> InvalidInput:
    return InvalidInput(f"nesting is deeper than the limit of {MAX_NESTING}")


def given(**values: Any) -> dict[str, Any]:
    """The keyword arguments that are not None, so that the receiver's defaults hold for
    the rest.
    """
    return {name: value for name, value in values.items() if value is not None}
