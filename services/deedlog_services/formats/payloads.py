"""Reads the inputs and outputs of tools, which other programs pass around as text."""

import contextlib
import re
from typing import Any, Literal

from deedlog.errors import InvalidInput
from deedlog.format import strictjson

_MAX_NESTING = 64
_ERROR_TEXT = re.compile(
    r"\s*(?:(?P<kind>[A-Z]\w{0,60}(?:Error|Exception))\s*[:(]"
    r"|(?i:error|exception)(?:\s*:|\s*$| (?:executing|while|in|calling|running|occurred)\b)"
    r"|Traceback \(most recent call last\)|An error occurred|apply_patch verification failed)"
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


def failure_in(output: Any) -> Literal["stated", "guessed"] | None:
    """Whether a result says that its call failed, as MCP's does, or only reads so."""
    match parsed(output):
        case {"isError": True} | {"is_error": True}:
            return "stated"
        case str(text) | [{"text": str(text)}]:
            return "guessed" if _ERROR_TEXT.match(text) else None
        case {"error": error}:
            return "guessed" if error else None
        case {"status": "error"} | {"success": False}:
            return "guessed"
    return None


def error_kind(text: str) -> str | None:
    """The class of exception that a text begins with."""
    found = _ERROR_TEXT.match(text)
    return found["kind"] if found else None


def as_text(output: Any) -> str:
    match output:
        case None:
            return ""
        case str():
            return output
        case [{"text": str(text)}]:
            return text
    return strictjson.dumps(output).decode()


def decoded(value: Any) -> Any:
    """As `parsed`, for a program that also spells a plain text as JSON."""
    if isinstance(value, str) and (value.startswith('"') or value == "null"):
        with contextlib.suppress(InvalidInput):
            return parsed(strictjson.loads(value))
    return parsed(value)
