"""Records what a service concludes or does, as events signed with that service's key."""

from collections.abc import Iterable, Mapping
from typing import Any

from deedlog.bus.publisher import Publisher
from deedlog.errors import InvalidInput, TooLarge
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import framing, strictjson
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog.receipts import Receipt
from deedlog_ledger.writing import admission

_MESSAGE_BYTES = 512 << 10


class Signer:
    """Signs events with a service's key and publishes them to the ledger."""

    def __init__(self, publisher: Publisher, key: SigningKey, origin: str) -> None:
        self._publisher = publisher
        self._key = key
        self._origin = origin

    async def record(
        self, events: Iterable[Mapping[str, Any]], timeout: float = 30
    ) -> list[Receipt]:
        """Sign and send the events, and return their receipts in order, rejections included.

        After `Unavailable`, some may be recorded, and sending them all again is safe.
        """
        signed = [self._sign(event) for event in events]
        bodies = [
            body_or_rejection
            for body_or_rejection in signed
            if isinstance(body_or_rejection, bytes)
        ]
        receipts: list[Receipt] = []
        for group in framing.pack(bodies, min(_MESSAGE_BYTES, self._publisher.max_payload)):
            receipts += (await self._publisher.send(b"\n".join(group), timeout)).receipts
        sent = iter(receipts)
        return [
            next(sent) if isinstance(body_or_rejection, bytes) else body_or_rejection
            for body_or_rejection in signed
        ]

    async def record_all(
        self, events: Iterable[Mapping[str, Any]], timeout: float = 30
    ) -> list[Receipt]:
        """Record the events like `record`, but raise `InvalidInput` for the first rejection."""
        receipts = await self.record(events, timeout)
        for receipt in receipts:
            if receipt.status == "rejected":
                raise InvalidInput(receipt.reason)
        return receipts

    def fits(self, event: Mapping[str, Any]) -> bool:
        """Whether the event is small enough to be recorded once it is signed."""
        limit = self._publisher.max_payload
        if len(strictjson.dumps(event)) < min(limit, MAX_EVENT_BYTES) // 2:
            return True
        try:
            return len(strictjson.dumps(sign_event(event, self._key, self._origin))) <= limit
        except InvalidInput as error:
            return not isinstance(error, TooLarge)

    def _sign(self, event: Mapping[str, Any]) -> bytes | Receipt:
        """Return the signed event, or a rejection if it is invalid.

        An event that is too large is replaced by a stand-in, which makes the ledger keep its
        rejection.
        """
        limit = self._publisher.max_payload
        try:
            body = strictjson.dumps(sign_event(event, self._key, self._origin))
        except InvalidInput as error:
            if len(body := strictjson.dumps(event)) <= min(limit, MAX_EVENT_BYTES):
                return admission.rejection(event, error)
            return admission.stand_in(event, len(body), limit)
        return body if len(body) <= limit else admission.stand_in(event, len(body), limit)
