"""The append loop. Commit first, then receipts, then acks: a crash anywhere loses nothing."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack

import nats.errors
from nats.aio.msg import Msg

from deedlog.answers.log import LogKey
from deedlog.errors import Misconfigured, Unavailable
from deedlog.receipts import Receipt
from deedlog_ledger.writing.writer import Writer
from deedlog_models.questions import EmptyQuestion
from deedlog_services.ledger.figures import LedgerMetrics
from deedlog_services.ledger.inbox import Inbox
from deedlog_services.ledger.replies import replies
from deedlog_services.ledger.settings import LedgerSettings as Settings
from deedlog_services.ledger.stream import Stream
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.jobs import until_one_ends
from deedlog_services.runtime.mark import PublishedMark

# The errors that waiting may cure.
TROUBLES = (Unavailable, nats.errors.Error, TimeoutError)
_PURGE_SECONDS = 10
logger = logging.getLogger(__name__)


def trouble_in(error: Exception) -> str:
    """Describe one of the `TROUBLES` for the service's log."""
    if isinstance(error, nats.errors.NoRespondersError):
        return "JetStream does not answer; is it enabled on the server?"
    return str(error)


class AppendLoop:
    """Takes batches of messages from the stream, appends their events, and sends the receipts."""

    def __init__(
        self,
        settings: Settings,
        writer: Writer,
        bus: Bus,
        figures: LedgerMetrics,
        mark: PublishedMark | None = None,
    ) -> None:
        """With a `mark`, the writer is one of several that take turns."""
        self._writer = writer
        self._bus = bus
        self._stream = Stream(bus, settings, writer.charter.origin, takes_turns=bool(mark))
        self._metrics = figures
        self._mark = mark
        self._consuming = False
        self._announced = False
        self._subscriptions = AsyncExitStack()

    async def run(self) -> None:
        """Consume until cancelled. A sole writer waits out any trouble with the bus, while one that
        takes turns raises the error and so gives way to another.
        """
        async with self._subscriptions as subscriptions:
            subscriptions.push_async_callback(
                await self._bus.report(self._stream.consumer, self._status)
            )
            if self._mark:
                return await until_one_ends(self._consume(), self._watch_turn())
            last_trouble = ""
            while True:
                try:
                    await self._consume()
                except TROUBLES as error:
                    if self._consuming or trouble_in(error) != last_trouble:
                        logger.warning("not consuming, will try again: %s", trouble_in(error))
                    last_trouble = trouble_in(error)
                self._consuming = False
                await asyncio.sleep(0.25)

    async def _watch_turn(self) -> None:
        try:
            while True:
                self._writer.check_turn()
                await asyncio.sleep(0.1)
        except Unavailable:
            await (
                self._subscriptions.aclose()
            )  # at once: the batch in hand may hang on the database
            raise

    def _status(self) -> dict[str, object]:
        return {"position": self._writer.size, "consuming": self._consuming}

    async def _answer_as_ledger(self) -> None:
        """Start answering as the ledger, which only the process that holds the stream may do."""
        self._announced, bus, stop_later = True, self._bus, self._subscriptions.push_async_callback
        stop_later(await bus.answer(queries.KEY, self._key))
        stop_later(await bus.report("figures", lambda: {"text": self._metrics.text()}))
        stop_later(await bus.report("ledger", self._status))

    async def _publishable_checkpoint(self) -> str:
        """Return the latest checkpoint once it is safe to hand out: where writers take turns, after
        it has been written to the published mark.
        """
        if self._mark:
            self._writer.check_turn()
            await self._mark.write(self._writer.checkpoint)
            self._writer.check_turn()
        return self._writer.checkpoint

    async def _key(self, _: EmptyQuestion) -> LogKey:
        charter = self._writer.charter
        handovers = [handover.model_dump() for handover in charter.handovers]
        return {"key": str(charter.log_key), "origin": charter.origin, "handovers": handovers}

    async def _consume(self) -> None:
        connection, stream = self._bus.connection, self._stream
        while not (connection.is_connected or self._mark):
            await asyncio.sleep(0.1)
        await stream.open_consumer()
        await self._publishable_checkpoint()
        async with Inbox(connection, stream.name, stream.consumer) as inbox:
            self._consuming = True
            if not self._announced:
                await self._answer_as_ledger()
            purged = time.monotonic()
            while True:
                batch = await inbox.take()
                recording = asyncio.ensure_future(self._record(batch))
                try:
                    await asyncio.shield(recording)
                except asyncio.CancelledError:
                    await recording  # a stop waits for the batch in hand
                    raise
                if stream.replicated and time.monotonic() - purged > _PURGE_SECONDS:
                    # The inbox allows no gap, so all up to here is recorded.
                    await stream.purge_through(batch[-1].metadata.sequence.stream)
                    purged = time.monotonic()

    async def _record(self, taken: list[Msg]) -> None:
        connection, subjects = self._bus.connection, self._bus.subjects
        batch = []
        for message in taken:
            if message.data or message.subject != subjects.probe:
                batch.append(message)
            else:
                await message.ack()
        if not batch:
            return
        size = self._writer.size
        sources = [message.subject.rpartition(".")[2] for message in batch]
        with self._metrics.commit.time():
            answers = await asyncio.to_thread(self._append, sources, batch)
        self._metrics.count(answers)
        checkpoint = await self._publishable_checkpoint()
        for source, message, receipts in zip(sources, batch, answers, strict=True):
            for reply in replies(message.data, receipts, checkpoint, connection.max_payload):
                await connection.publish(subjects.receipts(source), reply)
        now = time.time()
        for message in batch:
            await message.ack()
            self._metrics.latency.observe(max(0, now - message.metadata.timestamp.timestamp()))
        if self._writer.size > size:
            await self._bus.announcements.checkpoints.publish(checkpoint.encode())

    def _append(self, sources: list[str], batch: list[Msg]) -> list[list[Receipt]]:
        try:
            return self._writer.append(
                zip(sources, (message.data for message in batch), strict=True)
            )
        except Unavailable as error:
            if self._mark:
                raise
            # The writer has closed itself, so this process must end and be started again.
            raise Misconfigured(str(error)) from error
