"""Worker processes of low priority, for reads and analyses that take seconds.

A thread that computes for so long would share Python's lock with ingest and the gate, and could not
be stopped. A worker gives way to them by the operating system's own scheduling, and is killed when
whoever asked for the work has left. Workers start when they are first needed.
"""

import asyncio
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import anyio
import anyio.to_process

from deedlog.errors import Unavailable
from deedlog.format.records import remember_envelopes
from deedlog.log import Log
from deedlog.proofs import Checkpoint
from deedlog_ledger.store import SignedLog
from deedlog_models.analysis.cache import AnalysedLog, AnalysisCache
from deedlog_services.runtime.priority import call_at_low_priority
from deedlog_services.runtime.settings import Settings

MAX_WAITING = 64
_IDLE_SECONDS = 30  # after which a worker lets go of its analyses, and so of all content
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Workers:
    """Runs `work(log, ...)` in a worker process, which opens the log that `settings` name.

    `work` is a function of a module, and its arguments and result are pickled. With
    `keeps_analyses`, a worker's log carries a cache, so that the next question about the same heavy
    episode is quick.
    """

    def __init__(
        self,
        settings: Settings,
        log: Log,
        *,
        keeps_analyses: bool = False,
        processes: int | None = None,
    ) -> None:
        self._settings = settings
        self._log = log
        self._keeps_analyses = keeps_analyses
        self._processes = anyio.CapacityLimiter(processes or max(2, (os.cpu_count() or 2) // 2))
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting = 0

    async def run(
        self,
        episode: str | None,
        work: Callable[Concatenate[Any, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Run `work` in a worker process and return its result.

        Jobs about one episode take turns, so that a later one finds the analysis made.
        """
        if self._waiting >= MAX_WAITING:
            raise Unavailable(f"past the limit of {MAX_WAITING} costly reads at once; try again")
        self._waiting += 1
        try:
            turn = self._turns.setdefault(episode, asyncio.Lock()) if episode else nullcontext()
            async with turn:
                ground = self._log.furthest() if isinstance(self._log, SignedLog) else None
                job = self._settings, self._keeps_analyses, ground, work, arguments, keywords
                result: Result = await anyio.to_process.run_sync(
                    call_at_low_priority,
                    pickle.dumps(partial(_do_job, *job)),
                    cancellable=True,
                    limiter=self._processes,
                )
                return result
        except anyio.BrokenWorkerProcess:
            raise Unavailable("a worker process ended before its answer; try again") from None
        finally:
            self._waiting -= 1


class _WorkerState:
    """What a worker process keeps between its jobs."""

    def __init__(self) -> None:
        remember_envelopes()
        self.logs: dict[str, tuple[Log, AnalysisCache]] = {}
        self.idle_timer: threading.Timer | None = None

    def open(self, settings: Settings) -> tuple[Log, AnalysisCache]:
        if (where := f"{settings.dir} {settings.follow}") not in self.logs:
            log = settings.open_log()
            if isinstance(log, SignedLog):
                log.hold_ground(None)
            self.logs[where] = log, AnalysisCache(log)
        return self.logs[where]


_worker_state = cache(_WorkerState)


def _do_job(
    settings: Settings,
    keeps_analyses: bool,
    ground: str | None,
    work: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """Runs in the worker. `ground` is the latest checkpoint that the service has seen: a database
    that has fallen behind it may hold erased content, and is not read."""
    state = _worker_state()
    if state.idle_timer:
        state.idle_timer.cancel()
    log, analyses = state.open(settings)
    if ground and isinstance(log, SignedLog):
        log.raise_ground(Checkpoint.unverified(ground))
    try:
        return work(AnalysedLog(log, analyses) if keeps_analyses else log, *arguments, **keywords)
    finally:
        state.idle_timer = threading.Timer(_IDLE_SECONDS, analyses.empty)
        state.idle_timer.daemon = True
        state.idle_timer.start()
