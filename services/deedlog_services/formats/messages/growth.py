"""Compares a session's file with what its episode already holds, since a session grows.

A session's episode is named after the session's beginning. What is recorded there is never taken
back because of another copy of the file:

- A copy that goes further extends the episode.
- An older copy adds nothing.
- A copy that went another way, as after a rewind that rewrote the file, gets an episode of its own,
  which is named after the whole file as any other transcript's is.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from deedlog.format.records import Record
from deedlog_models.episodes.draft import corrections
from deedlog_services.formats.revision import Fields, key_of

_STEP_ID = re.compile(r"m(\d{1,12})(\.\w+)?")


def placed(
    told: list[Fields], own_name: str, records_of: Callable[[str], Sequence[Record]], source: str
) -> tuple[list[Fields], Sequence[Record]]:
    """A session's events in the episode where they belong, and that episode's records.

    `own_name` is the name of this very copy's episode, which it keeps if it is already recorded.
    """
    if not (records := records_of(own_name)):
        shared = records_of(told[0]["episode"])
        if not shared or (shared[0].header.source == source and not _diverges(told, shared)):
            return told, shared
    return [event | {"episode": own_name} for event in told], records


def is_older(told: list[Fields], records: Sequence[Record]) -> bool:
    """Whether the episode holds more of the session than this copy does."""
    return _progress(told) < _progress(_steps(records))


def beyond(told: list[Fields], records: Sequence[Record]) -> set[str]:
    """The ids of the steps whose messages come after all those that are recorded."""
    last = _progress(_steps(records))[0]
    return {event["id"] for event in told if _number(event) > last}


def _diverges(told: list[Fields], records: Sequence[Record]) -> bool:
    """Whether a message is another one than that which is recorded under its number."""
    recorded = {step["id"]: step for step in _steps(records)}
    return any(_differs(recorded[event["id"]], event) for event in told if event["id"] in recorded)


def _differs(old: Fields, new: Fields) -> bool:
    is_message = "." not in new["id"]  # a call's time is that of its result, once it has one
    if is_message and old.get("time") and new.get("time") and old["time"] != new["time"]:
        return True
    before, after = old["data"], new.get("data", {})
    if "input" in before and "input" in after and before["input"] != after["input"]:
        return True
    shorter, longer = sorted((str(data.get("text") or "") for data in (before, after)), key=len)
    return not longer.startswith(shorter)  # a reply may have been saved while it was streamed


def _steps(records: Sequence[Record]) -> list[Fields]:
    replaced = corrections(records)
    standing = (
        record.event.fields() | {"id": key_of(record.event.id), "data": record.data}
        for record in records
        if record.event.id not in replaced and record.header.source == records[0].header.source
    )
    return [step for step in standing if _number(step) >= 0]


def _progress(events: Iterable[Fields]) -> tuple[int, int, int]:
    """How far a session got. Its last message may yet gain calls, their results, and tokens."""
    steps = [event for event in events if _number(event) >= 0]
    return (
        max(map(_number, steps), default=-1),
        sum(1 if step.get("dropped") else 2 for step in steps),
        sum(bool(step.get("usage")) for step in steps),
    )


def _number(event: Fields) -> int:
    """The number of a step's message, or -1 for another event."""
    found = _STEP_ID.fullmatch(event["id"])
    return int(found[1]) if found else -1
