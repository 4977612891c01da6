"""The last checkpoint that was handed out, kept on the bus before any receipt bears it.

It outlives the writer's host and the database alike, so the next writer knows if the database has
fallen behind. Each write names the one before it, so a writer that has been replaced can add none.
Readers follow it too: a database that has fallen behind may hold content that has been erased.
"""

import asyncio
import itertools
import logging
from contextlib import suppress

import nats.errors
from nats.aio.msg import Msg
from nats.js.api import Header, RawStreamMsg, StorageType
from nats.js.errors import NotFoundError

from deedlog.errors import InvalidInput
from deedlog.log import Log
from deedlog.proofs import Checkpoint
from deedlog_ledger.store import SignedLog
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.settings import Settings

_BYTES = 1 << 20
_QUIET_ATTEMPTS = 8
logger = logging.getLogger(__name__)


class PublishedMark:
    """The last published checkpoint, kept as the only message of a JetStream stream."""

    def __init__(self, bus: Bus, ledger: str, replicas: int = 1) -> None:
        self._bus = bus
        self._streams = bus.connection.jetstream(timeout=3)
        self._name = f"DEEDLOG-PUBLISHED_{ledger}"
        self._subject = f"deedlog.{ledger}.published"
        self._replicas = replicas
        self._sequence = 0

    async def read(self) -> str | None:
        """Return the last published checkpoint, or None. This creates the stream if it is
        missing.
        """
        try:
            info = await self._streams.stream_info(self._name)
        except NotFoundError:
            info = await self._streams.add_stream(
                name=self._name,
                subjects=[self._subject],
                storage=StorageType.FILE,
                max_msgs=1,
                max_bytes=_BYTES,
                num_replicas=self._replicas,
            )
        self._sequence = info.state.last_seq
        if not info.state.messages:
            return None
        last = await self._streams.get_msg(self._name, self._sequence)
        return (last.data or b"").decode(errors="replace")

    async def guard(self, log: SignedLog) -> None:
        """From now on, keep this process from reading a database that is behind the mark.

        It waits for as long as the bus cannot say where the mark stands.
        """

        async def raise_ground(message: Msg | RawStreamMsg) -> None:
            with suppress(InvalidInput):
                note = (message.data or b"").decode(errors="replace")
                log.raise_ground(Checkpoint.unverified(note))

        await self._bus.listen(self._subject, raise_ground)
        for attempt in itertools.count():
            try:
                await raise_ground(await self._streams.get_last_msg(self._name, self._subject))
                break
            except NotFoundError:  # no receipt has been given yet
                break
            except (nats.errors.Error, TimeoutError) as error:
                if attempt == _QUIET_ATTEMPTS:
                    logger.warning("waiting to learn the last published checkpoint: %r", error)
                await asyncio.sleep(0.25)
        log.hold_ground(None)

    async def write(self, checkpoint: str) -> None:
        """Publish a checkpoint. This fails if another writer has published since our last
        access.
        """
        headers = {Header.EXPECTED_LAST_SEQUENCE.value: str(self._sequence)}
        ack = await self._streams.publish(self._subject, checkpoint.encode(), headers=headers)
        self._sequence = ack.seq


async def guard_reads(bus: Bus, settings: Settings, log: Log) -> None:
    """Keep this process from reading a database that is behind the last published checkpoint.

    Only a database on a server can fall behind under a running process, so no other is guarded.
    """
    if isinstance(log, SignedLog) and settings.folder.server:
        await PublishedMark(bus, settings.ledger).guard(log)
