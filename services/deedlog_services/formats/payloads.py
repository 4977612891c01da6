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
    """Parse text that holds a JSON object or array. Any other value is returned unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            strictjson.check_nesting(value, _MAX_NESTING)
            return strictjson.loads(value)
        except InvalidInput:
            pass
    return value


def as_list(value: Any) -> list[Any]:
    """A list unchanged, an empty list for None, and any other value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def failure_in(output: Any) -> Literal["stated", "guessed"] | None:
    """How a tool's output shows failure: "stated" by a flag such as MCP's, or "guessed".

    A guess is output that only reads like an error. None means that nothing suggests a failure.
    """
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
    """A tool's output as text: a string or a single text part as it is, and the rest as JSON."""
    match output:
        case None:
            return ""
        case str():
            return output
        case [{"text": str(text)}]:
            return text
    return strictjson.dumps(output).decode()


def decoded(value: Any) -> Any:
    """Like `parsed`, but also decodes a JSON string or `null`, as some programs write them."""
    if isinstance(value, str) and (value.startswith('"') or value == "null"):
        with contextlib.suppress(InvalidInput):
            return parsed(strictjson.loads(value))
    return parsed(value)
