"""Answers an event whose id is taken. The cost depends on its own size, not the earlier record's.

"Duplicate" or "conflict" would let a stranger test guesses at a record. So whoever did not send the
record, and may not read it, gets one answer whatever it sends.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.format.statements import Submission
from deedlog.receipts import Receipt

_MAX_SPELLING_RATIO = 8  # times as long as the same JSON can be in another spelling


class _EarlierRecord(NamedTuple):
    """What is kept of a record in order to compare later events with it."""

    record: Record  # without its content
    fields: dict[str, bytes]
    size: int | None  # of its content, unless that is erased


class RepeatChecker:
    """Decides whether an event whose id is taken is a duplicate or a conflict."""

    def __init__(self, find: Callable[[str, str], Record | None]) -> None:
        self._find = find
        self._earlier_by_place: dict[tuple[str, str], _EarlierRecord] = {}

    def forget(self) -> None:
        """Clear the cached records. Call this after each commit or erasure."""
        self._earlier_by_place.clear()

    def receipt(
        self, again: Submission, source: str, reads_everything: Callable[[str], bool]
    ) -> Receipt | None:
        """The receipt for a duplicate or a conflict, or None if the event's id is free."""
        place, whole = (again.event.episode, again.event.id), None
        if not (first := self._earlier_by_place.get(place)):
            if not (whole := self._find(*place)):
                return None
            size = None if whole.content is None else len(whole.content)
            bare = Record(whole.index, whole.leaf)
            first = self._earlier_by_place[place] = _EarlierRecord(
                bare, _fingerprints(whole.event.fields()), size
            )
        # A statement holds a salted commitment, so whoever has its very bytes has guessed nothing.
        if not (
            first.record.header.source == source
            or first.record.statement_bytes == again.statement
            or reads_everything(source)
        ):
            reason = "conflict: another source has used this id in this episode; choose another"
            return Receipt.rejected(*place, reason, "conflict")
        old, new = first.fields, _fingerprints(again.event.fields())
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        if first.size is not None and (
            first.size > _MAX_SPELLING_RATIO * (len(again.content) + 32)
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


def _fingerprints(fields: dict[str, Any]) -> dict[str, bytes]:
    return {name: strictjson.fingerprint(value) for name, value in fields.items()}


def _has_other_content(first: Record | None, again: Submission) -> bool:
    if first is None or first.content == again.content:
        return False
    data = strictjson.loads(again.content or b"{}")
    return strictjson.fingerprint(first.data) != strictjson.fingerprint(data)
