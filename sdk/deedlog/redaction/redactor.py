"""Puts a stand-in wherever a value of the chosen kinds stands: the same one for the same value."""

import hmac
import re
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from deedlog.connection import read_secret
from deedlog.errors import InvalidInput, Misconfigured
from deedlog.events import FIELDS, Name
from deedlog.format import strictjson
from deedlog.format.names import mend
from deedlog.io.files import write_once
from deedlog.redaction.credentials import may_hold_secret
from deedlog.redaction.kinds import PHONE_MEMBER, Finder, finders, phone_in_member
from deedlog.redaction.members import VALUE_KEYS, name_of_item, name_of_member, secrets_in_command
from deedlog.redaction.secret_names import may_name_secret
from deedlog.redaction.secret_values import secret_named

_STAND_IN = re.compile(r"(\[redacted-[a-z0-9_]{1,32}-[0-9a-f]{16}\])")
_CONTEXT = b"deedlog/redaction/v1\n"
_MIN_KEY_BYTES = 16
_LONGEST_DATUM = 200  # characters; a longer member is a text
# Digits here only look like a card's or a phone's by chance, and readers depend on them.
_FIGURES = ("time", "started", "usage")
_NAMES = frozenset(name for name, field in FIELDS.items() if field.type in (Name, Name | None))
_NO_WORDS = re.compile(r"(?:[0-9TZe:.,+ {}-]|None|'[a-z_]+':)*+")
_SPAN_STRUCTURE = frozenset(
    {"parent", "start", "end", "time", "trace", "span", "flags", "kind", "status"}
)


def key_in(path: Path) -> str:
    """The key in this file, which is made if it is not there."""
    write_once(path, f"{secrets.token_hex(32)}\n".encode())
    return read_secret(path)


