"""Answers an event whose id is taken, at a cost that goes by its own size and not the record's.

"Duplicate" or "conflict" would let a stranger test guesses at a record. So whoever did not send the
record, and may not read it, gets one answer whatever it sends.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.format.statements import Submission
from deedlog.receipts import Receipt

_RESPELT = 8  # times as long as the same JSON can be in another spelling


class _Earlier(NamedTuple):
    record: Record  # without its content
    fields: dict[str, bytes]
    size: int | None  # of its content, unless that is erased


class RepeatChecker:
    def __init__(self, find: Callable[[str, str], Record | None]) -> None:
        self._find = find
        self._met: dict[tuple[str, str], _Earlier] = {}

    def forget(self) -> None:
        """Call it after each commit or erasure."""
        self._met.clear()

    def receipt(
        self, again: Submission, source: str, reads_everything: Callable[[str], bool]
    ) -> Receipt | None:
        """None if the id is free."""
        place, whole = (again.event.episode, again.event.id), None
        if not (first := self._met.get(place)):
            if not (whole := self._find(*place)):
                return None
            size = None if whole.content is None else len(whole.content)
            bare = Record(whole.index, whole.leaf)
            first = self._met[place] = _Earlier(bare, _prints(whole.event.fields()), size)
        # A statement holds a salted commitment, so whoever has its very bytes has guessed nothing.
        if not (
            first.record.header.source == source
            or first.record.statement_bytes == again.statement
            or reads_everything(source)
        ):
            reason = "conflict: another source has used this id in this episode; choose another"
            return Receipt.rejected(*place, reason, "conflict")
        old, new = first.fields, _prints(again.event.fields())
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        if first.size is not None and (
            first.size > _RESPELT * (len(again.content) + 32)
            or _has_other_content(whole or self._find(*place), again)
        ):
            changed.add("data")
        index = first.record.index
        if not changed:
            return Receipt(*place, "duplicate", index, first.record.hash.hex())
        reason = (
            f"conflict: record {index} has this id with another {', '.join(sorted(changed))}; "
            "to correct it, send a new id with 'supersedes'"
        )
        return Receipt.rejected(*place, reason, "conflict")


def _prints(fields: dict[str, Any]) -> dict[str, bytes]:
    return {name: strictjson.fingerprint(value) for name, value in fields.items()}


def _has_other_content(first: Record | None, again: Submission) -> bool:
    if first is None or first.content == again.content:
        return False
    data = strictjson.loads(again.content or b"{}")
    return strictjson.fingerprint(first.data) != strictjson.fingerprint(data)
