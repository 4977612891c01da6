"""How values are spelt in a page, and the addresses that pages link to."""

from datetime import datetime
from math import floor, log10
from typing import Any
from urllib.parse import quote, urlencode

from deedlog.format import strictjson, times

_NO_VALUE = "–"


def url(path: str, *names: str, **params: Any) -> str:
    """`path` with each `{}` filled by a name, and the parameters that have a value."""
    given = {name: value for name, value in params.items() if value not in (None, "", [])}
    filled = path.format(*(quote(name, safe="") for name in names))
    return f"{filled}?{urlencode(given, True, errors='replace')}" if given else filled


def number(value: float | None) -> str:
    """Format a number with thousands separators. None becomes a dash."""
    if value is None:
        return _NO_VALUE
    return f"{value:,}" if isinstance(value, int) else f"{value:,.12g}"


def figure(value: float | None) -> str:
    """Format a score with two decimals. None becomes a dash."""
    return _NO_VALUE if value is None else f"{value:.2f}"


def percent(share: float | None) -> str:
    """Format a share as a whole percentage. Only none is 0%, and only all is 100%."""
    if share is None:
        return _NO_VALUE
    return "<1%" if 1e-9 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def dollars(amount: float | None) -> str:
    """Format an amount in dollars. One under ten cents keeps two significant digits."""
    if amount is None:
        return _NO_VALUE
    if 0 < amount < 0.1:
        return f"${amount:.{min(12, 1 - floor(log10(amount)))}f}"
    return f"${amount:,.2f}" if amount < 1e15 else f"${amount:.3g}"


def lasting(seconds: float | None) -> str:
    """Format a duration, such as "250 ms", "3 min 5 s" or "2 h 10 min"."""
    if seconds is None:
        return _NO_VALUE
    if abs(seconds) < 1:
        return "<1 ms" if 0 < seconds < 0.001 else f"{1000 * seconds:.0f} ms"
    if abs(seconds) < 59.95:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60:,} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {rest} s"


def moment(stamp: str | datetime, precision: str = "seconds") -> str:
    """Format a time without its zone, such as "2026-02-09 14:30:05"."""
    parsed = times.parse(stamp) if isinstance(stamp, str) else stamp
    return parsed.replace(tzinfo=None).isoformat(" ", precision)


def sentence(text: str) -> str:
    """Capitalise a text, and end it with a full stop unless it has one or a question mark."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?')) else '.'}"


def gist(value: Any, limit: int = 200) -> str:
    """A value as one line of at most `limit` characters. What is not text is given as JSON."""
    text = value if isinstance(value, str) else strictjson.dumps(value).decode()
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit and len(text) <= 4 * limit else f"{line[: limit - 1]}…"
