"""Finds the kind `secret`: keys, tokens and passwords.

This kind is on by default and a replacement cannot be undone, so it takes only what is surely a
secret. There are three ways to be sure:

- The shape alone, such as a provider's prefix before random characters.
- A name that always means a secret, such as `password`, with any value that is no placeholder.
- A name that may mean one, such as `token`, with a value that looks random.

So `{"password": "kitten"}` is replaced, and `{"token": "ETH"}` and `password = read()` are not.
Most text holds none of the cues that a pattern needs, and is passed over without a search.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

_START = r"(?:(?<=\\[nrt])|(?<![0-9A-Za-z]))"  # in JSON or a repr, a new line ends in a letter
_END = r"(?![0-9A-Za-z])"
_SURE_NAMES = (
    r"(?i:pass(?:word|wd|phrase)|(?:api|private|secret|secret[_-]?access)[_ -]?keys?"
    r"|(?:client|app|api|jwt|signing|webhook)[_-]?secret|(?:db|smtp|ftp|admin|sql)_(?:pass|pwd)"
    r"|(?:access|api|auth|bearer|refresh|session)[_ -]?token)|[A-Z]_SECRET"
)
_POSSIBLE_NAMES = (
    r"(?i:pwd|secret|authorization|cookie|(?:access|subscription)[_-]?key|(?<![\w.-])token)"
    r"|[A-Z]_PASS|(?<!PAGE)(?<!NEXT)_TOKEN"
)
_NAME_CUES = (
    *("passw", "passph", "_pass", "pwd", "secret", "authorization", "cookie"),
    *(f"{word}{gap}key" for word in ("api", "private", "access") for gap in ("", "_", "-", " ")),
    *(f"subscription{gap}key" for gap in ("", "_", "-")),
    *(f"token{after}" for after in "\"'\\=: >"),
)
_BEFORE_A_NAMES_CUE = len("webhook_")
_IS_ABOUT_ONE = r"(?i:(?:has|is|needs?|requires?|reset|forgot|change|show|use)[_ -]?)"
_SURE_MEMBER = re.compile(rf"(?!(?:.*\.)?{_IS_ABOUT_ONE}(?:{_SURE_NAMES})).*(?:{_SURE_NAMES})\Z")
_POSSIBLE_MEMBER = re.compile(rf"(?:{_POSSIBLE_NAMES})\Z")
_PLACEHOLDER = re.compile(
    r"(?is)\W*|xxx+|true|false|yes|no|none|null|nil|str(?:ing)?|required|optional|missing|invalid"
    r"|expired|unknown|n/a|pass(?:word)?|pwd|\W*_*(?:redacted|hidden|masked|filtered)_*\b.*"
    r"|<.*>|\{.*\}|\$\{.*|\$\(.*|(?-i:\$[A-Z_][A-Z_0-9]*)|%\(?\w*\)?[s%]|your[_ -].*|.*\.\.\."
)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) ")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+\)*|[A-Za-z_]+\).*")
_VARIABLE = re.compile(r"(?i)[a-z_]*(?:key|pass|pwd|pw|token|secret)[a-z_]*")
_RUN = re.compile(r"[0-9A-Za-z]{12,}")
_DIGIT, _LETTER = re.compile("[0-9]"), re.compile("[A-Za-z]")
_LONGEST_PASSWORD_WORDS = 3  # a longer value is a sentence about a password


def _looks_random(value: str) -> bool:
    if value.startswith(("/", "~", "0x", "http")):  # a path, or an address
        return False
    return any(_DIGIT.search(run) and _LETTER.search(run) for run in _RUN.findall(value))


def _is_key(found: re.Match[str]) -> bool:
    """After a prefix that words and locales have too, as in `sk-SK-ViktoriaNeural`."""
    return any(len(run) >= 20 or _DIGIT.search(run) for run in _RUN.findall(found[0]))


def _is_given(found: re.Match[str]) -> bool:
    return not _PLACEHOLDER.fullmatch(found["value"])


def _is_login(found: re.Match[str]) -> bool:
    with suppress(ValueError):
        return ":" in b64decode(found["value"], validate=True).decode()
    return False


def _is_assigned_secret(found: re.Match[str]) -> bool:
    value = found["value"]
    if not _is_given(found) or _SCHEME.match(f"{value} "):
        return False
    if found["quote"] or found["sign"] == ">":
        is_whole = found.string[found.end() : found.end() + 1] != " "
        return is_whole or _looks_random(value)
    if _CODE.fullmatch(value) or _VARIABLE.fullmatch(value):
        return False
    # In prose an ordinary word follows, as in "Forgot password: click here".
    return found["sign"] == "=" or (len(value) >= 6 and bool(_DIGIT.search(value)))


class _Rule(NamedTuple):
    cues: tuple[str, ...]  # in small letters; every match holds one of them
    pattern: re.Pattern[str]  # if it has a group `value`, only that is the secret
    confirms: Callable[[re.Match[str]], bool] = bool
    lead: int = 0  # how far before its cue a match may begin


def _prefixed(prefixes: str, confirms: Callable[[re.Match[str]], bool] = bool) -> _Rule:
    pattern = rf"{_START}(?:{'|'.join(map(re.escape, prefixes.split()))})[A-Za-z0-9_-]{{16,}}+"
    return _Rule(tuple(prefixes.lower().split()), re.compile(pattern), confirms)


_ASSIGNED = (
    r"(?:\\*[\"'])?(?P<sign> ?[=:] ?|>| is )(?P<quote>\\*[\"'])?(?P<value>[^\s\"'\\,;&<]{4,}+)"
)
# Each of these begins within a long word.
_SHAPES = (
    _prefixed(
        "sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- "
        "xoxa- xoxb- xoxp- xoxr- xoxs- whsec_ AIza",
        lambda found: not found[0].islower() or _is_key(found),
    ),
    _prefixed("sk- hf_ gsk_ xai- pplx- tvly- lsv2_ npm_ deedlog_", _is_key),
    _Rule(("akia", "asia"), re.compile(rf"{_START}A[KS]IA[0-9A-Z]{{16}}{_END}")),
    _Rule(("sua", "sub", "suc", "sud"), re.compile(rf"{_START}SU[A-Z2-7]{{56}}{_END}")),  # an nkey
    _Rule(("eyj",), re.compile(rf"{_START}(?<![_-])eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*+")),
)
_CONTEXTS = (
    _prefixed("ya29."),
    _Rule(
        ("-----begin",),
        re.compile(
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
            r"(?:(?:[\w\s+/=:,.\\]|-(?!-))*+-----END [A-Z ]{0,50}-----"
            r"|(?:(?:\s|\\+[nr])++[A-Za-z0-9+/=]{16,}+)++)"  # one that was cut off
        ),
    ),
    _Rule(
        ("bearer ",),
        re.compile(r"[Bb]earer (?P<value>(?=[\w.~+/-]{0,60}[0-9=])[\w.~+/=-]{12,}+)"),
        lambda found: len(found["value"]) >= 24 or _looks_random(found["value"]),
    ),
    _Rule(("basic ",), re.compile(r"Basic (?P<value>[A-Za-z0-9+/]{8,}+={0,2})"), _is_login),
    _Rule(
        ("://",),
        re.compile(r"://[^\s:/@]{0,200}+:(?![0-9]+[?#])(?P<value>[^\s/\"',]{1,200})@"),
        _is_given,
    ),
    _Rule(
        ("curl ",),
        re.compile(
            r"curl (?:[^|;&]{0,300}? )?(?:-u|--user) \\?[\"']?[^\s:]{1,200}+:"
            r"(?P<value>[^\s\"'\\]{4,}+)"
        ),
        _is_given,
    ),
    _Rule(
        ("--passw", "--api"),
        re.compile(r"--(?:password|api-key) [\"']?(?P<value>(?=\S{0,60}[0-9])[^\s\"'\\;&]{4,}+)"),
        _is_given,
    ),
    _Rule(
        _NAME_CUES,
        re.compile(rf"(?:(?P<sure>{_SURE_NAMES}|; ?Pwd|;PWD)|{_POSSIBLE_NAMES}){_ASSIGNED}"),
        lambda found: (
            _is_assigned_secret(found) if found["sure"] else _looks_random(found["value"])
        ),
        _BEFORE_A_NAMES_CUE,
    ),
)
_LONG_WORD = b"w" * 19
_WORDS_AS_W = bytes(ord("w" if re.match(rb"[\w-]", bytes([byte])) else " ") for byte in range(256))
_SHAPE_CUE = re.compile(
    rb"(?:(?<=^[nrt])|(?<![0-9a-z]))(?:%b)"
    % b"|".join(re.escape(cue.encode()) for rule in _SHAPES for cue in rule.cues)
)
# What a text in small letters must hold, however often it has been spelt as JSON, for one of
# `_CONTEXTS` to match. Each pattern is tried only where the bytes before it are found.
_SIGNS = [
    (part, re.compile(pattern).search)
    for part, pattern in {
        b"pass": rb"pass(?:w|ph|(?<=_pass)[^a-z])",
        b"key": rb"key(?<=[ a-z_-]key)(?:s?\\*[\"'=:>-]| [=:]| is | block)",
        b"-key ": rb"--api-key ",
        b"token": rb"token(?:[\"'\\=:>]| [=:]| is )",
        b"@": rb":\\*/\\*/[^\s/]{0,400}?@",
        b"basic ": rb"basic [a-z0-9+/\\]{8}",
        b"\\u00": rb"\\u00[2-7]",  # JSON may spell any letter so
        **{word: word for word in (b"pwd", b"secret", b"authorization", b"cookie")},
        **{word: word for word in (b"bearer ", b"curl ", b"ya29.")},
    }.items()
]


def may_hold_secret(text: str) -> bool:
    """False only if neither the text, nor any JSON that it spells, can hold one."""
    lowered = _lowered(text)
    return any(part in lowered and sign(lowered) for part, sign in _SIGNS) or _has_shape(lowered)


def find_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each secret starts and ends, and the secret, from left to right."""
    lowered = _lowered(text)
    rules = (*_SHAPES, *_CONTEXTS) if _has_shape(lowered) else _CONTEXTS
    places = [
        found.span(rule.pattern.groupindex.get("value", 0))
        for rule in rules
        for cue in rule.cues
        for found in _matches_at(cue.encode(), rule, text, lowered)
        if rule.confirms(found)
    ]
    reached = 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if start >= reached:
            yield start, (reached := end), text[start:end]


