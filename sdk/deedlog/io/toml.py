"""Reads TOML files, in whichever Unicode encoding an editor saved them."""

import re
import tomllib
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.io.text import decode_text


def read_toml(raw: bytes) -> dict[str, Any]:
    """Parse a TOML file. An error never quotes the file, which may hold a secret."""
    text = decode_text(raw, strict=True)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"it is not TOML: {error}{_look_alike(text, str(error))}") from None
    except (ValueError, RecursionError):
        raise InvalidInput("a number in it is too long, or a list is nested too deeply") from None


def _look_alike(text: str, error: str) -> str:
    """Name a hard-to-see character at the error, such as a curly quote or no-break space."""
    at = re.search(r"at line (\d+), column (\d+)\)$", error)
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
    return "" if found.isascii() else f", where it has {found!a}"
