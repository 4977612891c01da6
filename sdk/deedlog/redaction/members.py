"""Finds the name that an object or a list gives to a value that it holds.

In `{"name": "DB_PASSWORD", "value": "kitten"}`, `["--password", "kitten"]` and
`{"password": {"value": "kitten"}}`, a secret's name is not the key under which the secret stands.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from deedlog.redaction.credentials import find_secrets
from deedlog.redaction.secret_names import may_name_secret
from deedlog.redaction.secret_values import is_words

_SELECTORS = ("selector", "locator", "element", "field")
_LABELS = ("name", "key", "Name", "Key", "id", "label", "type", *_SELECTORS)
# For each key that may hold a value, the members beside it that may name that value.
_LABELS_BY_KEY = {"value": _LABELS, "Value": _LABELS, "text": _SELECTORS}
# Under a secret's name, these keys hold the secret itself, and do not describe it.
VALUE_KEYS = frozenset({*_LABELS_BY_KEY, "stringValue", "plaintext", "old", "new", "current"})
_SELECTOR_END = re.compile(r"(?i)(?:[ _-]?(?:field|input|textbox|box))?\W{0,4}\Z")
_OPTION = re.compile(r"--?[A-Za-z][\w-]{0,38}")
_PAIR_NAME = re.compile(r"[\w.-]{1,40}")
_PROGRAM = re.compile(
    r"(?:\S{0,80}/)?(?:mysql\w*|mariadb[\w-]*|sshpass|redis-cli|curl|aws|login)(?:\.exe)?"
)


def name_of_member(members: dict[str, Any], key: str, parent: str) -> str:
    """The name of the value under one of `VALUE_KEYS`, in an object that is named `parent`."""
    for label_key in _LABELS_BY_KEY.get(key, ()):
        label = members.get(label_key)
        if isinstance(label, str) and may_name_secret(name := _SELECTOR_END.sub("", label[-50:])):
            return name
    if parent and may_name_secret(parent[-40:]):
        return parent
    return str(members.get("name", members.get("key")) or key) if key == "value" else key


def name_of_item(items: Sequence[Any], index: int, parent: str) -> str:
    """The name of an item of a list: the option before it, its pair's name, or else `parent`."""
    if not index or not isinstance(previous := items[index - 1], str):
        return parent
    item = items[index]
    if _OPTION.fullmatch(previous) and may_name_secret(previous):
        return parent if isinstance(item, str) and item.startswith("-") else previous
    if len(items) != 2 or not isinstance(item, str):
        return parent
    is_login = parent == "auth"
    if is_login or (_PAIR_NAME.fullmatch(previous) and may_name_secret(previous)):
        is_list_of_names = is_words(item) or may_name_secret(item[-40:])
        if not is_list_of_names:
            return "password" if is_login else previous
    return parent


def secrets_in_command(items: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """For a list such as `["mysql", "-pkitten"]`: each secret's item, and where in it it starts."""
    if not all(isinstance(item, str) for item in items) or not any(map(_PROGRAM.fullmatch, items)):
        return
    index, item_start = 0, 0
    for start, _, _ in find_secrets(" ".join(items)):
        while start > item_start + len(items[index]):
            item_start += len(items[index]) + 1
            index += 1
        yield index, start - item_start
