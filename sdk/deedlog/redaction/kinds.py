"""Finds each kind of value in a text. Every pattern is bounded, so a search takes linear time."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from string import ascii_uppercase
from unicodedata import normalize

from deedlog.errors import Misconfigured
from deedlog.redaction.credentials import find_secrets

# Where each value starts and ends, and its one spelling.
Finder = Callable[[str], Iterator[tuple[int, int, str]]]

NONE = "none"
_ESCAPED = r"(?<=\\[nrt])"  # in JSON or a repr that is cut off, a new line ends in a letter
_START = rf"(?:{_ESCAPED}|(?<![0-9A-Za-z]))"
_END = r"(?![0-9A-Za-z])"
_GAP = r"[ \u00a0\u202f\u2010-\u2013-]"
_LETTER = r"\w\u0300-\u036f"
_LOCAL = rf"[{_LETTER}](?:[{_LETTER}.+'-]|%2[Bb]){{0,63}}+"
_AT = re.compile(r"(?:@|%(?:25)?40|\\u0040|&#64;)((?:[^\W_][\w-]{0,62}+\.){1,8}[A-Za-z]{2,24})")
_BEFORE_AT = re.compile(rf"(?:{_ESCAPED}|(?<![\\{_LETTER}])|(?<=\\)(?![nrt])){_LOCAL}\Z")
_NO_ADDRESS = re.compile(r"git@.*|.*\.(?:png|jpe?g|gif|svg|webp)")
_DIGITS = re.compile(
    rf"(?:{_START}|(?<=%B))(?<![0-9]\.)"
    rf"(?:[0-9](?:{_GAP}?[0-9]){{12,}}+|[0-9]{{4}}(?:[.+][0-9]{{4}}){{3}}){_END}"
)
_GROUP = re.compile(r"[0-9A-Za-z]+")
_CARD = re.compile(r"(?:4|5[0-8]|2[2-7]|6)(?:[0-9]{14,15}|[0-9]{17,18})|3[0-9]{13,15}|4[0-9]{12}")
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_AS_DIGITS = {ord(letter): str(int(letter, 36)) for letter in ascii_uppercase}
_IBAN = re.compile(
    rf"(?:{_START}|(?<=IBAN))(?=([A-Za-z]{{2}}[0-9]{{2}}(?:{_GAP}?[0-9A-Za-z]){{11,30}}))"
)
_PHONE = re.compile(
    rf"(?:{_START}(?:\(?\+|%2B)|{_START}(?<![0-9][.,:/-])\(?)"
    rf"[0-9](?:(?:{_GAP}|[./()]){{0,3}}[0-9]){{6,17}}{_END}"
)
_AMERICAN = re.compile(rf"(?:1{_GAP})?(?:\([0-9]{{3}}\) ?|[0-9]{{3}}[ .-])[0-9]{{3}}[.-][0-9]{{4}}")
_NO_PHONE = re.compile(r"\+\d{1,3}\.\d{1,8}(?: |\Z)|\d\d?([./-])\d\d?\1(?:19|20)?\d\d(?: |\Z)")
# The names of members that hold a phone's number, whatever it looks like.
PHONE_MEMBER = re.compile(r"(?i)(?:phone|mobile|\btel|\bfax|msisdn|wa_id)(?:[_ ]?(?:number|no))?\Z")


def matching(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int, str]]:
    """Find each match of a pattern or, where the pattern has one, its group `value`."""
    group = pattern.groupindex.get("value", 0)
    return ((*found.span(group), found[group]) for found in pattern.finditer(text) if found[group])


def _emails(text: str) -> Iterator[tuple[int, int, str]]:
    reached = 0
    for at in _AT.finditer(text):
        if local := _BEFORE_AT.search(text, max(reached, at.start() - 66), at.start()):
            address = f"{local[0]}@{at[1]}".casefold().replace("%2b", "+")
            if not _NO_ADDRESS.fullmatch(address):
                yield local.start(), (reached := at.end()), normalize("NFC", address)


def _cards(text: str) -> Iterator[tuple[int, int, str]]:
    """Find card numbers, even among other groups of digits such as an expiry date."""
    for run in _DIGITS.finditer(text):
        groups, first = list(_GROUP.finditer(text, *run.span())), 0
        while first < len(groups):
            digits = ""
            for last, group in enumerate(groups[first : first + 5], first):
                digits += group[0]
                if last == first and len(digits) < 13 and len(digits) != 4:
                    break
                if _CARD.fullmatch(digits) and _passes_luhn(digits.encode()):
                    yield groups[first].start(), group.end(), digits
                    first = last
                    break
            first += 1


def _passes_luhn(digits: bytes) -> bool:
    """Whether the digits pass the Luhn check.

    A table of figures has a candidate in each cell, and stdnum takes twenty times as long.
    """
    total = sum(digits[-1::-2]) + sum(digits[-2::-2].translate(_DOUBLED))
    return (total - len(digits) * ord("0")) % 10 == 0


def _ibans(text: str) -> Iterator[tuple[int, int, str]]:
    from stdnum import iban

    reached = 0
    for found in _IBAN.finditer(text):
        compact = ""
        for group in _GROUP.finditer(text, *found.span(1)) if found.start() >= reached else ():
            compact += group[0].upper()
            if (
                len(compact) < 15
                or int((compact[4:] + compact[:4]).translate(_AS_DIGITS)) % 97 != 1
            ):
                continue  # far quicker than the check of its country's layout
            if iban.is_valid(compact, check_country=False):
                yield found.start(), (reached := group.end()), compact
                break


def _phones(region: str | None, text: str) -> Iterator[tuple[int, int, str]]:
    """Find phone numbers with a country's code, or as North America or `region` writes them."""
    import phonenumbers

    dialled = region and phonenumbers.ndd_prefix_for_region(region, True)
    prefix = dialled if dialled and dialled != "1" else ""

    def spelling(written: str, is_sure: bool) -> str | None:
        is_american = _AMERICAN.fullmatch(written := written.replace("%2B", "+"))
        is_national = region and is_sure and written.lstrip("(").startswith(prefix)
        if not (is_american or "+" in written or is_national) or _NO_PHONE.match(written):
            return None
        try:
            number = phonenumbers.parse(written, "US" if is_american else region)
        except phonenumbers.NumberParseException:
            return None
        fits = phonenumbers.is_valid_number if is_sure else phonenumbers.is_possible_number
        if not fits(number):
            return None
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

    at = 0
    while found := _PHONE.search(text, at):
        start, at = found.span()
        # What follows a space may be another figure.
        ends = [
            at,
            *(position for position in range(at - 1, start + 7, -1) if text[position] == " "),
        ][:4]
        ends = ends if region or found[0][0] in "+(%" or _AMERICAN.match(found[0]) else []
        tries = (
            (end, spelling(text[start:end], is_sure)) for is_sure in (True, False) for end in ends
        )
        if best := next(((end, number) for end, number in tries if number), None):
            yield start, (at := best[0]), best[1]
        elif later := _AMERICAN.search(text, start + 1, at):
            at = later.start()


