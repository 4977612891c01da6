"""Confirmation and exit status for the commands that erase content or retire a ledger."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from deedlog.errors import Refused
from deedlog_services.runtime.output import warn

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@contextmanager
def failing_for_leftovers(places: list[str]) -> Iterator[None]:
    """After the block has printed an erasure's result, exit with 1 if content is left anywhere."""
    with suppress(typer.Exit):  # with --json, printing ends the block
        yield
    for place in places:
        warn(f"deedlog: the content is erased from the log, but {place}")
    raise typer.Exit(1 if places else 0)


def confirm(question: str, *, yes: bool) -> None:
    """Go on only with `--yes`, or a yes on standard input. Standard output is left to results."""
    if yes:
        return
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer.endswith("\n") and sys.stdin.isatty()):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise Refused("nothing was changed; answer y, or pass --yes, to go ahead")
