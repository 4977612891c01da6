"""A service's connection to NATS: announcements, and questions by request-reply.

A reply is the HTTP route's JSON. An error is its problem document, with the status in a header too.
"""

import asyncio
import logging
import os
import secrets
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from http import HTTPStatus
from typing import Any, cast

import nats.errors
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from deedlog.answers.log import Problem
from deedlog.bus import queries
from deedlog.bus.publisher import Publisher
from deedlog.connection import without_secrets
from deedlog.errors import DeedlogError, InvalidInput, Misconfigured, Unavailable, status_of
from deedlog.format import strictjson
from deedlog.format.strictjson import given
from deedlog_services.runtime.lanes import Work, give_way, working
from deedlog_services.runtime.queries import Answered, Asked, BusQuery
from deedlog_services.runtime.settings import SERVICES, Settings, instance

Stop = Callable[[], Awaitable[None]]
ROLL_CALL, PRESENT = "roll-call", "present"
_CONCURRENT_QUERIES = 32  # of one kind; their lanes bound the threads
_HEADER_BYTES = 1024
_ASKER = "Deedlog-Asker"
_ABANDONED_KEPT = 4096
logger = logging.getLogger(__name__)


def problem(status: int, detail: str) -> Problem:
    """An RFC 9457 problem document."""
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}


class Bus:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.subjects = settings.subjects
        self.is_standby = False  # every status of this process says so
        self._stops: list[Stop] = []
        self._handling: set[asyncio.Task[None]] = set()
        self._publishers: dict[str, Publisher] = {}
        self._answering: dict[str, Work] = {}  # by who asked
        self._abandoned: deque[str] | None = None  # they may still be waiting for a turn

    @property
    def is_open(self) -> bool:
        """Whether the server asked for no credentials. nats-py has no public way to tell."""
        return not self.connection._server_info.get("auth_required")

    def publisher(self, source: str) -> Publisher:
        if source not in self._publishers:
            self._publishers[source] = Publisher(self.connection, self.subjects, source)
        return self._publishers[source]

    async def listen(
        self, subject: str, handler: Callable[[Msg], Awaitable[None]], queue: str = ""
    ) -> Stop:
        """Several messages are handled at once. The rest wait in the subscription."""
        room = asyncio.Semaphore(_CONCURRENT_QUERIES)

        async def handle(message: Msg) -> None:
            try:
                await handler(message)
            except nats.errors.Error as error:
                logger.warning("a message on %s was not answered: %r", subject, error)
            finally:
                room.release()

        async def take(message: Msg) -> None:
            await room.acquire()
            self._handling.add(task := asyncio.create_task(handle(message), context=Context()))
            task.add_done_callback(self._handling.discard)

        async def stop() -> None:
            with suppress(ValueError):
                self._stops.remove(stop)
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()

        subscription = await self.connection.subscribe(subject, queue, take)
        self._stops.append(stop)
        return stop

    async def close(self) -> None:
        """What is being answered gets a little time to finish."""
        for stop in list(self._stops):
            await stop()
        if self._handling:
            await asyncio.wait(self._handling, timeout=3)
        await self.connection.close()

    async def answer(
        self, query: BusQuery[Asked, Answered], handler: Callable[[Asked], Awaitable[Answered]]
    ) -> Stop:
        """Answer a query in a queue group. What the handler raises is sent as a problem."""

        async def answered(message: Msg) -> Answered:
            asker = (message.headers or {}).get(_ASKER, "")
            if asker not in (self._abandoned or ()):
                async with working(query.lane) as work:
                    self._answering[asker] = work
                    try:
                        return await handler(query.parse(message.data))
                    finally:
                        self._answering.pop(asker, None)
            raise Unavailable("the caller has left")

        async def reply(message: Msg) -> None:
            await self._respond(message, *await self._reply(query.name, lambda: answered(message)))

        if self._abandoned is None:
            self._abandoned = deque(maxlen=_ABANDONED_KEPT)
            await self.listen(self.subjects.abandoned, self._abandon)
        return await self.listen(self.subjects.query(query.name), reply, queue="deedlog")

    async def _abandon(self, message: Msg) -> None:
        if self._abandoned is not None and (asker := message.data[:64].decode(errors="replace")):
            self._abandoned.append(asker)
            if work := self._answering.get(asker):
                work.abandon()

    async def answer_each(
        self, subjects: str, handler: Callable[[str, bytes], Awaitable[Any]]
    ) -> None:
        """Answer on a wildcard subject until cancelled. The handler is told the subject."""

        async def reply(message: Msg) -> None:
            subject = message.subject
            answer, headers = await self._reply(subject, lambda: handler(subject, message.data))
            await self._respond(message, answer, headers)

        subscription = await self.connection.subscribe(subjects, queue="deedlog")
        try:
            async with asyncio.TaskGroup() as replies:
                async for message in subscription.messages:
                    if message.reply:
                        replies.create_task(reply(message))
        finally:
            if not self.connection.is_closed:
                await subscription.unsubscribe()

    async def _respond(self, to: Msg, body: bytes, headers: dict[str, str] | None = None) -> None:
        if to.reply:
            await self.connection.publish(to.reply, body, headers=headers)

    async def _reply(
        self, name: str, work: Callable[[], Awaitable[Any]]
    ) -> tuple[bytes, dict[str, str] | None]:
        try:
            answer = strictjson.dumps(await work())
            # With its headers a larger one would make the server close the connection.
            if len(answer) > self.connection.max_payload - _HEADER_BYTES:
                raise InvalidInput(
                    f"the answer has {len(answer):,} bytes, past the NATS server's "
                    "max_payload; ask for less"
                )
            return answer, None
        except DeedlogError as error:
            status, detail = status_of(error), str(error)[:4096]
        except Exception:
            logger.exception("the query %s failed", name)
            status, detail = 500, f"the query {name} failed; the service's log has the cause"
        return strictjson.dumps(problem(status, detail)), {queries.STATUS_HEADER: str(status)}

    async def ask(
        self, query: BusQuery[Asked, Answered], asked: Asked, timeout: float | None = None
    ) -> Answered:
        body = strictjson.dumps(given(**asked.model_dump()))
        return cast(Answered, await self.pass_on(query.name, body, timeout or query.timeout))

    async def pass_on(self, name: str, body: bytes, timeout: float = 60) -> Any:
        connection, asker = self.connection, secrets.token_hex(12)
        has_room = len(body) <= connection.max_payload - _HEADER_BYTES
        try:
            answer = await queries.request(
                connection,
                self.subjects.query(name),
                body,
                timeout,
                {_ASKER: asker} if has_room else None,
            )
        except (asyncio.CancelledError, Unavailable):
            with suppress(nats.errors.Error):
                await connection.publish(self.subjects.abandoned, asker.encode())
            raise
        await give_way()
        return answer

    async def status(self, service: str, timeout: float = 3) -> dict[str, Any] | None:
        """What a service says of itself, or None if it is down."""
        subject = self.subjects.status(service)
        try:
            return dict(await queries.request(self.connection, subject, b"{}", timeout))
        except Unavailable:
            return None

    async def report(
        self, service: str, status: Callable[[], dict[str, Any]], *, only_by_instance: bool = False
    ) -> Stop:
        """Answer for a service, and for this instance of it, which tells every `Roll` its name."""
        own = instance(service, os.getpid())

        async def reply(message: Msg) -> None:
            role = {"standby": True} if self.is_standby else {}
            await self._respond(message, strictjson.dumps(status() | role))

        async def announce(_: object = None) -> None:
            await self.connection.publish(self.subjects.status(PRESENT), own.encode())

        async def stop() -> None:
            for each in stops:
                await each()

        names = [own] if only_by_instance else [service, own]
        stops = [await self.listen(self.subjects.status(name), reply) for name in names]
        if service in SERVICES:
            stops.append(await self.listen(self.subjects.status(ROLL_CALL), announce))
            await announce()
        return stop


