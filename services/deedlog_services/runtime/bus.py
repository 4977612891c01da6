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
from functools import partial
from http import HTTPStatus
from typing import Any, cast

import nats.errors
from faststream.nats import NatsResponse
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from deedlog.answers.log import Problem
from deedlog.bus import queries
from deedlog.bus.publisher import Publisher
from deedlog.connection import without_secrets
from deedlog.errors import DeedlogError, InvalidInput, Misconfigured, Unavailable, status_of
from deedlog.format import strictjson
from deedlog.format.strictjson import given
from deedlog_services.runtime.channels import QUEUE_GROUP, Announcements, Broker, subscribe_to_query
from deedlog_services.runtime.jobs import CallersWork
from deedlog_services.runtime.queries import Answered, Asked, BusQuery
from deedlog_services.runtime.settings import SERVICES, Settings, instance

Stop = Callable[[], Awaitable[None]]
ROLL_CALL, PRESENT = "roll-call", "present"
_CONCURRENT_RELAYS = 1024
_HEADER_BYTES = 1024
_ASKER_HEADER = "Deedlog-Asker"
_ABANDONED_KEPT = 4096
logger = logging.getLogger(__name__)


def problem(status: int, detail: str) -> Problem:
    """An RFC 9457 problem document."""
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}


def _logging_errors(
    subject: str, handler: Callable[[Msg], Awaitable[Any]]
) -> Callable[[Msg], Awaitable[Any]]:
    """Wrap a message handler so that its errors are logged.

    FastStream would swallow what a handler raises, since its own log is turned off.
    """

    async def handle(message: Msg) -> Any:
        try:
            return await handler(message)
        except nats.errors.Error as error:
            logger.warning("a message on %s was not handled: %r", subject, error)
            raise
        except Exception:
            logger.exception("a message on %s was not handled", subject)
            raise

    return handle


