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

from deedlog.redaction.assignments import ASSIGNMENT, QUOTE, VALUE, is_assigned_secret
from deedlog.redaction.secret_names import NAME_CUES, NAME_LEAD, SURE_NAMES
from deedlog.redaction.secret_values import (
    SCHEMES,
    is_code,
    is_placeholder,
    is_words,
    looks_like_key,
    looks_random,
)

# Escapes that end in a letter or digit, though a new word begins after them.
_ESCAPES = (
    *(r"\\[nrt]", r"\\x[0-9A-Fa-f]{2}", r"\\u[0-9A-Fa-f]{4}"),  # in JSON or a repr
    *(r"%[0-9A-Fa-f]{2}", r"%25[0-9A-Fa-f]{2}"),  # in a URL
    *(r"\[[mK]", r"[\[;][0-9][mKG]", r"[\[;][0-9]{2}m", r"[\[;][0-9]{3}m"),  # for a terminal
)
_START = f"(?:(?<![0-9A-Za-z])|{'|'.join(f'(?<={escape})' for escape in _ESCAPES)})"
_END = r"(?![0-9A-Za-z])"
_NEXT_ARGUMENT = rf"(?: {{1,20}}+|{QUOTE}, ?)"  # on a command line, or in a list in code
_ARGUMENTS = r"(?:(?!\\n)[^|;&\n]){0,200}?[ \"']"
# Tells a command from prose about it: an option comes first, or after one word.
_OPTIONS_FOLLOW = r"(?=[\w.-]{0,20}+[ \"',\\]{1,12}+(?:\w{1,64}+[ \"',\\]{1,12}+)?-)"
_PUNCTUATION = r"(?:[\s\"'(|:>]|\\{1,8}[nrt\"]){1,24}+"
_P_OPTION = rf"-p(?:{_NEXT_ARGUMENT}|=)?"
# Prose has "identified by" too. In small letters it counts after an account or before a semicolon.
_SMALL_SQL = r"(?:(?<=['`] )|(?=[^;\n]{1,200}';))identified (?:with \w{1,40} )?by (?=\\{0,15}')"


def _is_key(found: re.Match[str]) -> bool:
    return looks_like_key(found[0])


def _is_given(found: re.Match[str]) -> bool:
    return not is_placeholder(found["value"])


def _is_random(found: re.Match[str]) -> bool:
    return looks_random(found["value"]) and not is_code(found["value"], is_in_code=True)


def _is_argument(found: re.Match[str]) -> bool:
    return _is_given(found) and not found["value"].startswith(("-", "$"))


def _is_credential(found: re.Match[str]) -> bool:
    value = found["value"]
    return _is_given(found) and not is_words(value) and not is_code(value, is_in_code=False)


def _is_login(found: re.Match[str]) -> bool:
    with suppress(ValueError):
        return ":" in b64decode(found["value"], validate=True).decode()
    return False


class _Rule(NamedTuple):
    """One way in which a secret may stand in a text."""

    cues: tuple[str, ...]  # in small letters; every match holds one of them
    pattern: re.Pattern[str]  # if it has a group `value`, only that is the secret
    confirms: Callable[[re.Match[str]], bool] = bool
    lead: int = 0  # how far before its cue a match may begin


def _prefixed(prefixes: str, confirms: Callable[[re.Match[str]], bool] = bool) -> _Rule:
    pattern = rf"{_START}(?:{'|'.join(map(re.escape, prefixes.split()))})[A-Za-z0-9_-]{{16,}}+"
    return _Rule(tuple(prefixes.lower().split()), re.compile(pattern), confirms)


