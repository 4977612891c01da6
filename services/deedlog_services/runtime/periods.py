"""Lengths of time as people type them, such as 90d or 6 months."""

import re

from deedlog.io.text import counted

FORM = "a whole number and one of s, min, h, d, w, mo and y"
_DAY = 86400
# A month and a year are taken at their longest, so that nothing is erased early.
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY}
_UNITS |= {"month": 31 * _DAY, "year": 366 * _DAY}


def seconds_in(text: str) -> int | None:
    """The seconds in a period such as `90d`, or None if the text is not a period.

    A bare `m` could be minutes or months, so it is not accepted.
    """
    match = re.fullmatch(r"([0-9]{1,12}) *([a-z]+?)s?", text.strip().lower())
    units = [size for name, size in _UNITS.items() if match and name.startswith(match[2])]
    return int(match[1]) * units[0] if match and len(units) == 1 else None


def in_words(seconds: int) -> str:
    """Spell a period in the largest unit, up to days, that divides it exactly."""
    unit = next(name for name in ("day", "hour", "minute", "second") if not seconds % _UNITS[name])
    return counted(seconds // _UNITS[unit], unit)
