"""Records what a service concludes or does, as events signed with that service's key."""

from collections.abc import Iterable, Mapping
from typing import Any

from deedlog.bus.publisher import Publisher
from deedlog.errors import InvalidInput
from deedlog.format import framing, strictjson
from deedlog.format.statements import sign_event, too_large
from deedlog.keys import SigningKey
from deedlog.receipts import Receipt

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

    def _sign(self, event: Mapping[str, Any]) -> bytes | Receipt:
        try:
            body = strictjson.dumps(sign_event(event, self._key, self._origin))
            if len(body) > self._publisher.max_payload:
                raise too_large(len(body), self._publisher.max_payload)
        except InvalidInput as error:
            return Receipt(event.get("episode"), event.get("id"), "rejected", reason=str(error))
        return body