def _password_option(cues: tuple[str, ...], command: str, option: str) -> _Rule:
    """A rule for a short option, such as `-p`, that takes a password only in certain commands."""
    return _Rule(cues, re.compile(rf"(?:{command})(?:{option}){VALUE}"), _is_argument)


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
        lambda found: len(found["value"]) >= 24 or looks_random(found["value"]),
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
            r"(?P<value>(?:[^\s\"'\\)\]}]|[)\]}](?=\w)){4,}+)"
        ),
        _is_given,
    ),
    _Rule(
        ("://",),
        re.compile(r"://(?P<value>[\w~%-]{16,200}+)(?::(?:x-oauth-basic)?)?@"),
        lambda found: looks_random(found["value"]),
    ),
    _Rule(
        ("authorization",),
        re.compile(
            rf"(?i:authorization)(?:{QUOTE}\]?)? ?[=:,] ?(?:{QUOTE})?{SCHEMES} "
            r"(?P<value>[\w.~+/=:-]{8,}+)"
        ),
        _is_credential,
    ),
    _Rule(
        ("auth", ".login("),
        re.compile(
            rf"(?:[Aa]uth(?: ?= ?)?|\.login)\([^\n,()]{{1,100}}+, ?(?={QUOTE}){VALUE}{QUOTE} ?\)"
        ),
        _is_given,
    ),
    _Rule(
        ("identified ",),
        re.compile(rf"(?:IDENTIFIED (?:WITH \w{{1,40}} )?BY (?={QUOTE})|{_SMALL_SQL}){VALUE}"),
        _is_given,
    ),
    _password_option(
        ("mysql", "mariadb"),
        rf"(?:mysql|mariadb){_OPTIONS_FOLLOW}{_ARGUMENTS}",
        r"-p(?![\"'][,\]])",
    ),
    _password_option(("sshpass",), rf"sshpass{_NEXT_ARGUMENT}(?:{QUOTE})?", _P_OPTION),
    _password_option(("redis-cli",), rf"redis-cli{_ARGUMENTS}", rf"-a{_NEXT_ARGUMENT}"),
    _password_option(
        ("docker", "podman", "registry", "az login", "oc login"),
        rf"(?:docker|podman|registry|az|oc){_NEXT_ARGUMENT}(?:{QUOTE})?login{_ARGUMENTS}",
        _P_OPTION,
    ),
    _Rule((" pass:",), re.compile(rf" pass:{VALUE}"), _is_random),
    _Rule(
        ("echo ",), re.compile(rf"echo {QUOTE}\w{{1,32}}+:{VALUE}{QUOTE} ?\| ?(?:sudo )?chpasswd")
    ),
    _Rule(
        ("jdbc:oracle:",),
        re.compile(r"jdbc:oracle:\w++:\w++/(?P<value>[^\s@]{4,200}+)@"),
        _is_given,
    ),
    # Whatever the syntax: a table, a block of YAML, a setter, an XML element or a `.netrc`.
    _Rule(
        NAME_CUES,
        re.compile(
            rf"(?:{SURE_NAMES}){_PUNCTUATION}(?:value={_PUNCTUATION})?(?P<value>[\w+/=-]{{12,200}}+)(?![(.]\w)"
        ),
        _is_random,
        NAME_LEAD,
    ),
    _Rule(NAME_CUES, ASSIGNMENT, is_assigned_secret, NAME_LEAD),
)
_LONG_WORD = b"w" * 19
_WORDS_AS_W = bytes(ord("w" if re.match(rb"[\w-]", bytes([byte])) else " ") for byte in range(256))
# Within a word, a cue counts at the start, after `_` or `-`, or after the end of an escape.
_SHAPE_CUE = re.compile(
    rb"(?:^(?:[nrtmk]|[0-9]{1,3}[mkg]|(?:25|x|u[0-9a-f]{2})?[0-9a-f]{2})?|[_-])(?:%b)"
    % b"|".join(re.escape(cue.encode()) for rule in _SHAPES for cue in rule.cues)
)
# What a text in small letters must hold, however often it has been spelt as JSON, for one of
# `_CONTEXTS` to match. Each pattern is tried only where the bytes before it are found.
_SIGNS = [
    (part, re.compile(pattern).search)
    for part, pattern in {
        b"pass": rb"pass(?:w|ph|:|(?<=_pass)[^a-z]|(?<=sshpass))",
        b"key": (
            rb"key(?<=[ a-z_-]key)(?:s?\\*[\"'=:>*`-]| ++[=:]| is | block|(?<=[_-]key)[\s\\]"
            rb"|_?(?:[0-9]|base|value|confirm|again|repeat)|s?(?:\x1b|\\+[ux]0*1b))"
        ),
        b"token": rb"token(?:[\"'\\=:>*`\x1b]| ++[=:]| is |(?<=[_-]token)\s|_?(?:[0-9]|value))",
        b"auth": rb"auth(?:orization|\\*[\"']|(?: ?= ?)?\()",
        b"login": rb"login(?:\(|\\*[\"'],| [^\n]{0,200}?-p)",
        b"identified ": rb"identified (?:by \\*[\"'`]|with )",
        b"@": rb":\\*/\\*/[^\s/]{0,400}?@",
        b"basic ": rb"basic [a-z0-9+/\\]{8}",
        b"\\u00": rb"\\u00[2-7]",  # JSON may spell any letter so
        **{word: word for word in (b"pwd", b"secret", b"cookie", b"mysql", b"mariadb")},
        **{word: word for word in (b"bearer ", b"curl", b"ya29.", b"redis-cli", b"jdbc:oracle")},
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
        for found in _secrets_at(cue.encode(), rule, text, lowered)
    ]
    reached = 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if start >= reached:
            yield start, (reached := end), text[start:end]


def _lowered(text: str) -> bytes:
    """The text in small letters, a byte for each character, so that places in both agree."""
    return text.encode("ascii", "replace").lower()


def _has_shape(lowered: bytes) -> bool:
    words, end = lowered.translate(_WORDS_AS_W) + b" ", 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.index(b" ", start)
        if _SHAPE_CUE.search(lowered[start:end]):
            return True
    return False


def _secrets_at(cue: bytes, rule: _Rule, text: str, lowered: bytes) -> Iterator[re.Match[str]]:
    """The confirmed matches of a rule, which is tried only where its cue stands."""
    reached = 0
    while (at := lowered.find(cue, reached)) >= 0:
        starts = range(max(reached, at - rule.lead), at + 1)
        found = next(filter(None, (rule.pattern.match(text, start) for start in starts)), None)
        reached = at + 1
        if found and rule.confirms(found):
            yield found
            reached = max(reached, found.end())
        elif found and " " not in found[0]:  # a long word is read once, whatever cues it holds
            reached = max(reached, found.end())
