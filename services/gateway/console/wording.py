"""How values are spelt in a page, and the addresses that pages link to."""

from typing import Any
from urllib.parse import quote, urlencode

from deedlog.format import strictjson, times

_MISSING = "–"
_ONE_LINE = 60


def url(path: str, *names: str, **params: Any) -> str:
    """`path` with each `{}` filled by a name, and the parameters that have a value."""
    given = {name: value for name, value in params.items() if value not in (None, "")}
    filled = path.format(*(quote(name, safe="") for name in names))
    return f"{filled}?{urlencode(given, errors='replace')}" if given else filled


def number(value: float | None) -> str:
    if value is None:
        return _MISSING
    return f"{value:,}" if isinstance(value, int) else f"{value:,.12g}"


def figure(value: float | None) -> str:
    return _MISSING if value is None else f"{value:.2f}"


def percent(share: float | None) -> str:
    """Only nothing is 0%, and only everything is 100%."""
    if share is None:
        return _MISSING
    return "<1%" if 1e-9 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def moment(stamp: str) -> str:
    return f"{times.parse(stamp):%Y-%m-%d %H:%M:%S}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?')) else '.'}"


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON with every digit."""
    if isinstance(value, str):
        return value
    line = strictjson.dumps(value)
    return (line if len(line) <= _ONE_LINE else strictjson.dumps(value, indent=2)).decode()


def gist(value: Any, limit: int = 200) -> str:
    text = value if isinstance(value, str) else strictjson.dumps(value).decode()
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit and len(text) <= 4 * limit else f"{line[: limit - 1]}…"
