"""Sends messages of events over NATS, again and again, until their receipts come."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import nats.errors
import nats.js.errors
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from deedlog.bus.subjects import Subjects, check_token
from deedlog.errors import InvalidInput, Unavailable
from deedlog.format import strictjson
from deedlog.format.statements import too_large
from deedlog.receipts import Answer

_FIRST_RESEND = 2.0
_RETRY_PAUSE = 0.25


@dataclass
class _PendingAnswer:
    """Collects the receipts for one message, which may arrive in several replies."""

    done: asyncio.Future[Answer]
    parts: dict[int, Answer] = field(default_factory=dict)

    def add(self, reply: dict[str, Any]) -> None:
        self.parts[reply["offset"]] = latest = Answer.from_json(reply)
        if sum(len(part.receipts) for part in self.parts.values()) == reply["total"]:
            receipts = [
                receipt for offset in sorted(self.parts) for receipt in self.parts[offset].receipts
            ]
            self.done.set_result(Answer(receipts, latest.checkpoint))


class Publisher:
    """Publishes events as one source. Any number of `send` calls may be under way at once."""

    def __init__(self, connection: Connection, subjects: Subjects, source: str) -> None:
        self._connection = connection
        self._subjects = subjects
        self._source = check_token(source, "a source's name")
        self._waits: dict[str, list[_PendingAnswer]] = {}
        self._subscribed = False

    @property
    def max_payload(self) -> int:
        return self._connection.max_payload

    async def send(self, body: bytes, timeout: float) -> Answer:
        """Publish one message and wait for its receipts.

        After `Unavailable` the events may or may not be recorded; sending them again is safe.
        """
        if len(body) > self.max_payload:
            raise too_large(len(body), self.max_payload)
        digest = sha256(body).hexdigest()
        wait = _PendingAnswer(asyncio.get_running_loop().create_future())
        self._waits.setdefault(digest, []).append(wait)
        trouble = "the ledger service did not answer"
        patience = _FIRST_RESEND
        try:
            async with asyncio.timeout(timeout):
                while not wait.done.done():
                    refusal = await self._publish(body)
                    trouble = refusal or trouble
                    # An ack is not durable, so even an acked message is sent again in time.
                    await asyncio.wait([wait.done], timeout=_RETRY_PAUSE if refusal else patience)
                    patience *= 1 if refusal else 2
            return wait.done.result()
        except TimeoutError:
            trouble = self._forbidden() or trouble
            raise Unavailable(f"no receipt within {timeout:g} s: {trouble}") from None
        finally:
            self._waits[digest].remove(wait)
            if not self._waits[digest]:
                del self._waits[digest]

    async def _publish(self, body: bytes) -> str | None:
        """Hand the message to JetStream. Returns why it was not taken, if it was not."""
        if not self._connection.is_connected:
            return "NATS is not connected"
        try:
            if not self._subscribed:
                self._subscribed = True
                receipts = self._subjects.receipts(self._source)
                await self._connection.subscribe(receipts, cb=self._on_receipts)
            await self._connection.jetstream().publish(self._subjects.events(self._source), body)
        except nats.js.errors.NoStreamResponseError:
            return f"the bus has no stream for the ledger {self._subjects.ledger!r}"
        except nats.js.errors.APIError as error:
            return f"the bus refused the message: {error.description}"
        except (nats.errors.Error, OSError) as error:
            return f"the bus did not take the message: {error}"
        return None

    def _forbidden(self) -> str | None:
        # A forbidden publish looks like a timeout; the reason comes apart from it.
        last = str(self._connection.last_error).lower()
        subject = self._subjects.events(self._source)
        if "permissions violation" in last and f'"{subject.lower()}"' in last:
            return f"these NATS credentials may not publish on {subject}; check the source's name"
        return None

    async def _on_receipts(self, message: Msg) -> None:
        # On an open bus anyone can write here, so what is not a reply is passed over.
        with contextlib.suppress(InvalidInput, KeyError, TypeError):
            reply = strictjson.loads(message.data)
            for wait in self._waits.get(reply["message"], ()):
                if not wait.done.done():
                    wait.add(reply)
