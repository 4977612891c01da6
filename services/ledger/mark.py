"""The last checkpoint that was handed out, kept on the bus before any receipt bears it.

It outlives the writer's host and the database alike, so the next writer knows if the database has
fallen behind. Each write names the one before it, so a writer that has been replaced can add none.
"""

from nats.js.api import Header, StorageType
from nats.js.errors import NotFoundError

from services.ledger.settings import LedgerSettings
from services.runtime.bus import Bus

_BYTES = 1 << 20


class PublishedMark:
    def __init__(self, bus: Bus, settings: LedgerSettings) -> None:
        self._streams = bus.connection.jetstream(timeout=3)
        self._name = f"DEEDLOG-PUBLISHED_{settings.ledger}"
        self._subject = f"deedlog.{settings.ledger}.published"
        self._replicas = settings.stream_replicas
        self._sequence = 0

    async def read(self) -> str | None:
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

    async def write(self, checkpoint: str) -> None:
        headers = {Header.EXPECTED_LAST_SEQUENCE.value: str(self._sequence)}
        ack = await self._streams.publish(self._subject, checkpoint.encode(), headers=headers)
        self._sequence = ack.seq
