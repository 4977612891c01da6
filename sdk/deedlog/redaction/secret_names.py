"""Says which names of variables, options and members mean a secret.

A sure name, such as `password`, always means one. A possible name, such as `token`, means one only
if its value looks random.
"""

import re

SURE_NAMES = (
    r"(?i:pass(?:word|wd|phrase)s?|(?:api|private|secret|secret[_-]?access)[_ -]?keys?"
    r"|(?:client|app|api|jwt|signing|webhook)[_-]?secret|(?:db|smtp|ftp|admin|sql)_(?:pass|pwd)"
    r"|(?:access|api|auth|bearer|refresh|session)[_ -]?token)|[A-Z]_SECRET"
)
_NO_SECRET_KEYS = "PUBLIC PUBLISHABLE CACHE IDEMPOTENCY PARTITION SORT ROW FOREIGN OBJECT S3"
POSSIBLE_NAMES = (
    r"(?i:pwd|secret|authorization|cookie|(?<![\w.-])token|(?<=--)token"
    r"|(?:access|subscription|account|master|encryption|signing|openai)[_-]?key)"
    r"|[A-Z]_PASS|(?<!PAGE)(?<!NEXT)_TOKEN"
    rf"|_KEY{''.join(f'(?<!{word}_KEY)' for word in _NO_SECRET_KEYS.split())}"
)
# What may follow a name and leave its meaning, as in `password2` and `SECRET_KEY_BASE`.
NAME_SUFFIX = r"(?i:[_-]?(?:confirm(?:ation)?|again|repeat|base(?:64)?|value|[0-9]{1,2}))?"
# Every name holds one of these in small letters, and begins at most `NAME_LEAD` before it.
NAME_CUES = (
    *("passw", "passph", "_pass", "pwd", "secret", "authorization", "cookie", "token"),
    *("_key", "-key", "api key", "private key"),
    *(f"{word}key" for word in ("api", "private", "access", "subscription", "account")),
    *(f"{word}key" for word in ("master", "encryption", "signing", "openai")),
)
NAME_LEAD = len("secret_access")

_IS_ABOUT_ONE = r"(?i:(?:has|is|needs?|requires?|reset|forgot|change|show|use|no|ask)[_ -]?)"
_SURE_NAME = re.compile(
    rf"(?!(?:.*[.#]|--)?{_IS_ABOUT_ONE}(?:{SURE_NAMES})).*(?:{SURE_NAMES}){NAME_SUFFIX}\Z"
)
_POSSIBLE_NAME = re.compile(rf"(?:{POSSIBLE_NAMES}){NAME_SUFFIX}\Z")
_PHRASE_NAME = re.compile(rf"(?i:pass(?:word|wd|phrase)?s?|_pwd|secret){NAME_SUFFIX}\Z")


def is_sure_name(name: str) -> bool:
    return bool(_SURE_NAME.match(name))


def may_name_secret(name: str) -> bool:
    return is_sure_name(name) or bool(_POSSIBLE_NAME.search(name))


def may_name_phrase(name: str) -> bool:
    """Whether a person chooses the secret of this name, so that it may be several words."""
    return bool(_PHRASE_NAME.search(name))
