"""What the commands share whose acts take long and cannot be undone."""

import sys
from typing import Annotated

import typer

from deedlog.errors import Refused
from services.runtime.output import warn

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def warn_of_leftovers(places: list[str]) -> None:
    for place in places:
        warn(f"deedlog: the content is erased from the log, but {place}")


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
