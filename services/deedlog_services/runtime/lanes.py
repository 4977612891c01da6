"""Shares the machine between those who record, who must not wait, and those who read.

Reads have threads of their own, give way while anything urgent is under way, and end when their
caller has left. Whatever is neither, such as a follower's work, runs beside the urgent.
"""

import asyncio
import fcntl
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO, Literal

from deedlog.errors import Unavailable
from deedlog.io.pacing import PACER
from deedlog.log import Log, Selection

Lane = Literal["urgent", "plain", "quick", "costly"]
MAX_COSTLY = 64
_LONG_EPISODE = 1000  # records; its attribution takes about a second
_THREADS = {"quick": 8, "costly": 4}
_ROUND, _GIVEN_WAY = 0.4, 0.3  # seconds; under constant ingest, reads have the rest of each round
_LOOK_AGAIN, _TURN = 0.004, 0.05
_LULL = 0.02  # a shorter break in ingest begins no new round
_SWITCH_SECONDS = 0.0005  # for which a computing thread may keep the event loop waiting
_current: ContextVar["Work | None"] = ContextVar("work", default=None)


class _Traffic:
    """The processes of one folder share its cores. So each locks a byte of one file while it has
    urgent work, for the others to see."""

    def __init__(self, signal: BinaryIO | None = None) -> None:
        self.under_way = Counter[Lane]()
        self.turn = asyncio.Lock()
        self._signal = signal
        self._is_busy_elsewhere = False
        self._computing: object = None
        self._heard = self._turn_ends = 0.0
        self._looked = self._busy_since = self._busy_last = 0.0

    def move(self, old: Lane, new: Lane) -> None:
        was_busy = bool(self.under_way["urgent"])
        self.under_way[old] -= 1
        self.under_way[new] += 1
        if self._signal and was_busy != bool(self.under_way["urgent"]):
            how = fcntl.LOCK_UN if was_busy else fcntl.LOCK_EX | fcntl.LOCK_NB
            with suppress(OSError):  # another container's process has the same id, and is busy
                fcntl.lockf(self._signal, how, 1, os.getpid())

    def may_compute(self, work: object) -> bool:
        """Costly reads take turns, since several at once would only crowd the event loop. One that
        is not heard from loses its turn, as it may be waiting for another's lock."""
        now = time.monotonic()
        if work is not self._computing:
            if now < min(self._turn_ends, self._heard + _LULL):
                return False
            self._computing, self._turn_ends = work, now + _TURN
        self._heard = now
        return True

    def must_wait(self) -> bool:
        now = time.monotonic()
        if self._signal and now > self._looked + _SWITCH_SECONDS:
            self._looked = now
            try:
                os.lockf(self._signal.fileno(), os.F_TEST, 0)
                self._is_busy_elsewhere = False
            except OSError:
                self._is_busy_elsewhere = True
        if not (self.under_way["urgent"] or self._is_busy_elsewhere):
            return False
        self._busy_since = now if now > self._busy_last + _LULL else self._busy_since
        self._busy_last = now
        return (now - self._busy_since) % _ROUND < _GIVEN_WAY


_traffic = _Traffic()


class Work:
    """What is done for one caller."""

    def __init__(self, ending: asyncio.Timeout) -> None:
        self.lane: Lane = "plain"
        self._ending = ending
        self._has_left = self._is_over = False

    def enter(self, lane: Lane) -> None:
        if lane == "costly" and _traffic.under_way[lane] >= MAX_COSTLY:
            raise Unavailable(f"past the limit of {MAX_COSTLY} costly reads at once; try again")
        _traffic.move(self.lane, lane)
        self.lane = lane
        if self._has_left:
            self.abandon()

    def abandon(self) -> None:
        """The caller has left. Only a read ends for that."""
        self._has_left = True
        if self.lane in _THREADS and not self._is_over:
            self._is_over = True
            self._ending.reschedule(0)

    def _pace(self) -> None:
        if self._is_over:
            raise Unavailable("the caller has left")
        # On the event loop a pause would hold up the very work that it gives way to.
        if self.lane in _THREADS and threading.current_thread() is not threading.main_thread():
            while _traffic.must_wait() or (
                self.lane == "costly" and not _traffic.may_compute(self)
            ):
                time.sleep(_LOOK_AGAIN)

    def _end(self) -> None:
        self._is_over = self.lane in _THREADS
        self.enter("plain")


async def give_way() -> None:
    """A read calls it before it computes on the event loop. Reads go on one at a time, so that
    the loop sees each new request between them."""
    work, busy = _current.get(), _traffic.under_way
    if work and work.lane in _THREADS and busy["urgent"] + busy["quick"] + busy["costly"] > 1:
        async with _traffic.turn:
            await asyncio.sleep(_SWITCH_SECONDS)
            while _traffic.must_wait():
                await asyncio.sleep(_LOOK_AGAIN)


@asynccontextmanager
async def working(lane: Lane = "plain") -> AsyncIterator[Work]:
    """The block, with the threads that it starts, is one piece of work. If that is abandoned, the
    block is left without an error."""
    ending = asyncio.timeout(None)
    work = Work(ending)
    tokens = _current.set(work), PACER.set(work._pace)
    try:
        work.enter(lane)
        async with ending:
            yield work
    except Exception:
        if not work._is_over:
            raise
    finally:
        work._end()
        _current.reset(tokens[0])
        PACER.reset(tokens[1])


def enter(lane: Lane) -> None:
    """Move the work in hand to a lane, once that is known."""
    if work := _current.get():
        work.enter(lane)


def is_long(log: Log, episode: str) -> bool:
    last = log.first(Selection(episode=episode, reverse=True, content=False))
    return bool(last and last.header.seq > _LONG_EPISODE)


async def enter_by_size(log: Log, episode: str) -> None:
    """A read of a short episode need not queue behind those of long ones."""
    enter("quick")
    if await asyncio.to_thread(is_long, log, episode):
        enter("costly")


class _Threads(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(16)
        self._others = {lane: ThreadPoolExecutor(count) for lane, count in _THREADS.items()}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        work = _current.get()
        pool = self._others.get(work.lane) if work else None
        return (pool.submit if pool else super().submit)(fn, *args, **kwargs)


def install(signal: BinaryIO | None = None) -> None:
    """From now on `asyncio.to_thread` takes a thread of its caller's lane."""
    global _traffic
    _traffic = _Traffic(signal)
    asyncio.get_running_loop().set_default_executor(_Threads())
    sys.setswitchinterval(_SWITCH_SECONDS)
