"""Tells content that was erased from content that is just gone."""

from collections.abc import Iterable

from deedlog.format.erasures import erased_by, erasures
from deedlog.format.records import Record
from deedlog.log import Log


def lost(log: Log, records: Iterable[Record]) -> list[int]:
    """The records without content that no erasure lists. `log` must be the live one."""
    missing = [record.index for record in records if record.content is None]
    for erasure in erasures(log, min(missing)) if missing else ():
        erased = erased_by(erasure.event)
        if not (missing := [index for index in missing if index not in erased]):
            break
    return missing
