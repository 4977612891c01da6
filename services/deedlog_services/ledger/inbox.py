"""Pulls messages from the consumer, and hands over at once whatever has come.

A batch is what arrived during the last commit, so a lone event waits for nothing and a busy ledger
commits in groups. Pulls are bounded in bytes, and so is the memory that they take.
"""

import asyncio
import time

from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from deedlog.errors import Unavailable
from deedlog.format import strictjson

_MESSAGES = 2000
_BYTES = 4 << 20
_EXPIRES = 1.0
_GRACE = 0.05
_MAX_SILENT_PULLS = 5
_SERVER_ENDED_PULL = ("404", "408")


class Inbox:
    """A pull subscription to the ledger's consumer, which yields messages in order with no gap."""

    def __init__(self, connection: Connection, stream: str, consumer: str) -> None:
        self._connection = connection
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}"
        self._inbox = connection.new_inbox()
        # Each pull has its own reply subject, so a late status about an old pull is recognised.
        self._pulls = 0
        self._received: list[Msg] = []
        self._has_message = asyncio.Event()
        self._owed = 0  # how many messages the open pull may still bring
        self._delivered = 0
        self._deadline = 0.0
        self._silent_pulls = 0
        self._trouble: str | None = None
        self._reconnects = connection.stats["reconnects"]

    async def __aenter__(self) -> "Inbox":
        replies = f"{self._inbox}.*"
        self._subscription = await self._connection.subscribe(replies, cb=self._on_message)
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._connection.is_closed:
            await self._subscription.unsubscribe()

    async def take(self) -> list[Msg]:
        """The next batch. Raises `Unavailable` when the consumer must be made again."""
        while not self._received:
            if self._trouble:
                raise Unavailable(f"JetStream ended the pull: {self._trouble}")
            # Deliveries may be lost with a connection, and only a new consumer repeats them.
            if self._connection.stats["reconnects"] != self._reconnects:
                raise Unavailable("the connection to NATS was lost for a time")
            self._has_message.clear()
            await self._pull()
            try:
                async with asyncio.timeout(self._deadline - time.monotonic()):
                    await self._has_message.wait()
            except TimeoutError:
                # NATS 2.9 may drop an expired pull without a word, so the next does not wait.
                self._owed = 0
                self._silent_pulls += 1
                if self._silent_pulls >= _MAX_SILENT_PULLS:
                    raise Unavailable("JetStream does not answer the pull") from None
        batch, self._received = self._received, []
        await self._pull()  # the next batch travels while this one is committed
        return batch

    @property
    def _reply(self) -> str:
        return f"{self._inbox}.{self._pulls}"

    async def _pull(self) -> None:
        if self._owed or self._trouble:
            return
        self._pulls += 1
        self._owed, self._deadline = _MESSAGES, time.monotonic() + _EXPIRES + _GRACE
        # Room for the largest message, or the server would never deliver it.
        room = max(_BYTES, self._connection.max_payload + 4096)
        request = {"batch": _MESSAGES, "max_bytes": room, "expires": int(_EXPIRES * 1e9)}
        await self._connection.publish(
            self._pull_subject, strictjson.dumps(request), reply=self._reply
        )

    async def _on_message(self, message: Msg) -> None:
        self._silent_pulls = 0
        # A delivery has its own subject. Headers cannot tell, since a publisher may set any.
        if not message.subject.startswith(self._inbox):
            # In a cluster a delivery can be lost between servers. Nothing may overtake it.
            if message.metadata.sequence.consumer != self._delivered + 1:
                self._trouble = self._trouble or "a delivery was lost"
            elif not self._trouble:
                self._delivered += 1
                self._received.append(message)
            self._owed = max(0, self._owed - 1)
        else:
            headers = message.headers or {}
            status, description = headers.get("Status"), headers.get("Description", "")
            if message.subject == self._reply:
                self._owed = 0
            is_full = "MaxBytes" in description or "Batch Completed" in description
            if status not in _SERVER_ENDED_PULL and not is_full:
                self._trouble = f"{status} {description}"
        self._has_message.set()
