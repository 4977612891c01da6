"""Runs queries in warm worker processes, on snapshots of the store, within their limits."""

import asyncio
import contextlib
import json
import logging
import shutil
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections import Counter
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from starlette.exceptions import HTTPException

from deedlog.errors import DeedlogError, InvalidInput, Unavailable
from deedlog_services.graph import worker
from deedlog_services.graph.projection import GraphProjection, is_damage
from deedlog_services.graph.settings import GraphSettings
from deedlog_services.runtime.following.bookmark import condemn

_RETIRE_MEGABYTES = 256
_QUEUE_SECONDS = 30
_REST_AFTER = 300  # seconds without a query
_GRACE_SECONDS = 30  # for a worker to start and open a snapshot; it times the query itself
logger = logging.getLogger(__name__)


class QueryWorkerPool:
    """Runs SPARQL and lineage queries in worker processes, which it keeps between queries."""

    def __init__(self, scratch: Path, settings: GraphSettings) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        self._scratch = scratch.resolve()
        self._settings = settings
        self._numbers = count()
        self._slots = asyncio.Semaphore(settings.query_workers)
        self._idle: list[Process] = []
        self._latest: dict[GraphProjection, tuple[int, Path]] = {}  # each with its generation
        self._users: Counter[Path] = Counter()
        self._snapshotting = asyncio.Lock()
        self._idle_timer: asyncio.TimerHandle | None = None

    async def run(
        self,
        projection: GraphProjection,
        kind: str,
        arguments: dict[str, Any],
        seconds: float | None,
    ) -> tuple[BinaryIO, str] | None:
        """Run a query, and return its result as an open file, with its media type.

        The result is made whole before any of it is sent, so that none is ever cut short. Its file
        has no name any more, so closing it frees the disk.

        None if the query needs named graphs, and the projection has none.
        """
        settings = self._settings
        seconds = min(seconds or settings.query_seconds, settings.query_seconds)
        result = self._scratch / f"result-{next(self._numbers)}"
        job = {"kind": kind, "arguments": arguments, "seconds": seconds, "result": str(result)}
        job |= {"memory_mb": settings.query_memory_mb, "result_mb": settings.query_result_mb}
        try:
            async with self._slot(), self._source(projection, kind) as source:
                job |= {"source": str(source), "named": projection.named}
                reply = await self._ask(job, seconds, projection)
            if "status" in reply:
                raise HTTPException(reply["status"], reply["detail"])
            return (result.open("rb"), reply["media_type"]) if reply["media_type"] else None
        finally:
            result.unlink(missing_ok=True)
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = asyncio.get_running_loop().call_later(
                _REST_AFTER, self._release_idle
            )

    def _release_idle(self) -> None:
        """Kill the idle workers and delete the snapshots that are not in use.

        A snapshot, and a worker that has it open, keep files that the store has replaced.
        """
        for process in self._idle:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        self._idle = []
        if not self._snapshotting.locked():
            self._latest.clear()
            self._delete_unused_snapshots()

    def _delete_unused_snapshots(self) -> None:
        kept = {snapshot for _, snapshot in self._latest.values()}
        for old in [
            snapshot for snapshot, users in self._users.items() if not (users or snapshot in kept)
        ]:
            del self._users[old]
            shutil.rmtree(old, ignore_errors=True)

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())
        shutil.rmtree(self._scratch, ignore_errors=True)

    @contextlib.asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            raise Unavailable("every query worker is busy; try again") from None
        try:
            yield
        finally:
            self._slots.release()

    def _source(
        self, projection: GraphProjection, kind: str
    ) -> contextlib.AbstractAsyncContextManager[Path]:
        if kind == "lineage":
            return contextlib.nullcontext(projection.lineage.path)
        return self._snapshot(projection)

    @contextlib.asynccontextmanager
    async def _snapshot(self, projection: GraphProjection) -> AsyncIterator[Path]:
        """Provide a snapshot of the store, since Oxigraph cannot open a store beside its writer."""
        wanted, latest = projection.generation, self._latest
        async with self._snapshotting:
            if projection not in latest or latest[projection][0] < wanted:
                path = self._scratch / f"snapshot-{next(self._numbers)}"
                self._users[path] = 0  # so that it is swept up even if this is cancelled
                latest[projection] = await asyncio.to_thread(projection.snapshot, path), path
            self._users[path := latest[projection][1]] += 1
            self._delete_unused_snapshots()
        try:
            yield path
        finally:
            self._users[path] -= 1

    async def _ask(
        self, job: dict[str, Any], seconds: float, projection: GraphProjection
    ) -> dict[str, Any]:
        self._idle = [idle for idle in self._idle if idle.returncode is None]
        process = self._idle.pop() if self._idle else await _start()
        assert process.stdin and process.stdout and process.stderr
        try:
            async with asyncio.timeout(seconds + _GRACE_SECONDS):
                process.stdin.write(json.dumps(job).encode() + b"\n")
                if not (line := await process.stdout.readline()):
                    stderr = await process.stderr.read()
                    if is_damage(stderr.decode(errors="replace")):
                        raise condemn(projection.folder / "store")
                    raise self._error_for_exit(await process.wait(), stderr, seconds)
        except BaseException as error:
            await _end(process)
            if isinstance(error, TimeoutError):
                raise self._error_for_exit(-signal.SIGALRM, b"", seconds) from None
            raise
        reply: dict[str, Any] = json.loads(line)
        if reply["resident_mb"] < _RETIRE_MEGABYTES:
            self._idle.append(process)
        else:
            await _end(process)
        return reply

    def _error_for_exit(self, status: int, stderr: bytes, seconds: float) -> DeedlogError:
        if status == -signal.SIGALRM:
            limit = f"the time limit of {seconds:g} s"
        elif status == worker.OUT_OF_MEMORY or b"alloc" in stderr or b"foreign exception" in stderr:
            limit = f"the memory limit of {self._settings.query_memory_mb} MiB"
        elif status in (-signal.SIGSEGV, -signal.SIGBUS):
            limit = "the limit of nesting"
        else:
            last = stderr.decode(errors="replace").strip().rpartition("\n")[2]
            logger.error("a query's worker ended with status %d: %s", status, last[:200])
            return Unavailable("the query's worker failed; the graph service's log has the cause")
        return InvalidInput(f"the query was stopped at {limit}; narrow it or simplify it")


async def _start() -> Process:
    command = (sys.executable, "-P", "-m", worker.__name__)
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


async def _end(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
