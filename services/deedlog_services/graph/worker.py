"""A process that runs one query at a time on a snapshot, so that a query can be killed.

It reads a job as a line of JSON, writes the result to the job's file, and answers with a line.
"""

import io
import json
import os
import resource
import signal
import sys
from pathlib import Path
from typing import IO, Any

import orjson
import pyoxigraph as ox

from deedlog.errors import DeedlogError, InvalidInput, status_of
from deedlog_services.graph import lineage, sparql
from deedlog_services.runtime.priority import lower_priority

OUT_OF_MEMORY = 12  # an exit status


class _SizeLimitedFile(io.FileIO):
    """A result file that refuses to grow past a size limit."""

    def __init__(self, path: str, megabytes: float) -> None:
        super().__init__(path, "x")
        self._megabytes = megabytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._megabytes * (1 << 20):
            raise InvalidInput(
                f"the query was stopped at the result limit of {self._megabytes:g} MiB; "
                "narrow it, page it with LIMIT, or use an export"
            )
        return super().write(data)


def _limit_memory(megabytes: int | None) -> None:
    """Allow so much more than the process has mapped now, which is mostly threads' stacks."""
    if sys.platform == "linux":
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        limit = most
        if megabytes is not None:
            pages = int(Path("/proc/self/statm").read_text().split()[5])
            limit = pages * resource.getpagesize() + (megabytes << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (limit if most < 0 else min(limit, most), most))


def _answer(store: ox.Store, job: dict[str, Any], out: IO[bytes]) -> str | None:
    if job["kind"] == "sparql":
        return sparql.run(store, out, job["named"], **job["arguments"])
    out.write(orjson.dumps(lineage.trace(Path(job["source"]), **job["arguments"])))
    return "application/json"


def main() -> None:
    """Answer the jobs on standard input, one at a time, until it is closed."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    lower_priority()
    snapshot, store = None, ox.Store()
    for line in sys.stdin.buffer:
        job = json.loads(line)
        if job["kind"] == "sparql" and job["source"] != snapshot:
            _limit_memory(None)
            snapshot, store = job["source"], ox.Store.read_only(job["source"])
        _limit_memory(job["memory_mb"])
        # The signal's default action ends the process, also if the service has died meanwhile.
        signal.setitimer(signal.ITIMER_REAL, job["seconds"])
        try:
            with io.BufferedWriter(
                _SizeLimitedFile(job["result"], job["result_mb"]), 1 << 16
            ) as out:
                reply: dict[str, Any] = {"media_type": _answer(store, job, out)}
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except DeedlogError as error:
            status = 406 if isinstance(error, sparql.NotAcceptable) else status_of(error)
            reply = {"status": status, "detail": str(error)}
        signal.setitimer(signal.ITIMER_REAL, 0)
        # Memory that a query took is seldom given back, so a worker that has grown retires.
        print(json.dumps(reply | {"resident_mb": _resident_megabytes()}), flush=True)


def _resident_megabytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20


if __name__ == "__main__":
    main()
