"""Recognises a secret that follows its name in code, configuration, a command or prose.

One pattern matches a name, a sign and a value, as in `password := "kitten"`. The sign and what
stands around the match then decide whether the value is a secret.
"""

import re

from deedlog.redaction.secret_names import NAME_SUFFIX, POSSIBLE_NAMES, SURE_NAMES, may_name_secret
from deedlog.redaction.secret_values import (
    SCHEMES,
    is_code,
    is_placeholder,
    is_words,
    looks_like_password,
    looks_random,
    secret_named,
)

QUOTE = r"\\{0,15}+[\"'`]"  # each time that a text is spelt as JSON, its quotes gain backslashes
# A closing bracket is part of a value only in the middle of it.
_BARE = r"(?:[^\s\"'`\\,;&<)\]}\x1b]|[)\]}](?=[0-9A-Za-z!@#$%^_])){4,}+"
# A quote before a space or an operator closes a string, as in `input("Password: ")`.
_QUOTED = r"(?![\s),;+.\]}])(?:(?!(?P=quote))(?:\\.|[^\n])){4,200}+(?=(?P=quote))"
VALUE = rf"(?P<quote>{QUOTE})?(?P<value>(?(quote)(?:{_QUOTED}|{_BARE})|{_BARE}))"

_COLOUR = r"(?:(?:\x1b|\\{1,8}(?:u001b|x1b|033|e))\[[0-9;]{0,20}m){0,3}"
_SIGNS = (
    rf"(?P<typed>(?: ?: ?[\w.&\[\]|<> ]{{1,40}}?| string) ?= ?(?={QUOTE}))",
    rf"(?P<entry>(?:,? ?|(?:\s|\\{{1,8}}[nr]){{1,40}}+)(?:{QUOTE})?\bvalue(?:{QUOTE})?: ?)",
    r"(?:\*\*)?[ \t]{0,20}+(?P<operator>:=|=>|[=:])(?:\*\*(?= ))?[ \t]{0,20}+",
    r"(?P<tag>>)",
    r" is ",
    rf"(?P<comma>(?<=[\"']), ?(?={QUOTE}))",
    r"(?P<space> {1,20}+(?!-))",
)
ASSIGNMENT = re.compile(
    rf"(?P<name>(?:(?P<sure>{SURE_NAMES}|; ?Pwd|;PWD)|{POSSIBLE_NAMES}){NAME_SUFFIX})"
    rf"(?:{QUOTE}\]?)?{_COLOUR}(?P<sign>{'|'.join(_SIGNS)}){_COLOUR}{VALUE}"
)

_SCHEME = re.compile(rf"{SCHEMES}(?: \S*)?")
# Each of these is sought at the end of what precedes a name.
_OPTION = re.compile(r"(?<![\w-])--(?!no-|ask-)(?:\w[\w-]*)?\Z")
_SETTER = re.compile(r"(?:ENV|setenv|setx|config(?:ure)? set) +[\w.-]*\Z")
_SQL = re.compile(r"(?i)\b(?:with|encrypted|login|(?:user|role) \S+) \Z")
_FIRST_OF_PAIR = re.compile(rf"(?P<setter>define|[sS]et[eE]nv|putenv)?[(\[] ?{QUOTE}[\w.-]*\Z")
_END_OF_PAIR = re.compile(rf"{QUOTE} ?[)\]]")
_PATH = re.compile(r"/[\w.-]*\Z")
_LINE_NUMBER = re.compile(r"[0-9]+:")
_LOOK_BACK = 60


def is_assigned_secret(found: re.Match[str]) -> bool:
    """Whether the value in a match of `ASSIGNMENT` is a secret."""
    value = found["value"]
    if (found["space"] or found["comma"]) and not _gives_value(found):
        return False
    if not found["sure"]:
        return secret_named(found["name"], value) == value if " " in value else looks_random(value)
    if is_placeholder(value) or _SCHEME.fullmatch(value):
        return False
    if " " in value:
        return secret_named(found["name"], value) is not None
    following = found.string[found.end() : found.end() + 3]
    if found["quote"] or found["tag"]:
        return not following.startswith(" ") or looks_random(value)
    if is_code(value, is_in_code=found["sign"] in (" = ", " := ") or following[:1] in (")", ",")):
        return False
    if found["operator"] in ("=", ":=") or found["entry"] or found["space"]:
        return True
    if found["sign"] == ":" and (_before(found, _PATH) or _LINE_NUMBER.match(value)):
        return False  # a line of grep's output, such as `/etc/passwd:12:root`
    is_type = following == " = "
    return not is_type and looks_like_password(value)


def _gives_value(found: re.Match[str]) -> bool:
    """Whether a mere space or comma gives the name a value, as in `ENV DB_PASSWORD kitten`."""
    value = found["value"]
    if _before(found, _OPTION):
        return not value.startswith("-") and bool(found["quote"] or looks_like_password(value))
    if found["space"]:
        is_sql = found["quote"] and found["name"].lower() == "password" and _before(found, _SQL)
        return bool(is_sql or _before(found, _SETTER))
    opening = _before(found, _FIRST_OF_PAIR)
    if not opening or not _END_OF_PAIR.match(found.string, found.end()):
        return False
    return bool(opening["setter"]) or not (is_words(value) or may_name_secret(value[-40:]))


def _before(found: re.Match[str], pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.search(found.string, max(0, found.start() - _LOOK_BACK), found.start())
