"""Reads the fields of a Python value that a framework saved as `str(result)`.

Both `{'returncode': 3, 'stderr': 'locked'}` and `CompletedProcess(returncode=3, stderr='locked')`
give the same two fields. The text is only scanned, in one pass, and never evaluated.
"""

import re
from typing import Any

_OPENING = re.compile(r"\s*+(?:\{(?=')|[A-Z]\w{0,80}\((?=\w{1,80}=))")
_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|[][(){},:='"]""", re.DOTALL)
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_CONSTANTS = {"True": True, "False": False, "None": None, "[]": (), "{}": (), "()": ()}


def printed_fields(text: str) -> dict[str, Any] | None:
    """The outermost fields of a printed dictionary or object, or None if the text is not one.

    A value that is no string, integer or constant is kept as it was printed.
    """
    if not (opening := _OPENING.match(text)):
        return None
    fields: dict[str, Any] = {}
    key, start, depth = None, opening.end(), 1
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark in ("'", '"'):  # a string that never ends
            return None
        depth += (mark in ("(", "[", "{")) - (mark in (")", "]", "}"))
        if depth == 1 and key is None and mark in (":", "="):
            key, start = str(_value(text[start : token.start()])), token.end()
        elif depth == 0 or (depth == 1 and mark == ","):
            if key is None:
                return None
            fields[key] = _value(text[start : token.start()])
            key, start = None, token.end()
            if depth == 0:
                return None if text[start:].strip() else fields
    return None


def _value(printed: str) -> Any:
    printed = printed.strip()
    if printed.startswith(("'", '"')):
        return printed[1:-1]
    return int(printed) if _INTEGER.fullmatch(printed) else _CONSTANTS.get(printed, printed)
