"""Works out what to send when a transcript is imported again.

The new reading may differ from the recorded one, for example if another release made it.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from deedlog.errors import InvalidInput
from deedlog.events import is_step
from deedlog.format.records import Record
from deedlog.receipts import Receipt
from deedlog_services.formats.messages import growth
from deedlog_services.formats.revision import Fields, Revision, key_of

_TRANSCRIPT_ID = re.compile(
    r"start|end|m\d+(?:\.r?\d+)?(?:-withdrawn)?"
)  # the ids of a transcript's events


def revised(
    told: list[Fields],
    records_of: Callable[[str], Sequence[Record]],
    source: str,
    own_name: str | None = None,
) -> tuple[list[Fields | Receipt], list[Fields]]:
    """Compare a transcript's events, `told`, with the records that its episode already has.

    Returns two lists. The first has, for each event, either what to send or a receipt that answers
    it. The second has the notes that withdraw recorded steps which the transcript no longer gives.
    Only the source that began the episode can correct it, and only its own records.

    `own_name` is given for a session, as in `growth.placed`.
    """
    if own_name:
        told, records = growth.placed(told, own_name, records_of, source)
    else:
        records = records_of(told[0]["episode"])
    ours = [
        record
        for record in records
        if record.header.source == source and _is_transcript_id(record.event.id)
    ]
    if not ours or ours[0] is not records[0]:
        return list(told), []
    episode = ours[0].event.episode
    revision = Revision(episode, records, ours, {event["id"] for event in told})
    may_differ = own_name is not None and own_name != episode  # from the file that was recorded
    is_erased = any(record.content is None for record in records)  # nothing erased may come back
    if is_erased or (may_differ and growth.is_older(told, records)):
        new = growth.beyond(told, records) if may_differ else set()
        return [
            event if event["id"] in new else _duplicate(revision.standing.get(event["id"], ours[0]))
            for event in told
        ], []
    results: list[Fields | Receipt] = []
    for event in _in_order(told, ours):
        old, count = revision.standing.get(event["id"]), len(revision.events)
        if (
            old
            and old.event.agent == event.get("agent")
            and _role_and_team(old.event.fields()) != _role_and_team(event)
        ):
            reason = f"conflict: record {old.index} has another role or team; give the same roster"
            return [
                Receipt.rejected(episode, refused["id"], reason, "conflict") for refused in told
            ], []
        try:
            revision.update(event)
        except (InvalidInput, KeyError):  # the ledger says what is wrong with it
            results.append(event)
            continue
        results.append(
            _duplicate(old) if old and len(revision.events) == count else revision.events[-1]
        )
    count = len(revision.events)
    revision.withdraw_the_rest("import")
    return results, revision.events[count:]


def _in_order(told: list[Fields], ours: Sequence[Record]) -> list[Fields]:
    """Give the steps explicit parents if their order differs from the recorded order.

    A step without parents follows the previous one in the log, which would be wrong once a step is
    recorded late.
    """
    places = {
        key: position
        for position, key in enumerate(dict.fromkeys(key_of(record.event.id) for record in ours))
    }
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


def _is_transcript_id(id: str) -> bool:
    return _TRANSCRIPT_ID.fullmatch(key_of(id)) is not None


def _role_and_team(event: Fields) -> tuple[object, object]:
    return event.get("role"), event.get("team")


def _duplicate(record: Record) -> Receipt:
    event = record.event
    return Receipt(event.episode, event.id, "duplicate", record.index, record.hash.hex())