class Bus:
    """A service's connection to the bus, on which it listens, answers queries and asks its own.

    FastStream carries the queries and announcements. `connection` is exposed for JetStream.
    """

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.subjects = settings.subjects
        self.is_standby = False  # every status of this process says so
        self.broker = Broker(connection)
        self.announcements = Announcements(self.broker, self.subjects)
        self._subscribers: list[Any] = []
        self._publishers: dict[str, Publisher] = {}
        # The queries being answered, by the id of the caller.
        self._answering: dict[str, CallersWork] = {}
        # The ids of callers that have left. Their queries may still be waiting for a turn.
        self._abandoned: deque[str] | None = None

    @property
    def is_open(self) -> bool:
        """Whether the server asked for no credentials. nats-py has no public way to tell."""
        return not self.connection._server_info.get("auth_required")

    def publisher(self, source: str) -> Publisher:
        if source not in self._publishers:
            self._publishers[source] = Publisher(self.connection, self.subjects, source)
        return self._publishers[source]

    async def listen(self, subject: str, handler: Callable[[Msg], Awaitable[None]]) -> Stop:
        """Give each message on a subject to `handler`, one at a time. No reply is sent."""
        subscriber = self.broker.subscriber(subject, no_reply=True, persistent=False)
        subscriber(_logging_errors(subject, handler))
        return await self._start(subscriber)

    async def _start(self, subscriber: Any) -> Stop:
        await subscriber.start()
        self._subscribers.append(subscriber)
        return partial(self._stop, subscriber)

    async def _stop(self, subscriber: Any) -> None:
        if subscriber in self._subscribers:
            self._subscribers.remove(subscriber)
            # Unsubscribe first, so that questions go to another instance while the last answers are
            # finished.
            subscription, subscriber.subscription = subscriber.subscription, None
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()
            await subscriber.stop()

    async def close(self) -> None:
        """Unsubscribe and disconnect. Answers that are under way get a little time to finish."""
        await asyncio.gather(*map(self._stop, list(self._subscribers)))
        await self.connection.close()

    async def answer(
        self, query: BusQuery[Asked, Answered], handler: Callable[[Asked], Awaitable[Answered]]
    ) -> Stop:
        """Answer a query in a queue group. What the handler raises is sent as a problem."""

        async def answer_unless_abandoned(message: Msg) -> Answered:
            asker = (message.headers or {}).get(_ASKER_HEADER, "")
            if asker not in (self._abandoned or ()):
                async with CallersWork() as work:
                    if query.ends_with_caller:
                        work.end_with_caller()
                    self._answering[asker] = work
                    try:
                        return await handler(query.parse(message.data))
                    finally:
                        self._answering.pop(asker, None)
            raise Unavailable("the caller has left")

        async def reply(message: Msg) -> NatsResponse:
            return await self._reply(query.name, partial(answer_unless_abandoned, message))

        if self._abandoned is None:
            self._abandoned = deque(maxlen=_ABANDONED_KEPT)
            await self.listen(self.subjects.abandoned, self._abandon)
        return await self._start(subscribe_to_query(self.broker, self.subjects, query, reply))

    async def _abandon(self, message: Msg) -> None:
        if self._abandoned is not None and (asker := message.data[:64].decode(errors="replace")):
            self._abandoned.append(asker)
            if work := self._answering.get(asker):
                work.caller_has_left()

    async def answer_each(
        self, subjects: str, handler: Callable[[str, bytes], Awaitable[Any]]
    ) -> None:
        """Answer on a wildcard subject until cancelled. The handler is told the subject."""

        async def reply(message: Msg) -> NatsResponse | None:
            work = partial(handler, message.subject, message.data)
            return await self._reply(message.subject, work) if message.reply else None

        subscriber = self.broker.subscriber(
            subjects, queue=QUEUE_GROUP, max_workers=_CONCURRENT_RELAYS, persistent=False
        )
        subscriber(reply)
        stop = await self._start(subscriber)
        try:
            await asyncio.Future()
        finally:
            await stop()

    async def _reply(self, name: str, work: Callable[[], Awaitable[Any]]) -> NatsResponse:
        try:
            answer = strictjson.dumps(await work())
            # With its headers a larger one would make the server close the connection.
            if len(answer) > self.connection.max_payload - _HEADER_BYTES:
                raise InvalidInput(
                    f"the answer has {len(answer):,} bytes, past the NATS server's "
                    "max_payload; ask for less"
                )
            return NatsResponse(answer)
        except DeedlogError as error:
            status, detail = status_of(error), str(error)[:4096]
        except Exception:
            logger.exception("the query %s failed", name)
            status, detail = 500, f"the query {name} failed; the service's log has the cause"
        headers = {queries.STATUS_HEADER: str(status)}
        return NatsResponse(strictjson.dumps(problem(status, detail)), headers=headers)

    async def ask(
        self, query: BusQuery[Asked, Answered], asked: Asked, timeout: float | None = None
    ) -> Answered:
        """Send a typed query to the service that answers it, and return the answer."""
        body = strictjson.dumps(given(**asked.model_dump()))
        try:
            return cast(Answered, await self.pass_on(query.name, body, timeout or query.timeout))
        except queries.NobodyAnswers as error:
            raise Unavailable(
                f"{error} It is the job of `deedlog serve {query.service}`."
            ) from None

    async def pass_on(self, name: str, body: bytes, timeout: float = 60) -> Any:
        """Send a query's raw body. If this call is cancelled or gets no answer, tell the services
        that the query is abandoned, so that they can stop working on it.
        """
        connection, asker = self.connection, secrets.token_hex(12)
        has_room = len(body) <= connection.max_payload - _HEADER_BYTES
        try:
            return await queries.request(
                connection,
                self.subjects.query(name),
                body,
                timeout,
                {_ASKER_HEADER: asker} if has_room else None,
            )
        except (asyncio.CancelledError, Unavailable):
            with suppress(nats.errors.Error):
                await connection.publish(self.subjects.abandoned, asker.encode())
            raise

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
        """Answer status requests under the service's name and under this instance's own name.

        An instance of one of `SERVICES` also announces itself to every `InstanceRegistry`. Returns
        a function that stops the reporting.
        """
        own = instance(service, os.getpid())

        async def reply(_: Msg) -> bytes:
            role = {"standby": True} if self.is_standby else {}
            return strictjson.dumps(status() | role)

        async def answer_as(name: str) -> Stop:
            subscriber = self.broker.subscriber(self.subjects.status(name), persistent=False)
            subscriber(_logging_errors(name, reply))
            return await self._start(subscriber)

        async def announce(_: object = None) -> None:
            await self.broker.publish(own.encode(), self.subjects.status(PRESENT))

        async def stop() -> None:
            for stop_subscriber in stops:
                await stop_subscriber()

        names = [own] if only_by_instance else [service, own]
        stops = [await answer_as(name) for name in names]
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
    server_url = without_secrets(settings.nats)
    last_error = ""
    fatal: DeedlogError | None = None
    ending: asyncio.Timeout | None = None

    def give_up(error: DeedlogError) -> None:
        nonlocal fatal
        if ending and not fatal:
            fatal = error
            ending.reschedule(0)

    async def on_error(error: Exception) -> None:
        nonlocal last_error
        if "authorization violation" in str(error).lower():
            give_up(Misconfigured(f"NATS at {server_url} refuses the {name}; check nats_nkey"))
        elif ending and last_error != (last_error := repr(error)):
            logger.warning("NATS at %s: %s", server_url, last_error)

    async def on_close() -> None:
        give_up(Unavailable(f"NATS at {server_url} has closed the {name}'s connection"))

    options = settings.nats_access.options(name)
    options.update(error_cb=on_error, closed_cb=on_close, ping_interval=10)
    bus = Bus(Connection(), settings)
    try:
        async with asyncio.timeout(None) as ending:
            label = f"deedlog {settings.ledger} {name}"
            await bus.connection.connect(**options, name=label)
            await bus.broker.connect()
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
