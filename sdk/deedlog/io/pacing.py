"""Lets whoever runs a long computation slow it down or end it, at points that it offers."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")
PACER: ContextVar[Callable[[], None] | None] = ContextVar("pacer", default=None)


def pace() -> None:
    """Call it every millisecond or so, where an exception would leave nothing half done."""
    if pacer := PACER.get():
        pacer()


def paced(items: Iterable[_T]) -> Iterator[_T]:
    for each in items:
        pace()
        yield each
