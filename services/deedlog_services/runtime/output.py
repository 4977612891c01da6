"""Printing. Users' text goes through here, so it can be neither markup nor a terminal's control."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deedlog.errors import Misconfigured
from deedlog.format import strictjson
from deedlog.io.terminal import printable

if TYPE_CHECKING:
    import httpx


def say(text: object = "") -> None:
    """Print to standard output, with control characters escaped."""
    print(printable(text), flush=True)


def warn(text: object) -> None:
    """Print to standard error, with control characters escaped."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    # What `printable` escapes can only be inside a string, and its escape is JSON's too.
    text = printable(strictjson.dumps(value, indent=2).decode())
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode() + b"\n")
    sys.stdout.flush()


def pass_on(response: "httpx.Response") -> None:
    """Copy a response's body to standard output. On a terminal, control characters are escaped."""
    if sys.stdout.isatty():
        for text in response.iter_text():
            sys.stdout.write(printable(text.replace("\r", "")))
    else:
        sys.stdout.buffer.writelines(response.iter_bytes())
    sys.stdout.flush()


def save(chunks: Iterable[bytes], path: Path) -> int:
    """Write a file that appears only once it is whole, and return its size."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        return _write(chunks, path)
    target = path.resolve()  # a link stays one
    partial = target.with_name(f".deedlog-{os.getpid()}.partial")
    try:
        if target.exists():  # its owner may have made it private
            partial.touch()
            shutil.copymode(target, partial)
        size = _write(chunks, partial)
        partial.replace(target)
    except OSError as error:
        raise Misconfigured(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    return size


def _write(chunks: Iterable[bytes], path: Path) -> int:
    with path.open("wb") as file:
        return sum(map(file.write, chunks))


def cell(value: object) -> str:
    """Format a value for one cell of a table, on a single line."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.2f}"
        case list() | tuple():
            return ", ".join(map(cell, value))
    return printable(value).replace("\n", "\\n").replace("\t", "\\t")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row. Nothing is cut or wrapped, so ids can be copied."""
    from rich.cells import cell_len

    lines = [[cell(value) for value in row] for row in (headings, *rows)]
    widths = [min(max(map(cell_len, column)), 64) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        padded = (
            text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
        )
        text = "  ".join(padded).rstrip()
        print(f"\x1b[1m{text}\x1b[0m" if number == 0 and sys.stdout.isatty() else text)


def print_rows(rows: Iterable[Mapping[str, object]], keys: str, **headings: str) -> None:
    """A table of the members that `keys` names, each headed by its name or as `headings` say."""
    names, headings = keys.split(), {"pei": "PEI", "frr": "FRR", "ti": "TI"} | headings
    print_table(
        [headings.get(name, name) for name in names], ([*map(row.get, names)] for row in rows)
    )
