"""Tells a secret from what else may follow a secret's name: a placeholder, a message or code."""

import re

from deedlog.redaction.secret_names import is_sure_name, may_name_phrase

SCHEMES = r"(?i:bearer|basic|token|api-?key|key|bot|oauth|ssws|splunk|negotiate|ntlm)"
_SCHEME = re.compile(rf"{SCHEMES} ")
_PLACEHOLDER = re.compile(
    r"(?is)\W*|xxx+|true|false|yes|no|none|null|nil|str(?:ing)?|required|optional|missing|invalid"
    r"|expired|unknown|n/a|pass(?:word)?|pwd|\W*+_*+(?:redacted|hidden|masked|filtered)_*\b.*"
    r"|<.*>|\{.*\}|\{[\w.{\[]*|\$\{.*|\$\(.*|(?-i:\$[A-Z_][A-Z_0-9]*)|%\(?\w*\)?[s%]|your[_ -].*"
    r"|.*\.\.\."
)
_MESSAGE = re.compile(
    r"(?i)^(?:please|enter) |^the (?:\S+ )?password\b|\b(?:must (?:be|have|contain|not)|should be"
    r"|is (?:required|invalid|incorrect)|cannot be|not match|too (?:short|long|weak|common))\b"
)
_WORDS = re.compile(
    r"[A-Z_]+|[a-z]++(?:_[a-z]++)++[0-9]"
    r"|[A-Za-z][a-z]*+(?:[_ .-][A-Za-z][a-z]*+|[A-Z][a-z]{2,}+)*+[.:?]?"
)
_CODE = re.compile(
    r"await|yield|async|lambda|function|typeof|undefined"
    r"|[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|(?:\w+\.)*\w*(?:Private|Secret)Key"
    r"|(?:[a-z_]++[0-9]*+\.)+(?i:[a-z_]{0,40}(?:key|pass|pw|token|secret)[a-z_]*+[0-9]?)"
)
_VARIABLE = re.compile(r"(?i)(?=.*(?:key|pass|pw|token|secret))[a-z_]++")
_NUMBERED_ATTRIBUTE = re.compile(r"(?:[a-z_]++[0-9]{0,2}+\.)+[a-z_]++[0-9]?")
_RUN = re.compile(r"[0-9A-Za-z]{12,}")
_PADDED_BASE64 = re.compile(r"[0-9A-Za-z+/]{22,}+={1,2}")
_CHANGE_OF_CASE = re.compile("[a-z][A-Z]")
_DIGIT, _LETTER = re.compile("[0-9]"), re.compile("[A-Za-z]")
_LONGEST_KEY_WORDS = 3  # a longer value is a sentence about a key


def _is_jumbled(value: str, shortest: int) -> bool:
    """Whether a value is letters alone, which change case more often than a name's do."""
    if len(value) < shortest or not value.isalpha() or is_words(value):
        return False
    return len(_CHANGE_OF_CASE.findall(value)) >= len(value) // 7


def looks_random(value: str) -> bool:
    if _PADDED_BASE64.fullmatch(value) or _is_jumbled(value, 20):
        return True
    if value.startswith(("/", "~", "0x", "http")):  # a path, or an address
        return False
    return any(_DIGIT.search(run) and _LETTER.search(run) for run in _RUN.findall(value))


def looks_like_key(value: str) -> bool:
    """Tells a key from a word or locale with the same prefix, such as `sk-SK-ViktoriaNeural`."""
    return any(len(run) >= 20 or _DIGIT.search(run) for run in _RUN.findall(value))


def looks_like_password(value: str) -> bool:
    """Whether a value stands out from prose, in which any word may follow "password:"."""
    return _is_jumbled(value, 12) or (len(value) >= 6 and bool(_DIGIT.search(value)))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_words(value: str) -> bool:
    """Whether a value reads as words or as a field's name, such as `email` or `firstName`."""
    return bool(_WORDS.fullmatch(value))


def is_code(value: str, *, is_in_code: bool) -> bool:
    """Whether an unquoted value is an expression. `password1` is one only among other code."""
    if _CODE.fullmatch(value) or (_VARIABLE.fullmatch(value) and not _is_jumbled(value, 20)):
        return True
    is_numbered_variable = value[-1].isdigit() and _VARIABLE.fullmatch(value[:-1])
    return is_in_code and bool(is_numbered_variable or _NUMBERED_ATTRIBUTE.fullmatch(value))


def secret_named(name: str, value: str) -> str | None:
    """The secret in a value whose name may mean one. It is the end of `value`, after any scheme."""
    if name.endswith(("passwords", "keys")) and value.isdigit() and len(value) < 4:
        return None  # a count
    is_phrase = may_name_phrase(name)
    scheme = None if is_phrase else _SCHEME.match(value)
    secret = value[scheme.end() :] if scheme else value
    words = len(secret.split())
    if is_phrase and words > 1 and (is_sure_name(name) or name.lower() == "secret"):
        is_message = "phrase" not in name.lower() and _MESSAGE.search(secret)
        return None if is_message or is_placeholder(secret) else secret
    if is_sure_name(name):
        is_sentence = words > _LONGEST_KEY_WORDS and not looks_random(secret)
        return None if is_sentence or is_placeholder(secret) else secret
    is_one_value = " " not in secret.replace("; ", ";")
    return secret if is_one_value and looks_random(secret) else None
