"""Runs the parts named, or all of them, and prints each Markdown row as soon as it is measured."""

import argparse
import multiprocessing
import os
import pkgutil
import platform
import sqlite3
import sys
import tempfile
import time
from dataclasses import fields
from pathlib import Path

from benchmarks.measuring import HEADING, Sizes
from deedlog_services.launcher.supervisor import end_with_parent

PARTS = {
    "system": "system:native",
    "traces": "system:small_traces",
    "numbers": "system:numeric",
    "real-chats": "system:chats_as_traces",
    "heavy": "system:beside_a_heavy_run",
    "chat": "system:long_chat",
    "system-growth": "system:growing",
    "append": "appending:batched",
    "single": "appending:single",
    "signed": "appending:signed",
    "lone": "appending:lone",
    "postgres": "appending:on_postgres",
    "failover": "failover:rows",
    "otlp": "spans:rows",
    "graph": "graph:rows",
    "proof": "lookups:proofs",
    "precedents": "lookups:precedents",
    "recording": "recording:rows",
    "growth": "growth:rows",
    "imports": "imports:rows",
    "attribution": "attribution_scale:rows",
    "summaries": "summaries:rows",
    "readers": "readers:rows",
    "fuzz": "fuzzing:rows",
    "erasure": "erasure_scale:rows",
}
# They say where programs, models and data are. Any other setting would change what is measured.
_KEPT = ("DEEDLOG_NATS_SERVER", "DEEDLOG_MODEL", "DEEDLOG_TEST_DATA")


def run(name: str, sizes: Sizes, scratch: Path) -> None:
    end_with_parent()
    for variable in list(os.environ):
        if variable.startswith("DEEDLOG_") and not variable.startswith(_KEPT):
            del os.environ[variable]
    os.environ["DEEDLOG_LOG_LEVEL"] = "warning"
    for row in pkgutil.resolve_name(f"benchmarks.{PARTS[name]}")(sizes, scratch):
        print(row, flush=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PARTS))
    parser.add_argument("--tiny", action="store_true", help="only show that the parts work")
    parser.add_argument("--dir", type=Path, help="for temporary files, on the disk to measure")
    for size in fields(Sizes):
        meaning = f"{size.metadata['help']} ({size.default:,})"
        parser.add_argument(f"--{size.name}", type=int, metavar="N", help=meaning)
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; there are {', '.join(PARTS)}")
    given.sizes = {}
    for size in fields(Sizes):
        least, value = size.metadata["tiny"], getattr(given, size.name)
        if value is not None and value < least:
            parser.error(f"--{size.name} must be at least {least}")
        given.sizes[size.name] = value or (least if given.tiny else size.default)
    return given


def main() -> int:
    given = parse()
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}\n\n{HEADING}",
        flush=True,
    )
    failed = False
    for name in given.names or PARTS:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="deedlog-bench-", dir=given.dir) as scratch:
            # A process of its own, so that a part inherits no heap and its failure stops no other.
            arguments = (name, Sizes(**given.sizes), Path(scratch).resolve())
            part = multiprocessing.get_context("fork").Process(target=run, args=arguments)
            part.start()
            part.join()
        failed |= bool(part.exitcode)
        ending = "failed after" if part.exitcode else "took"
        print(f"{name} {ending} {time.monotonic() - began:.0f} s", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
