"""The recorder's keys: those that sign its events, and those that check the ledger's answers."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import b64, strictjson
from deedlog.format.acts import handover_message
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey, is_signed
from deedlog.proofs import verify_checkpoint
from deedlog.receipts import Answer
from deedlog.recording.values import encode
from deedlog.tlog.notes import VerifierKey

Key = SigningKey | str | Path
AskKey = Callable[[], Awaitable[Any]]  # asks the ledger for its key and its handovers
ANY_AGENT = "*"
_SIGNED_OVERHEAD = 2048  # the commitment, origin, salt, key and signature, and times spelt out
logger = logging.getLogger("deedlog")


class Trust:
    """Signs a recorder's events, and checks the checkpoints that come with their receipts."""

    def __init__(
        self, key: Key | Mapping[str, Key] | None, pinned: VerifierKey | str | Iterable[Any] | None
    ) -> None:
        keys = key if isinstance(key, Mapping) else {ANY_AGENT: key} if key else {}
        self.signers = {
            agent: agent_key if isinstance(agent_key, SigningKey) else SigningKey.load(agent_key)
            for agent, agent_key in keys.items()
        }
        listed = pinned.split() if isinstance(pinned, str) else pinned or ()
        given = [listed] if isinstance(listed, VerifierKey) else listed
        self._log_keys = [VerifierKey.parse(str(log_key)) for log_key in given]
        self._is_pinned = bool(self._log_keys)

    async def prepare(self, events: list[bytes], limit: int, ask_key: AskKey) -> list[bytes]:
        """The events as they are to travel: within `limit`, and signed where there is a key."""
        if not self.signers:
            return [
                event if len(event) <= limit else encode(strictjson.loads(event), limit)
                for event in events
            ]
        # A signature is good in one ledger only, and the one on this bus may have been made anew.
        if not self._is_pinned:
            await self._learn_log_keys(ask_key)
        return [self._signed(event, limit) for event in events]

    async def check(self, answer: Answer, count: int, ask_key: AskKey) -> None:
        """Refuse an answer unless a trusted checkpoint reaches past each of its receipts."""
        try:
            size = self._size(answer.checkpoint)
        except VerificationFailed:
            await self._learn_log_keys(ask_key)
            size = self._size(answer.checkpoint)
        if len(answer.receipts) != count:
            raise VerificationFailed(f"{count} events got {len(answer.receipts)} receipts")
        for receipt in answer.receipts:
            index = receipt.index
            if receipt.status != "rejected" and not (type(index) is int and 0 <= index < size):
                raise VerificationFailed(
                    f"a receipt names record {index}, but its checkpoint holds only {size}"
                )

    def _size(self, note: str) -> int:
        trouble = "no key is known"
        for key in self._log_keys:
            try:
                return verify_checkpoint(note, key).size
            except (VerificationFailed, InvalidInput) as error:
                trouble = str(error)
        whose = "log_key" if self._is_pinned else "the key that the ledger states"
        raise VerificationFailed(
            f"the receipts' checkpoint does not verify with {whose}: {trouble}"
        )

    async def _learn_log_keys(self, ask_key: AskKey) -> None:
        stated = await ask_key()
        if self._is_pinned:
            for handover in stated.get("handovers", ()):
                self._log_keys = [_key_after_handover(key, handover) for key in self._log_keys]
            return
        key = VerifierKey.parse(stated["key"])
        if self._log_keys and self._log_keys != [key]:
            logger.warning("the ledger's key has changed from %s to %s", self._log_keys[0], key)
        self._log_keys = [key]

    def _signed(self, line: bytes, limit: int) -> bytes:
        event = strictjson.loads(line)
        key = self.signers.get(event.get("agent")) or self.signers.get(ANY_AGENT)
        room = min(limit * 3 // 4, MAX_EVENT_BYTES) - _SIGNED_OVERHEAD if key else limit
        if len(line) > room:
            event = strictjson.loads(line := encode(event, room))
        try:
            return strictjson.dumps(sign_event(event, key, self._log_keys[0].name)) if key else line
        except InvalidInput:
            return line  # malformed: the ledger will refuse it for that, and keep the rejection


def _key_after_handover(key: VerifierKey, handover: dict[str, str]) -> VerifierKey:
    """The key that `key` has signed for in this handover; `key` itself if it has not."""
    successor = VerifierKey.parse(handover["log_key"])
    signature = b64.decode(handover["signature"], "the handover's signature")
    vouched = is_signed(key.public, handover_message(handover["log_key"]), signature)
    return successor if vouched and successor.name == key.name else key