def phone_in_member(value: str) -> str | None:
    """The one spelling of a number whose member's name says that it is a phone's."""
    digits = re.sub(r"\D", "", value)
    return (
        f"+{'1' * (len(digits) == 10)}{digits}"
        if 7 <= len(digits) <= 15 and len(value) < 25
        else None
    )


def finders(names: list[str], patterns: dict[str, str]) -> list[tuple[str, Finder]]:
    """Each kind with a way to find it, in the order in which they are tried.

    `secret` is among them unless `none` is named, so choosing another kind does not turn it off.
    """
    chosen = [name.strip().lower().partition(":")[::2] for name in names if name.strip()]
    if (NONE, "") in chosen:
        chosen = [choice for choice in chosen if choice != (NONE, "")]
    else:
        chosen.append(("secret", ""))
    known: dict[str, list[Finder]] = {
        "secret": [find_secrets],
        "email": [_emails],
        "iban": [_ibans],
        "card": [_cards],
        "phone": [
            partial(_phones, region.upper() or None) for kind, region in chosen if kind == "phone"
        ],
    }
    for kind, region in chosen:
        _check(kind, region, list(known), patterns)
    found = [
        (kind, finder)
        for kind, kind_finders in known.items()
        if kind in dict(chosen)
        for finder in kind_finders
    ]
    return [*(_custom_finder(*named_pattern) for named_pattern in patterns.items()), *found]


def _check(kind: str, region: str, known: list[str], patterns: dict[str, str]) -> None:
    if kind not in (*known, *patterns) or (region and kind != "phone"):
        there = ", ".join(sorted(known))
        raise Misconfigured(f"redact has no kind {kind!r}; there are {there}, and {NONE}")
    library = {"iban": "stdnum", "phone": "phonenumbers"}.get(kind)
    if library and not find_spec(library):
        raise Misconfigured(f"redacting {kind!r} needs `pip install 'deedlog-sdk[redact]'`")
    if region:
        from phonenumbers import SUPPORTED_REGIONS

        if region.upper() not in SUPPORTED_REGIONS:
            raise Misconfigured(f"'phone:' takes a country's two letters, not {region!r}")


def _custom_finder(name: str, pattern: str) -> tuple[str, Finder]:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise Misconfigured(f"a pattern's name is up to 32 small letters, digits or '_': {name!r}")
    try:
        return name, partial(matching, re.compile(pattern))
    except (re.error, TypeError) as error:
        raise Misconfigured(f"the pattern {name!r} is no regular expression: {error}") from None
