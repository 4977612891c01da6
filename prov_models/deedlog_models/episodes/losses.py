"""Distinguishes content that an erasure removed from content that is missing with no erasure."""

from collections.abc import Iterable

from deedlog.format.erasures import erased_by, erasures
from deedlog.format.records import Record
from deedlog.log import Log


def erasures_of(log: Log, records: Iterable[Record]) -> dict[int, Record | None]:
    """For each record without content, the erasure that lists it. `log` must be the live one."""
    missing = [record.index for record in records if record.content is None]
    found = dict[int, Record | None].fromkeys(missing)
    for erasure in erasures(log, min(missing)) if missing else ():
        erased = erased_by(erasure.event)
        found |= {index: erasure for index in missing if index in erased}
        if not (missing := [index for index in missing if index not in erased]):
            break
    return found


def lost(log: Log, records: Iterable[Record]) -> list[int]:
    """The records without content that no erasure lists."""
    return [index for index, erasure in erasures_of(log, records).items() if erasure is None]
