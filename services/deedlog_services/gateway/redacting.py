"""Redacts sensitive values before they reach the bus, as the setting `redact` asks.

Values are replaced by stand-ins. Questions are redacted in the same way, so that a search for a
value finds its stand-in.
"""

from typing import Any, TypeVar, cast

from deedlog.errors import InvalidInput
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import b64, framing, strictjson
from deedlog.format.statements import is_signed_form
from deedlog.redaction.redactor import Redactor
from deedlog_ledger.writing import admission

_T = TypeVar("_T")


class Redaction:
    """Applies the gateway's redactor to events, to other values, and to the items of a message."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def event(self, event: dict[str, Any]) -> dict[str, Any]:
        return self._redactor.event(event)

    def value(self, value: _T) -> _T:
        return cast(_T, self._redactor.value(value))

    def spellings(self, text: str) -> list[str]:
        """The forms in which the log may hold a text, the redacted one first.

        Records from before redaction was turned on have the original text.
        """
        return self._redactor.spellings(text)

    def may_change(self, message: str) -> bool:
        """Whether redaction might change or refuse any event in a JSON message. It is quick.

        A signed event's content is in base64, so a message that may hold one always counts.
        """
        return self._redactor.may_change(message) or (
            bool(self._redactor) and "statement" in message
        )

    def item(self, item: framing.Item) -> bytes:
        """The bytes to publish for one item of a message.

        Even an item that the ledger will refuse must not carry a sensitive value onto the bus. If
        it cannot be redacted, because it is unreadable or signed, a placeholder goes instead.
        """
        if not self.may_change(item.text):
            return item.raw
        redactor = self._redactor
        try:
            if item.error or not isinstance(item.value, dict):
                is_clean = redactor.value(item.text) == item.text
                return item.raw if is_clean else self._refused(item, "unreadable")
            if is_signed_form(item.value):
                return self._signed(redactor, item)
            if (
                len(item.text) > MAX_EVENT_BYTES
                and (size := len(strictjson.dumps(item.value))) > MAX_EVENT_BYTES
            ):
                return self.oversize(item, size, MAX_EVENT_BYTES)
            redacted = redactor.event(item.value)
            return item.raw if redacted is item.value else strictjson.dumps(redacted)
        except InvalidInput:
            return self._refused(item, "unreadable")

    def oversize(self, item: framing.Item, size: int, limit: int) -> bytes:
        """The placeholder that is published instead of an event that is too large."""
        return admission.stand_in(self._redacted_ids(item), size, limit)

    def _signed(self, redactor: Redactor, item: framing.Item) -> bytes:
        """Pass a signed event on only if it needs no redaction, which would break its signature."""
        statement, content = (
            b64.decode(item.value.get(field), field) for field in ("statement", "content")
        )
        if not isinstance(fields := strictjson.loads(statement), dict):
            raise InvalidInput("a statement is a JSON object")
        event = fields | {
            "data": strictjson.loads(content or b"{}"),
            "log": None,
            "commitment": None,
        }
        return item.raw if redactor.event(event) is event else self._refused(item, "signed")

    def _refused(self, item: framing.Item, why: admission.Withheld) -> bytes:
        return admission.withheld(**self._redacted_ids(item), why=why)

    def _redacted_ids(self, item: framing.Item) -> dict[str, str | None]:
        named = admission.rejection(item.value, "")
        return {"episode": self.value(named.episode), "id": self.value(named.id)}
