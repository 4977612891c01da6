"""Helpers that select fields from an answer and limit the length of its lists."""

from collections.abc import Mapping
from typing import TypeVar, cast

_T = TypeVar("_T")


def pick(kind: type[_T], whole: Mapping[str, object]) -> _T:
    """Copy from `whole` only the keys that the TypedDict `kind` declares."""
    return cast(_T, {name: whole[name] for name in kind.__annotations__ if name in whole})


class Limits:
    """Cuts an answer's lists short, and counts what it leaves out of each."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.omitted: dict[str, int] = {}

    def __call__(self, name: str, rows: list[_T], limit: int = 0) -> list[_T]:
        if len(rows) > (limit := limit or self._limit):
            self.omitted[name] = len(rows) - limit
        return rows[:limit]
