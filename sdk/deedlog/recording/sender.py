"""The thread that empties an outbox onto the bus. All of the recorder's network use is here."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client as Connection

from deedlog.bus import queries
from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.connection import NatsAccess
from deedlog.errors import DeedlogError, Unavailable, VerificationFailed
from deedlog.format import framing, strictjson
from deedlog.format.statements import too_large
from deedlog.receipts import Receipt
from deedlog.recording.journal import Segment
from deedlog.recording.outbox import Outbox
from deedlog.recording.tally import Tally
from deedlog.recording.trust import Trust

_LINGER = 0.05  # events gather for this long, unless someone is waiting for them
_RETRY_PAUSE = 0.5
_LOOK_AROUND = 5.0  # how often to look for what dead processes left
_PING_SECONDS = 5  # after two that go unanswered, the connection is made anew
_PATIENCE = 30.0
_NO_ANSWER = "the ledger has not answered"
_NOT_LET_IN = (
    "NATS does not let this publisher in; name the file from `deedlog credentials create` "
    "in DEEDLOG_NATS_NKEY"
)
_T = TypeVar("_T")
logger = logging.getLogger("deedlog")


@dataclass(frozen=True)
class Route:
    """Where a recorder's events wait and where they go, with the keys and credentials needed."""

    source: str
    subjects: Subjects
    access: NatsAccess
    trust: Trust
    folder: Path
    limit: int


class _Loop(asyncio.SelectorEventLoop):
    """An event loop that runs blocking work itself, so that it still works at exit."""

    def run_in_executor(self, executor: Any, func: Callable[..., _T], *args: Any) -> Any:  # type: ignore[override]
        # Python shuts its thread pools before `atexit`, where a host may still be looked up.
        done: asyncio.Future[_T] = self.create_future()
        done.set_result(func(*args))
        return done


