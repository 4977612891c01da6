"""Times as events spell them, brought to one spelling: RFC 3339 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from deedlog.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{9,20}(\.\d+)?", re.ASCII)
_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_IN_UTC = re.compile(
    r"(\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(?:Z|\+00:00)", re.ASCII
)
# An epoch number below each bound is in that unit. 1e11 s is in the year 5138; 1e11 ms, in 1973.
_NANOSECONDS_PER_UNIT = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (10**20, 1))


def normalise(value: object) -> str:
    """Spell a time as `2026-01-02T03:04:05.678Z`, to the nanosecond if it was given so."""
    try:
        # The usual spelling needs no arithmetic, unless it names a leap second.
        if isinstance(value, str) and (usual := _IN_UTC.fullmatch(value)) and value[17] < "6":
            datetime.fromisoformat(usual[1])
            fraction = (usual[2] or "").rstrip("0")
            return f"{usual[1]}.{fraction}Z" if fraction else f"{usual[1]}Z"
        if isinstance(value, datetime):
            value = value.isoformat()
        if isinstance(value, str) and (match := _RFC_3339.fullmatch(value.strip())):
            return _from_text(*match.groups())
        if type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
            return _from_epoch(Decimal(str(value)))
    except (ValueError, ArithmeticError):
        pass
    raise InvalidInput(
        "is not a time; give RFC 3339, such as 2026-01-31T09:30:00Z, or an epoch number"
    )


def parse(text: str) -> datetime:
    """The moment that `normalise` or `stamp` spelt, to the microsecond."""
    return datetime.fromisoformat(text)


def stamp(moment: datetime | None = None) -> str:
    """A moment, by default now, with exactly six decimals, so that stamps sort as text."""
    moment = datetime.now(UTC) if moment is None else moment.astimezone(UTC)
    return moment.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def bound(text: str) -> str:
    """One end of a period, as a stamp. A bare date means its first moment in UTC."""
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    try:
        return stamp(parse(normalise(f"{text}T00:00:00Z" if is_date else text)))
    except InvalidInput as error:
        raise InvalidInput(f"{text!r} {error}") from None


def _from_text(day: str, minute: str, second: str | None, fraction: str | None, zone: str) -> str:
    offset = zone if zone and zone[0] in "+-" else "Z"
    moment = datetime.fromisoformat(f"{day}T{minute}{offset}")
    if int(second or 0) > 60:  # 60 is a leap second
        raise ValueError(second)
    return _spell(moment.astimezone(UTC) + timedelta(seconds=int(second or 0)), fraction or "")


def _from_epoch(number: Decimal) -> str:
    for below, scale in _NANOSECONDS_PER_UNIT:
        if 0 <= number < below:
            seconds, nanoseconds = divmod(int(number * scale), 10**9)
            return _spell(_EPOCH + timedelta(seconds=seconds), f"{nanoseconds:09}")
    raise ValueError(number)


def _spell(moment: datetime, fraction: str) -> str:
    fraction = fraction[:9].rstrip("0")
    return f"{moment.isoformat()[:19]}{'.' if fraction else ''}{fraction}Z"
