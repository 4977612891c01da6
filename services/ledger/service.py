"""The append loop. Commit first, then receipts, then acks: a crash anywhere loses nothing."""

import asyncio
import logging
import time

import nats.errors
from nats.aio.msg import Msg

from deedlog.answers.log import LogKey
from deedlog.errors import Misconfigured, Unavailable
from deedlog.receipts import Receipt
from ledger.writing.writer import Writer
from prov_models.questions import Nothing
from services.ledger.figures import Figures
from services.ledger.inbox import Inbox
from services.ledger.replies import replies
from services.ledger.settings import LedgerSettings as Settings
from services.ledger.stream import Stream
from services.runtime import queries
from services.runtime.bus import Bus, connect

_PURGE_SECONDS = 10
logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    with Writer(settings.folder, settings.ledger, settings.thresholds) as writer:
        async with connect(settings, "ledger") as bus:
            await _Appender(settings, writer, bus).run()


class _Appender:
    def __init__(self, settings: Settings, writer: Writer, bus: Bus) -> None:
        self._writer = writer
        self._bus = bus
        self._stream = Stream(bus, settings, writer.charter.origin)
        self._figures = Figures()
        self._consuming = False
        self._announced = False

    async def run(self) -> None:
        await self._bus.report(self._stream.consumer, self._status)
        last = ""
        while True:
            try:
                await self._consume()
            except (Unavailable, nats.errors.Error, TimeoutError) as error:
                trouble = str(error)
                if isinstance(error, nats.errors.NoRespondersError):
                    trouble = "JetStream does not answer; is it enabled on the server?"
                if self._consuming or trouble != last:
                    logger.warning("not consuming, will try again: %s", trouble)
                last = trouble
            self._consuming = False
            await asyncio.sleep(0.25)

    def _status(self) -> dict[str, object]:
        return {"position": self._writer.size, "consuming": self._consuming}

    async def _announce(self) -> None:
        """Only a process that holds the stream may speak as the ledger."""
        self._announced = True
        await self._bus.answer(queries.KEY, self._key)
        await self._bus.report("figures", lambda: {"text": self._figures.text()})
        await self._bus.report("ledger", self._status)

    async def _key(self, _: Nothing) -> LogKey:
        charter = self._writer.charter
        handovers = [each.model_dump() for each in charter.handovers]
        return {"key": str(charter.log_key), "origin": charter.origin, "handovers": handovers}

    async def _consume(self) -> None:
        connection, stream = self._bus.connection, self._stream
        while not connection.is_connected:
            await asyncio.sleep(0.1)
        await stream.open_consumer()
        async with Inbox(connection, stream.name, stream.consumer) as inbox:
            self._consuming = True
            if not self._announced:
                await self._announce()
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
        with self._figures.commit.time():
            answers = await asyncio.to_thread(self._append, sources, batch)
        self._figures.count(answers)
        checkpoint = self._writer.checkpoint
        for source, message, receipts in zip(sources, batch, answers, strict=True):
            for reply in replies(message.data, receipts, checkpoint, connection.max_payload):
                await connection.publish(subjects.receipts(source), reply)
        now = time.time()
        for message in batch:
            await message.ack()
            self._figures.latency.observe(max(0, now - message.metadata.timestamp.timestamp()))
        if self._writer.size > size:
            await connection.publish(subjects.checkpoints, checkpoint.encode())

    def _append(self, sources: list[str], batch: list[Msg]) -> list[list[Receipt]]:
        try:
            return self._writer.append(zip(sources, (each.data for each in batch), strict=True))
        except Unavailable as error:
            # The writer has closed itself, so this process must end and be started again.
            raise Misconfigured(str(error)) from error
