"""Finds figures, ids, dates, addresses, paths and URLs in a text, whatever their spelling.

Each value gets keys that are equal for all its spellings: "1,840.50" and "1840.5" have one key.
Every pattern starts only where a word does and is bounded, so a search takes linear time.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

Kind = Literal["number", "id", "date", "time", "email", "path", "url", "phrase"]


class SpeltValue(NamedTuple):
    """A value found in a text: its kind, its span, and the keys by which it is compared."""

    kind: Kind
    start: int
    end: int
    keys: tuple[str, ...]  # one for each way to read it, the likeliest first
    parts: tuple[str, ...] = ()  # keys of other values that it is a source for, as an id's digits
    completes: tuple[str, ...] = ()  # keys that are a source for it, if they were written alone


_MONTHS = (
    "jan(?:uary|uar)?", "feb(?:ruary|ruar)?", "mar(?:ch)?|märz", "apr(?:il)?", "ma[yi]", "jun[ei]?",
    "jul[yi]?", "aug(?:ust)?", "sep(?:t|tember)?", "o[ck]t(?:ober)?", "nov(?:ember)?",
    "de[cz](?:ember)?",
)  # fmt: skip
_MONTH = rf"(?i:{'|'.join(_MONTHS)})\b\.?"
_MONTH_NUMBER = re.compile("|".join(rf"\b({month})\b" for month in _MONTHS), re.IGNORECASE)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?\b", r"(?:19|20)\d\d\b"
_SCALES = {"k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "mn": 6, "bn": 9, "billion": 9}
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CURRENCY = "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY"
_GROUP_MARKS = "\u00a0\u202f\u2009'’"
_FIGURE = (
    rf"\d{{1,3}}(?:[{_GROUP_MARKS}]\d{{3}}){{1,6}}(?:[.,]\d{{1,12}})?"
    rf"|\d{{1,3}}(?: \d{{3}}){{1,6}}(?:[.,]\d\d(?!\d)|(?= ?(?:€|{_CURRENCY})))"
    r"|[1-9]\d{0,2}(?:,\d\d){0,4}(?:,\d{3}){1,6}(?:\.\d{1,20})?(?!\d|,\d)"
    r"|[1-9]\d{0,2}(?:\.\d{3}){1,6},\d{1,12}|[1-9]\d{0,2}(?:\.\d{3}){2,6}"
    r"|(?<!\d,)\d{1,12},\d{1,2}(?!\d|,\d)|\d{1,40}(?:\.\d{1,20})?(?:[eE][+-]\d{1,2})?"
)
_PIECE = r"[\w@%+=.-]{1,255}+"
_PATTERNS = {
    "url": r"[a-z][a-z0-9+]{1,15}://[^\s<>\"'`\\|()\[\]{}]{1,2000}",
    "email": r"(?<![.+-])[\w.+-]{1,64}+@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}",
    "date": rf"(?:19|20)\d\d(?P<a>[-/.])[01]?\d(?P=a)[0-3]?\d(?:T|\b)"
    rf"|[0-3]?\d(?P<b>[-/.])[0-3]?\d(?P=b){_YEAR}"
    rf"|{_DAY}\.?(?: of |[ -]){_MONTH}(?:,?[ -]{_YEAR})?|{_MONTH} {_DAY}(?![:.,]\d)(?:,? {_YEAR})?",
    "path": rf"(?<![/\\.-])(?:(?:[A-Za-z]:\\|~?/|\.\.?/)(?=\.?[^\W\d])"
    rf"{_PIECE}(?:[/\\]{_PIECE}){{0,40}}"
    rf"|(?=[\w./-]{{1,255}}?\w\.[a-z][a-z0-9]{{1,6}}\b(?![(/])){_PIECE}(?:/{_PIECE}){{1,40}}"
    r"|[\w-]{1,255}+\.(?:csv|json|jsonl|txt|md|pdf|xlsx?|ya?ml|toml|xml|html|parquet|docx|zip)\b)",
    "iban": r"[A-Z]{2}\d\d(?: [A-Z0-9]{4}){2,7}(?: \d{1,3})?\b",
    "phone": r"\+\d[\d ()-]{7,18}\d|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}\b(?!-)",
    "word": rf"(?ai:{'|'.join(_NUMBER_WORDS)})\b(?!-)(?: ?per ?cent\b)?",
    "dotted": r"v?\d{1,4}(?:\.\d{1,5}){2,3}(?:-[a-z]{1,8}\.?\d{0,4})?(?![\w,]\d|\.\d)",
    "number": rf"(?:{_CURRENCY})?(?P<figure>{_FIGURE})"
    rf"(?P<scale>[kKM]\b| ?(?:thousand|[mb]illion|[mb]n)\b)?(?P<percent> ?%| ?per ?cent\b)?"
    rf"(?=-?(?:[a-z]{{1,12}}|[KMGT]i?B|{_CURRENCY})\b(?![-_]\d)|-\d{{1,3}}\b(?!-)|(?![\w-])|-(?!\w))",
    "id": r"(?=[\w-]{0,80}\d)\w{1,128}+(?:-\w{1,64}+){0,12}",
}
# A time follows the "T" of a date with no break between them.
_TIME = (
    r"(?<![^\WT])[0-2]?\d(?: ?[apAP][mM]\b|:[0-5]\d"
    r"(?::[0-6]\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?|Z)?(?: ?[apAP][mM]\b)?)"
)
# No pattern starts at such a word, and most words are such, so this saves trying each in turn.
_PLAIN_WORD = rf"(?!(?ai:{'|'.join(_NUMBER_WORDS)})\b)[A-Za-z]++[,.:]?\s(?!\d)"
_VALUE = re.compile(
    rf"(?P<time>(?=\d){_TIME})|(?<!\w)(?=[\w/~.+(])(?!{_PLAIN_WORD})"
    rf"(?:(?P<item>(?m:^)\d{{1,2}}[.)] (?!{_MONTH}))|"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())
    + ")"
)
_MAY_HOLD_VALUE = re.compile(rf"[\d@/\\]|\w\.[a-z]|(?i:{'|'.join(_NUMBER_WORDS)})")
_UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u9fff\uac00-\ud7af]")  # scripts with no word breaks
_DIGITS = re.compile(r"\d+")
_INNER = re.compile(r"(?:[^\W_]|-(?=\w)|(?<=\d)\.(?=\d))+")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2,}")


def find(text: str) -> Iterator[SpeltValue]:
    """Yield the values in a text, in order. The numbers of list items are skipped."""
    text = text if text.isascii() else _UNSPACED.sub(" ", text)
    for match in _VALUE.finditer(text) if _MAY_HOLD_VALUE.search(text) else ():
        kind, start, written = match.lastgroup, match.start(), match[0]
        if kind == "number":
            yield _number(match)
        elif kind == "dotted" and _GROUPED.fullmatch(written):
            yield SpeltValue("number", start, match.end(), (figure(written.replace(".", "")),))
        elif kind in ("id", "iban", "dotted"):
            yield _id(written, start)
        elif kind == "phone":  # the key is the same with or without a country code
            yield SpeltValue("id", start, match.end(), ("".join(_DIGITS.findall(written))[-10:],))
        elif kind == "word":
            count = next(
                number
                for number, word in enumerate(_NUMBER_WORDS, 2)
                if written.casefold().startswith(word)
            )
            yield SpeltValue("number", start, match.end(), (str(count),))
        elif kind == "date":
            yield from _date(written.removesuffix("T").rstrip("."), start)
        elif kind == "time":
            yield SpeltValue("time", start, match.end(), (_time(written),))
        elif kind == "email":
            yield SpeltValue("email", start, match.end(), (written.casefold(),))
        elif kind != "item":
            yield from _locator(
                "url" if kind == "url" else "path", written.rstrip(".,;:!?*"), start
            )


def figure(digits: str, scale: int = 0) -> str:
    """A number's key: `digits` times ten to the `scale`, in plain decimals with no spare zeros."""
    plain = format(Decimal(f"{digits}e{scale}" if scale else digits), "f")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def _number(match: re.Match[str]) -> SpeltValue:
    written = re.sub(f"[ {_GROUP_MARKS}]", "", match["figure"])
    if len(written) > 3 and written[0] == "0" and written.isdigit():
        return _id(written, match.start("figure"))
    whole, mark, rest = written.rpartition("," if written.rfind(",") > written.rfind(".") else ".")
    joined = whole.replace(",", "").replace(".", "")
    readings = [f"{joined}.{rest}"] if mark else [written]
    if mark and mark in whole:
        readings = [joined + rest]
    elif len(rest) == 3 and rest.isdigit() and 0 < len(whole) <= 3 and whole[0] != "0":
        readings.insert(0 if mark == "," else 1, joined + rest)  # 1,840 and 1.840 can be either
    scale = 0 if "e" in written.lower() else _SCALES.get((match["scale"] or "").strip(), 0)
    keys = [figure(reading, scale) for reading in readings]
    if match["percent"] and "e" not in written.lower():
        keys.append(figure(readings[0], -2))
    return SpeltValue("number", match.start("figure"), match.end(), tuple(keys))