def _lowered(text: str) -> bytes:
    """With one byte for each character, so that a place in it is that place in the text."""
    return text.encode("ascii", "replace").lower()


def _has_shape(lowered: bytes) -> bool:
    words, end = lowered.translate(_WORDS_AS_W) + b" ", 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.index(b" ", start)
        if _SHAPE_CUE.search(lowered[start:end]):
            return True
    return False


def _matches_at(cue: bytes, rule: _Rule, text: str, lowered: bytes) -> Iterator[re.Match[str]]:
    reached = 0
    while (at := lowered.find(cue, reached)) >= 0:
        starts = range(max(reached, at - rule.lead), at + 1)
        found = next(filter(None, (rule.pattern.match(text, start) for start in starts)), None)
        reached = max(at + 1, found.end()) if found else at + 1
        if found:
            yield found


def secret_in_member(name: str, value: str) -> str | None:
    """The secret that a member of an object holds by its name. It is the end of `value`."""
    secret = value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value
    if _SURE_MEMBER.match(name):
        is_sentence = len(secret.split()) > _LONGEST_PASSWORD_WORDS and "phrase" not in name.lower()
        return None if is_sentence or _PLACEHOLDER.fullmatch(secret) else secret
    is_one_value = " " not in secret.replace("; ", ";")
    return secret if is_one_value and _looks_random(secret) else None


def may_name_secret(name: str) -> bool:
    return bool(_SURE_MEMBER.match(name) or _POSSIBLE_MEMBER.search(name))
