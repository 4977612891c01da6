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
    def __init__(self, publisher: Publisher, key: SigningKey, origin: str) -> None:
        self._publisher = publisher
        self._key = key
        self._origin = origin

    async def record(
        self, events: Iterable[Mapping[str, Any]], timeout: float = 30
    ) -> list[Receipt]:
        """Each event's receipt, in order; the caller must look for rejections.

        After `Unavailable`, some may be recorded, and sending them all again is safe.
        """
        signed = [self._sign(event) for event in events]
        sound = [each for each in signed if isinstance(each, bytes)]
        receipts: list[Receipt] = []
        for group in framing.pack(sound, min(_MESSAGE_BYTES, self._publisher.max_payload)):
            receipts += (await self._publisher.send(b"\n".join(group), timeout)).receipts
        sent = iter(receipts)
        return [next(sent) if isinstance(each, bytes) else each for each in signed]

    async def record_all(
        self, events: Iterable[Mapping[str, Any]], timeout: float = 30
    ) -> list[Receipt]:
        """As `record`, but raise the reason for the first rejection."""
        receipts = await self.record(events, timeout)
        for receipt in receipts:
            if receipt.status == "rejected":
                raise InvalidInput(receipt.reason)
        return receipts

    def fits(self, event: Mapping[str, Any]) -> bool:
        """Whether it is small enough to be recorded."""
        limit = self._publisher.max_payload
        if len(strictjson.dumps(event)) < min(limit, MAX_EVENT_BYTES) // 2:
            return True
        try:
            return len(strictjson.dumps(sign_event(event, self._key, self._origin))) <= limit
        except InvalidInput as error:
            return not isinstance(error, TooLarge)

    def _sign(self, event: Mapping[str, Any]) -> bytes | Receipt:
        """For an event that is too large, what makes the ledger keep its rejection."""
        limit = self._publisher.max_payload
        try:
            body = strictjson.dumps(sign_event(event, self._key, self._origin))
        except InvalidInput as error:
            if len(body := strictjson.dumps(event)) <= min(limit, MAX_EVENT_BYTES):
                return admission.rejection(event, error)
            return admission.stand_in(event, len(body), limit)
        return body if len(body) <= limit else admission.stand_in(event, len(body), limit)