class Redactor:
    """Replaces the chosen kinds of value in events and texts with stand-ins.

    It is false if it has nothing to look for, and then leaves everything as it is.
    """

    def __init__(
        self,
        kinds: str | Iterable[str],
        patterns: Mapping[str, str],
        key: str | Callable[[], str],
    ) -> None:
        """A `key` that is a function is called when the first stand-in is made."""
        names = kinds.split(",") if isinstance(kinds, str) else list(kinds)
        self._finders = finders(names, dict(patterns))
        self._kinds = {kind for kind, _ in self._finders}
        self._is_for_secrets_alone = (
            len(self._finders) == 1 and not patterns and "secret" in self._kinds
        )
        self._shortest = 1 if patterns else len("a@b.cd")
        self._custom_kind_count = len(patterns)  # they come first among the finders
        self._kind_of = lru_cache(4096)(self._kind_of_member)
        if isinstance(key, str) and len(key.strip().encode()) < _MIN_KEY_BYTES:
            raise Misconfigured(f"redact_key needs at least {_MIN_KEY_BYTES} characters")
        self._key = cache(lambda: (key if isinstance(key, str) else key()).strip().encode())

    def __bool__(self) -> bool:
        return bool(self._finders)

    def may_change(self, text: str) -> bool:
        """Quickly check a text, or a value's JSON. False means that it holds nothing to redact."""
        return may_hold_secret(text) if self._is_for_secrets_alone else bool(self)

    def event(self, event: dict[str, Any], agents: Collection[str] = ()) -> dict[str, Any]:
        """The event with stand-ins, and their kinds in `redacted`. `agents` keep their names."""
        with suppress(RecursionError, ValueError):  # the walk below names what is wrong with it
            if not self or (self._is_for_secrets_alone and not may_hold_secret(repr(event))):
                return event
        found: set[str] = set()
        done, is_span = {}, event.get("type") == "span"
        for name, value in event.items():
            is_figures = name in _FIGURES and _NO_WORDS.fullmatch(str(value))
            if is_figures or (name == "agent" and str(value) in agents):
                done[name] = value
            elif is_span:
                done[name] = value if name in ("episode", "id") else self._span_value(value, found)
            else:
                done[self._text(name, found)] = self._value(value, found)
        if not found:
            return event
        for name in _NAMES.intersection(done):  # a stand-in may be longer than what it replaces
            if done[name] != event[name] and isinstance(done[name], str):
                done[name] = mend(done[name])
        before = event.get("redacted")
        return done | {
            "redacted": sorted(found.union(map(str, before if type(before) is list else ())))
        }

    def value(self, value: Any) -> Any:
        return self._value(value, set()) if self else value

    def spellings(self, text: str) -> list[str]:
        """How a known text may stand in the log: redacted, as it is, or as found by its context."""
        kinds = [kind for kind, _ in self._finders[: self._custom_kind_count]] + ["secret"]
        alone = [self._stand_in(kind, text) for kind in kinds]
        alone += [self._stand_in("phone", number) for number in [phone_in_member(text)] if number]
        return list(dict.fromkeys([self.value(text), text, *alone]))

    def _span_value(self, value: Any, found: set[str]) -> Any:
        if isinstance(value, list):
            return [self._span_value(item, found) for item in value]
        if not isinstance(value, dict):
            return self._value(value, found)
        return value | {
            key: (self._value if key == "attributes" else self._span_value)(member, found)
            for key, member in value.items()
            if key not in _SPAN_STRUCTURE
        }

    def _value(self, value: Any, found: set[str], depth: int = 0, parent: str = "") -> Any:
        if depth > 2 * strictjson.MAX_NESTING:
            raise strictjson.too_deep()
        if isinstance(value, str):
            return self._string(value, found, depth)
        if isinstance(value, list | tuple):
            return self._items(value, found, depth, parent)
        if isinstance(value, dict):
            members: dict[str, Any] = {}
            for key, member in value.items():
                name = self._text(key, found)
                while name in members:  # two spellings of one address
                    name += "'"
                label = name_of_member(value, key, parent) if key in VALUE_KEYS else str(key)
                members[name] = self._member(label, member, found, depth + 1)
            return members
        if type(value) is int and abs(value) > 999 and not self._is_for_secrets_alone:
            return value if (text := self._text(str(value), found)) == str(value) else text
        return value

    def _items(self, items: Sequence[Any], found: set[str], depth: int, parent: str) -> list[Any]:
        """Redacts a list, which may be a command's arguments or a pair of a name and a value."""
        done = []
        for index, item in enumerate(items):
            if name := name_of_item(items, index, parent):
                done.append(self._member(name, item, found, depth + 1))
            else:
                done.append(self._value(item, found, depth + 1))
        for index, start in secrets_in_command(done.copy()) if "secret" in self._kinds else ():
            if (secret := done[index][start:]) and not _STAND_IN.search(done[index]):
                found.add("secret")
                done[index] = done[index][:start] + self._stand_in("secret", secret)
        return done

    def _member(self, name: str, value: Any, found: set[str], depth: int) -> Any:
        """Redact a value whose name, such as `password` or `phone`, may say what it is."""
        if type(value) not in (str, int) or not value or _STAND_IN.fullmatch(text := str(value)):
            return self._value(value, found, depth, name)
        kind = self._kind_of(name[-40:])
        is_new_secret = kind == "secret" and not _STAND_IN.search(text)
        if is_new_secret and (secret := secret_named(name[-40:], text)):
            found.add("secret")
            return text.removesuffix(secret) + self._stand_in("secret", secret)
        if (done := self._value(value, found, depth)) != value or len(text) > _LONGEST_DATUM:
            return done
        if kind == "phone" and (number := phone_in_member(text)):
            found.add("phone")
            return self._stand_in("phone", number)
        for own, find in self._finders[: self._custom_kind_count]:
            for start, end, spelling in find(named := f"{name[-40:]}: {text}"):
                if named[start:end] == text and end == len(named):
                    found.add(own)
                    return self._stand_in(own, spelling)
        return done

    def _kind_of_member(self, name: str) -> str | None:
        if "secret" in self._kinds and may_name_secret(name):
            return "secret"
        return "phone" if "phone" in self._kinds and PHONE_MEMBER.search(name) else None

    def _string(self, text: str, found: set[str], depth: int) -> str:
        """Redact a string. JSON within it stays JSON, and its escapes hide nothing."""
        if len(text) < self._shortest or not self.may_change(text):
            return text
        if text.lstrip()[:1] in ("{", "[", '"'):
            with suppress(InvalidInput):
                inner: set[str] = set()
                done = self._value(strictjson.loads(text), inner, depth + 1)
                found |= inner
                return strictjson.dumps(done).decode() if inner else text
        return self._text(text, found)

    def _text(self, text: str, found: set[str]) -> str:
        if len(text) < self._shortest or not self.may_change(text):
            return text
        # At the even places is what has not been replaced.
        parts = _STAND_IN.split(text)
        for kind, find in self._finders:
            before, parts = parts, []
            for at, part in enumerate(before):
                parts += [part] if at % 2 else self._split(part, kind, find)
            if len(parts) > len(before):
                found.add(kind)
        return "".join(parts)

    def _split(self, text: str, kind: str, find: Finder) -> list[str]:
        pieces, reached = [], 0
        for start, end, spelling in find(text):
            pieces += [text[reached:start], self._stand_in(kind, spelling)]
            reached = end
        return [*pieces, text[reached:]]

    def _stand_in(self, kind: str, spelling: str) -> str:
        message = _CONTEXT + f"{kind}\n{spelling}".encode(errors="backslashreplace")
        return f"[redacted-{kind}-{hmac.digest(self._key(), message, 'sha256')[:8].hex()}]"
