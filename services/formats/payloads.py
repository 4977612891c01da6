"""Reads the inputs and outputs of tools, which other programs pass around as text."""

import re
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson

_MAX_NESTING = 64
_ERROR_TEXT = re.compile(
    r"\s*(?:(?P<kind>[A-Z]\w{0,60}(?:Error|Exception))\s*[:(]"
    r"|(?i:error|exception)(?:\s*:|\s*$| (?:executing|while|in|calling|running|occurred)\b)"
    r"|Traceback \(most recent call last\)|An error occurred)"
)


def parsed(value: Any) -> Any:
    """The object or array that a text spells as JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            strictjson.check_nesting(value, _MAX_NESTING)
            return strictjson.loads(value)
        except InvalidInput:
            pass
    return value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def reads_as_error(output: Any) -> bool:
    """Whether a result that carries no status looks like a failure. This is a guess."""
    match parsed(output):
        case str(text) | [{"text": str(text)}]:
            return _ERROR_TEXT.match(text) is not None
        case {"error": error}:
            return bool(error)
        case {"status": "error"} | {"success": False}:
            return True
    return False


def error_kind(text: str) -> str | None:
    """The class of exception that a text begins with."""
    found = _ERROR_TEXT.match(text)
    return found["kind"] if found else None
