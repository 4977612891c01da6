"""Keeps the kinds of value that the setting `redact` names off the bus, and finds them again."""

from typing import Any, TypeVar, cast

from deedlog.errors import InvalidInput
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import b64, framing, strictjson
from deedlog.format.statements import is_signed_form
from deedlog.redaction.redactor import Redactor
from deedlog_ledger.writing import admission

_T = TypeVar("_T")


class Redaction:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def event(self, event: dict[str, Any]) -> dict[str, Any]:
        return self._redactor.event(event)

    def value(self, value: _T) -> _T:
        return cast(_T, self._redactor.value(value))

    def spellings(self, text: str) -> list[str]:
        """Redacted first. Records from before the setting have the text as it is."""
        return self._redactor.spellings(text)

    def may_change(self, message: str) -> bool:
        """A quick look at events in JSON. A signed event's content is in base64."""
        return self._redactor.may_change(message) or (
            bool(self._redactor) and "statement" in message
        )

    def item(self, item: framing.Item) -> bytes:
        """What goes on the bus for one item of a message, even one that is bound to be refused."""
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
            done = redactor.event(item.value)
            return item.raw if done is item.value else strictjson.dumps(done)
        except InvalidInput:
            return self._refused(item, "unreadable")

    def oversize(self, item: framing.Item, size: int, limit: int) -> bytes:
        return admission.stand_in(self._names(item), size, limit)

    def _signed(self, redactor: Redactor, item: framing.Item) -> bytes:
        statement, content = (b64.decode(item.value.get(it), it) for it in ("statement", "content"))
        if not isinstance(fields := strictjson.loads(statement), dict):
            raise InvalidInput("a statement is a JSON object")
        event = fields | {
            "data": strictjson.loads(content or b"{}"),
            "log": None,
            "commitment": None,
        }
        return item.raw if redactor.event(event) is event else self._refused(item, "signed")

    def _refused(self, item: framing.Item, why: admission.Withheld) -> bytes:
        return admission.withheld(**self._names(item), why=why)

    def _names(self, item: framing.Item) -> dict[str, str | None]:
        named = admission.rejection(item.value, "")
        return {"episode": self.value(named.episode), "id": self.value(named.id)}