class Sender:
    """Sends an outbox's events and the recorder's questions, from a thread of its own."""

    def __init__(self, route: Route, outbox: Outbox, tally: Tally) -> None:
        self._route = route
        self._outbox = outbox
        self._tally = tally
        self._connection = Connection()
        self._publisher: Publisher | None = None
        self._trouble = _NO_ANSWER
        self._logged: set[str] = set()
        self._news = asyncio.Event()
        self._hurry = asyncio.Event()
        self._waiters: list[asyncio.Future[None]] = []
        self._is_stopping = False
        self._loop = _Loop()
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._main, name="deedlog sender", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self._news.set)

    def submit(self, work: Coroutine[Any, Any, _T]) -> Future[_T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stop)
        self._thread.join()

    async def drain(self, timeout: float) -> None:
        """Wait until all that is in the outbox now has its receipts."""
        self._waiters.append(waiter := self._loop.create_future())
        self._news.set()
        self._hurry.set()
        try:
            await asyncio.wait_for(waiter, timeout)
        except TimeoutError:
            self._waiters = [pending for pending in self._waiters if not pending.done()]
            raise Unavailable(
                f"no receipts within {timeout:g} s: {self._trouble}. The events wait in "
                f"{self._outbox.folder}, and the next recorder of this source will send them"
            ) from None
        except asyncio.CancelledError:
            if self._is_stopping:
                raise Unavailable("the recorder was closed before the receipts came") from None
            raise

    async def ask(self, name: str, question: dict[str, Any], timeout: float) -> Any:
        """Put a question to a service, about a log that holds all that was recorded before."""
        deadline = time.monotonic() + timeout
        await self.drain(timeout)
        self._tally.check_episode(question.get("episode"))
        body = strictjson.dumps(question | {"size": self._tally.size})
        try:
            async with asyncio.timeout_at(deadline):
                await self._connect()
                return await self._request(name, body, timeout)
        except TimeoutError:
            raise Unavailable(f"no answer to {name!r} within {timeout:g} s") from None

    def _main(self) -> None:
        with contextlib.closing(self._loop), contextlib.suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    def _stop(self) -> None:
        # Libraries on this loop swallow a cancellation now and then, so it is repeated.
        if not self._is_stopping:
            self._task.cancel()
            self._loop.call_later(0.1, self._stop)

    async def _run(self) -> None:
        try:
            await self._send_for_ever()
        finally:
            self._is_stopping = True
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._connection.close(), 1)
            others = asyncio.all_tasks() - {self._task}
            for task in others:
                task.cancel()
            await asyncio.wait([*others, asyncio.ensure_future(asyncio.sleep(0))], timeout=1)

    async def _send_for_ever(self) -> None:
        next_look = 0.0
        while True:
            self._news.clear()
            self._hurry.clear()
            waiters = list(self._waiters)
            try:
                if waiters or time.monotonic() >= next_look:
                    await self._send_all(self._outbox.abandoned())
                    next_look = time.monotonic() + _LOOK_AROUND
                await self._send_all(self._outbox.waiting())
            except Exception as error:
                self._note_trouble(error)
                self._outbox.measure()
                if isinstance(error, VerificationFailed):
                    self._answer(waiters, error)
                await asyncio.sleep(_RETRY_PAUSE)
                continue
            self._answer(waiters, None)
            await _wait(self._news, _LOOK_AROUND)
            await _wait(self._hurry, _LINGER)

    def _answer(self, waiters: list[asyncio.Future[None]], error: Exception | None) -> None:
        for waiter in waiters:
            if not waiter.done():
                waiter.set_exception(error) if error else waiter.set_result(None)
        self._waiters = [pending for pending in self._waiters if not pending.done()]

    async def _send_all(self, segments: Generator[Segment, None, None]) -> None:
        with contextlib.closing(segments):
            for segment in segments:
                if segment.events:
                    await self._send(segment.events)

    async def _send(self, events: list[bytes]) -> None:
        publisher = await self._connect()
        trust, limit = self._route.trust, publisher.max_payload
        receipts: list[Receipt] = []
        checkpoint = None
        for group in framing.pack(await trust.prepare(events, limit, self._ask_key), limit):
            if len(group[0]) > limit:
                event = strictjson.loads(events[len(receipts)])
                reason = too_large(len(group[0]), limit)
                receipts.append(Receipt.rejected(event["episode"], event["id"], reason))
                continue
            answer = await publisher.send(b"\n".join(group), _PATIENCE)
            await trust.check(answer, len(group), self._ask_key)
            receipts += answer.receipts
            checkpoint = answer.checkpoint
        self._tally.add(receipts, checkpoint)
        self._trouble = _NO_ANSWER
        self._logged.clear()

    async def _connect(self) -> Publisher:
        route = self._route
        if self._publisher is None or self._connection.is_closed:
            connection = Connection()
            options = route.access.options(route.source)
            try:
                await connection.connect(
                    **options, error_cb=self._on_error, ping_interval=_PING_SECONDS
                )
            except BaseException:
                with contextlib.suppress(Exception):
                    await connection.close()
                raise
            if self._publisher and not self._connection.is_closed:
                await connection.close()  # another task was quicker
            else:
                self._connection = connection
                self._publisher = Publisher(connection, route.subjects, route.source)
        return self._publisher

    async def _ask_key(self) -> Any:
        return await self._request("key", b"{}", _PATIENCE / 6)

    async def _request(self, name: str, body: bytes, timeout: float) -> Any:
        subject = self._route.subjects.query(name)
        return await queries.request(self._connection, subject, body, timeout)

    async def _on_error(self, error: Exception) -> None:
        if "authorization" in str(error).lower():
            error = Unavailable(_NOT_LET_IN)
        elif "permissions violation" in str(error).lower():
            source, ledger = self._route.source, self._route.subjects.ledger
            error = Unavailable(
                f"these NATS credentials are not for the source {source!r} of the ledger "
                f"{ledger!r}; give the Recorder the name that they were made for"
            )
        elif isinstance(error, ConnectionResetError) and self._trouble == _NOT_LET_IN:
            return  # the server hangs up on whom it refuses
        elif isinstance(error, OSError | nats.errors.UnexpectedEOF):
            error = Unavailable(
                f"NATS cannot be reached ({str(error) or type(error).__name__}); "
                "start a ledger with `deedlog up`, or name its bus with nats= or DEEDLOG_NATS"
            )
        self._note_trouble(error)

    def _note_trouble(self, error: Exception) -> None:
        self._trouble = str(error) if isinstance(error, DeedlogError) else repr(error)
        if self._trouble not in self._logged and len(self._logged) < 16:
            self._logged.add(self._trouble)
            logger.warning("events wait in the outbox: %s", self._trouble)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
