"""A transcript that is imported again, perhaps by a release that reads it better."""

import re
from collections.abc import Sequence
from itertools import pairwise

from deedlog.errors import InvalidInput
from deedlog.events import is_step
from deedlog.format.records import Record
from deedlog.receipts import Receipt
from deedlog_services.formats.revision import Fields, Revision, key_of

_OURS = re.compile(r"start|end|m\d+(?:\.r?\d+)?(?:-withdrawn)?")  # the ids that a reading gives


def revised(
    told: list[Fields], records: Sequence[Record], source: str
) -> tuple[list[Fields | Receipt], list[Fields]]:
    """For each event, what to send or else its receipt; and the notes that withdraw old steps.

    `records` are those of the episode. Only its starter's own can be corrected.
    """
    ours = [each for each in records if each.header.source == source and _is_read(each.event.id)]
    if not ours or ours[0] is not records[0]:
        return list(told), []
    episode = ours[0].event.episode
    revision = Revision(episode, records, ours, {event["id"] for event in told})
    if any(record.content is None for record in records):  # nothing erased may come back
        return [_duplicate(revision.standing.get(it["id"], ours[0])) for it in told], []
    found: list[Fields | Receipt] = []
    for event in _in_order(told, ours):
        old, count = revision.standing.get(event["id"]), len(revision.events)
        if (
            old
            and old.event.agent == event.get("agent")
            and _post(old.event.fields()) != _post(event)
        ):
            reason = f"conflict: record {old.index} has another role or team; give the same roster"
            return [Receipt.rejected(episode, it["id"], reason, "conflict") for it in told], []
        try:
            revision.update(event)
        except (InvalidInput, KeyError):  # the ledger says what is wrong with it
            found.append(event)
            continue
        found.append(
            _duplicate(old) if old and len(revision.events) == count else revision.events[-1]
        )
    count = len(revision.events)
    revision.withdraw_the_rest("import")
    return found, revision.events[count:]


def _in_order(told: list[Fields], ours: Sequence[Record]) -> list[Fields]:
    """A step without parents follows the last in the log, so a late one makes all need them."""
    places = {key: at for at, key in enumerate(dict.fromkeys(key_of(it.event.id) for it in ours))}
    steps = [event for event in told if is_step(event["type"])]
    ranks = [places.get(step["id"], len(places)) for step in steps]
    if ranks == sorted(ranks):
        return told
    linked = {
        step["id"]: step
        | {"parents": [last["id"]], "inferred": [*step.get("inferred", ()), "parents"]}
        for last, step in pairwise(steps)
        if "parents" not in step
    }
    return [linked.get(event["id"], event) for event in told]


def _is_read(id: str) -> bool:
    return _OURS.fullmatch(key_of(id)) is not None


def _post(event: Fields) -> tuple[object, object]:
    return event.get("role"), event.get("team")


def _duplicate(record: Record) -> Receipt:
    event = record.event
    return Receipt(event.episode, event.id, "duplicate", record.index, record.hash.hex())