@asynccontextmanager
async def connect(settings: Settings, name: str) -> AsyncIterator[Bus]:
    """Connect, waiting for the server for as long as it takes, then and after any break.

    If the server refuses the credentials, or ends the connection for good, the block is cancelled
    and an error says so: a service must not live on without its bus.
    """
    where = without_secrets(settings.nats)
    last = ""
    fatal: DeedlogError | None = None
    ending: asyncio.Timeout | None = None

    def give_up(error: DeedlogError) -> None:
        nonlocal fatal
        if ending and not fatal:
            fatal = error
            ending.reschedule(0)

    async def on_error(error: Exception) -> None:
        nonlocal last
        if "authorization violation" in str(error).lower():
            give_up(Misconfigured(f"NATS at {where} refuses the {name}; check nats_nkey"))
        elif ending and last != (last := repr(error)):
            logger.warning("NATS at %s: %s", where, last)

    async def on_close() -> None:
        give_up(Unavailable(f"NATS at {where} has closed the {name}'s connection"))

    options = settings.nats_access.options(name)
    options.update(error_cb=on_error, closed_cb=on_close, ping_interval=10)
    bus = Bus(Connection(), settings)
    try:
        async with asyncio.timeout(None) as ending:
            label = f"deedlog {settings.ledger} {name}"
            await bus.connection.connect(**options, name=label)
            yield bus
    except (TimeoutError, nats.errors.Error):
        if fatal:
            raise fatal from None
        raise
    finally:
        ending = None
        try:
            await asyncio.wait_for(bus.close(), 5)
        except (TimeoutError, nats.errors.Error, OSError) as error:
            if not fatal:
                logger.warning("NATS did not close cleanly: %r", error)