def _id(written: str, start: int) -> SpeltValue:
    runs = tuple(figure(run) for run in _DIGITS.findall(written) if len(run) >= 3)
    key = re.sub(r"[-_ ()+]", "", written.casefold().removeprefix("v" * ("." in written)))
    # "Order 1187" is a source for ORD-1187, but part of a longer id is none for the whole.
    whole = runs if len(_DIGITS.findall(written)) == 1 and not written.isalnum() else ()
    return SpeltValue("id", start, start + len(written), (key,), runs, whole)


def _date(written: str, start: int) -> Iterator[SpeltValue]:
    numbers = [int(digits) for digits in _DIGITS.findall(written)]
    readings: Sequence[tuple[int | None, int, int]]
    if named := _MONTH_NUMBER.search(written):
        readings = [(numbers[1] if numbers[1:] else None, named.lastindex or 0, numbers[0])]
    elif numbers[0] > 99:
        readings = [(numbers[0], numbers[1], numbers[2])]
    else:
        first, second, year = numbers
        readings = [(year, second, first), (year, first, second)][: 1 if "." in written else 2]
    days = [reading for reading in readings if _exists(*reading)]
    full = tuple(f"{year}-{month:02}-{day:02}" for year, month, day in days if year)
    yearless, end = tuple(f"--{month:02}-{day:02}" for _, month, day in days), start + len(written)
    if not days:
        yield _id(written, start)
    elif full:
        yield SpeltValue("date", start, end, full, (*yearless, str(days[0][0])), yearless)
    else:
        yield SpeltValue("date", start, end, yearless)


def _exists(year: int | None, month: int, day: int) -> bool:
    try:
        return bool(date(year or 2000, month, day))
    except ValueError:
        return False


def _time(written: str) -> str:
    hour, minute = [*map(int, _DIGITS.findall(written)), 0][:2]
    if (half := written[-2:].lower()) in ("am", "pm"):
        hour = hour % 12 + 12 * (half == "pm")
    return f"{hour:02}:{minute:02}"


def _locator(kind: Kind, written: str, start: int) -> Iterator[SpeltValue]:
    """Yield a path or URL and the ids within it, since a right path may hold a wrong id."""
    key = written.replace("\\", "/").removeprefix("./").rstrip("/")
    name = key.rpartition("/")[2]
    yield SpeltValue(kind, start, start + len(written), (key,), (name,) if "." in name else ())
    host = written.find("/", written.find("//") + 2) if kind == "url" else 0
    for piece in _INNER.finditer(written, host) if host >= 0 else ():
        if len(piece[0]) > 2 and _DIGITS.search(piece[0]):
            for inner in find(piece[0]):
                offset = start + piece.start()
                yield inner._replace(start=inner.start + offset, end=inner.end + offset)
