"""What the command line and the SDK load."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, Sizes, median_ms

_HEAVY = frozenset(
    {"cryptography", "fastapi", "fastembed", "faststream", "hnswlib", "httpx", "nats", "numpy"}
    | {"onnxruntime", "prov", "pyoxigraph", "rdflib", "uvicorn"}
)


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    def python(arguments: list[str]) -> str:
        command = [sys.executable, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    bare = median_ms(python, [["-c", "pass"]] * sizes.rounds)
    for what, arguments in (
        ("`import deedlog`", ["-c", "import deedlog"]),
        ("`deedlog --help`", ["-m", "deedlog_services.cli", "--help"]),
    ):
        loaded = re.findall(r"\| +(\w+)$", python(["-X", "importtime", *arguments]), re.MULTILINE)
        yield Row(what, median_ms(python, [arguments] * sizes.rounds), "ms", ("bare Python", bare))
        heavy = sorted(_HEAVY.intersection(loaded))
        yield Row("Heavy packages that it loads", len(heavy), " ".join(heavy), goal=("≤", 0))
