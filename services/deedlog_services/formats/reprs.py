"""Reads the `repr` of Python's dataclasses, which some instrumentations record in place of JSON.

`Call(name='pay', role=<Role.USER: 'user'>)` becomes `{"name": "pay", "role": "user"}`. Python's own
parser is not used, since it rejects enums and is not safe for text from outside.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from deedlog.errors import InvalidInput

_MAX_NESTING = 32
_STRING = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_TOKEN = re.compile(
    rf"[\s,:]*(?:b?(?P<text>{_STRING})|<[\w.]+: (?P<member>{_STRING})>|(?P<close>[)\]}}])"
    r"|(?P<open>[\[{])|(?P<word>[\w.+-]*)(?P<after>[(=])|(?P<atom>[\w.+-]+|<[^<>]*(?:<[^<>]*>[^<>]*)*>))"
)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?(e[+-]\d\d)?")


@dataclass
class _OpenBracket:
    """What has been read within a bracket. Keys and their values take turns in `items`."""

    has_keys: bool
    items: list[Any] = field(default_factory=list)

    def closed(self) -> Any:
        if not self.has_keys or len(self.items) % 2:
            return self.items
        return dict(zip(map(str, self.items[::2]), self.items[1::2], strict=True))


def from_repr(text: str) -> Any:
    """The plain value that `text` shows. Raises `InvalidInput` if it is cut off or no `repr`."""
    brackets, position = [_OpenBracket(False)], 0
    while len(brackets) <= _MAX_NESTING and (token := _TOKEN.match(text, position)):
        position, inner = token.end(), brackets[-1]
        if token["open"] or token["after"] == "(":
            brackets.append(_OpenBracket(token["open"] == "{"))
        elif token["after"]:
            inner.has_keys = True
            inner.items.append(token["word"])
        elif not token["close"]:
            inner.items.append(_scalar(token))
        elif len(brackets) > 1:
            brackets.pop()
            brackets[-1].items.append(inner.closed())
    if len(brackets) > 1 or len(brackets[0].items) != 1 or text[position:].strip():
        raise InvalidInput("not the repr of a Python value")
    return brackets[0].items[0]


def _scalar(token: re.Match[str]) -> Any:
    if quoted := token["text"] or token["member"]:
        return _ESCAPE.sub(_unescaped, quoted[1:-1])
    if number := _NUMBER.fullmatch(atom := token["atom"]):
        return float(atom) if any(number.groups()) else int(atom)
    return _CONSTANTS.get(atom, atom)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
