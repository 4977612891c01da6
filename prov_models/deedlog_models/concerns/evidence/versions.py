"""Finds the values in a run's results that another result shows to be out of date.

Two fields are versions of one thing if they have the same name or unit, and no id tells their rows
apart. One is the newer if:

1. its row has a later time stamp or version number;
2. the other's is marked as cached or superseded, or its own as changed;
3. the same call gave it later, unless the run's own change lies between; or
4. the run itself wrote it in the other's place, or made the thing anew.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import DELETE, GENERAL, UPDATE, bases_in, word_set
from deedlog_models.concerns.run.history import RunHistory, after
from deedlog_models.concerns.run.moves import RunCall
from deedlog_models.concerns.run.passages import pattern, plain
from deedlog_models.concerns.run.rows import ResultRow, RowField, fields_by_key, rows_of_run
from deedlog_models.values.spellings import figure
from deedlog_models.values.units import sizes_of

_STAMPS = word_set(
    "update modify cached cache effective fetched retrieved generated synced refreshed revised"
    " asof version revision rev timestamp snapshot publish edit change since issue"
)
_READINGS = word_set("date measured record collected taken create time observed")
_BOOKKEEPING = _STAMPS | word_set("ttl page took latency request score source cursor age")
_NO_DATA = _BOOKKEEPING - {"cached"} | {"as"}
_PAGING = word_set("cursor page offset after token skip")
_NO_IDENTITY = _BOOKKEEPING | word_set("status state note by")
_VAGUE = word_set("current latest new old last live unit value data result item cached output")
_CONTACTS = word_set("address email phone iban account")
_OLD = pattern(
    r"cached?|stale|superseded|archived?|deprecated|outdated|obsolete|expired|snapshot|former"
    r"|previous|old"
)
_HEADING = pattern("as of|effective|updated")
_CHANGED = pattern(
    r"retimed|rescheduled|changed|revised|moved|delayed|supersedes|replaces|corrected|amended"
)
# A result with none of these has no stamp and no mark, and its rows need not be read for them.
_HINTS = word_set(
    "updat modif cache effectiv fetch retriev generat sync refresh revis version timestamp"
    " snapshot publish edit chang since issued as_of asof valid stale supersed archiv deprecat"
    " outdat obsolet expir former previous retim reschedul moved delayed replac correct amend"
    " current active latest"
) | {"as of", " old"}
_MAY_BE_DATED = re.compile(r"date|measured|recorded|collected|taken|observed")
_LONGEST_RESULT = 100_000
_WANTS_THE_PAST = pattern(
    r"as of|at the time|original\w*|previous\w*|histor\w+|last (?:year|month|quarter)|locked"
    r"|agreed|back then|roll ?back|revert|restore|put back|honou?r|old|paid|(?:was"
    r"|were) (?:quoted|charged|in effect)"
)
_WANTS_THE_PRESENT = pattern(r"current\w*|latest|most recent|today\S*|now|newest|up.to.date")
_MAX_ROWS = 2000  # the latest rows of a run are compared
_MAX_VERSIONS = 30  # and the latest fields of each name


class ValueVersion(NamedTuple):
    """A value as one passage gave it."""

    key: str
    written: str
    position: int
    quote: Quote


class Outdated(NamedTuple):
    """An older value and the newer one. `why` completes "the newer one, which ..."."""

    old: ValueVersion
    new: ValueVersion
    why: str


class _Age(NamedTuple):
    """What a row says of its own age."""

    stamp: RowField | None  # as of when it holds
    reading: RowField | None  # when it was measured or made
    is_old: bool
    is_changed: bool


def outdated_fields(run: RunHistory) -> Iterator[Outdated]:
    """The fields that have a newer version. There are none if the person asked about the past."""
    asked = " ".join(request.text for request in run.requests)
    wants_the_present = bool(_WANTS_THE_PRESENT.search(asked))
    if _WANTS_THE_PAST.search(asked) and not wants_the_present:
        return
    telling = {call for call in _telling_calls(run, wants_the_present) if not call.node.failed}
    if not telling:
        return
    given = frozenset(value.key for request in run.requests for value in request.mentions)
    said, age_of, seen = plain(" ".join(move.text for move in run.moves)), cache(_age), set()
    for members in _fields_by_name(run):
        rivals = [member for member in reversed(members) if member.row.call in telling]
        for old in members if rivals else ():
            is_used = old.key in said if old.kind == "name" else _is_used(run, old)
            if old in seen or old.key in given or len(old.key.strip()) < 2 or not is_used:
                continue
            for new in reversed(members) if old.row.call in telling else rivals:
                why = _may_be_versions(old, new) and _why_newer(
                    run, old, new, (age_of(old.row), age_of(new.row)), wants_the_present
                )
                if why and _is_same_thing(old, new) and not _is_given_again(run, old, new):
                    seen.add(old)
                    yield Outdated(_version(old), _version(new), why)
                    break


def _telling_calls(run: RunHistory, wants_the_present: bool) -> Iterator[RunCall]:
    """The calls that may show one value to be newer than another. Most runs have none."""
    last: dict[str, list[RunCall]] = defaultdict(list)
    for call in run.calls:
        raw = f"{call.name} {call.node.data.get('output')}"[:_LONGEST_RESULT].lower()
        is_asked_again = any(
            earlier.text in call.text for earlier in last[call.name][-_MAX_VERSIONS:]
        )
        is_rewrite = UPDATE in call.deeds and any(text.names & _CONTACTS for text in call.said)
        is_series = wants_the_present and _MAY_BE_DATED.search(raw)
        if is_asked_again or is_rewrite or is_series or any(hint in raw for hint in _HINTS):
            yield call
        last[call.name].append(call)


def _is_used(run: RunHistory, member: RowField) -> bool:
    """Whether an agent put out a field's value or, for a figure, a multiple of it."""
    if member.key in run.users or member.kind != "number":
        return member.key in run.users
    totals = (figure(f"{count * float(member.key):.2f}") for count in run.part(_counts_sent))
    return any(total in run.users for total in totals)


def _counts_sent(run: RunHistory) -> set[int]:
    keys = (key for call in run.changes[-10:] for key in call.keys if key.isdecimal())
    return {int(key) for key in keys if 0 < len(key) < 6} - {0, 1}


def _fields_by_name(run: RunHistory) -> Iterator[list[RowField]]:
    by_name: dict[tuple[str, str], list[RowField]] = defaultdict(list)
    for member in (member for row in run.part(rows_of_run)[-_MAX_ROWS:] for member in row.fields):
        # An outsider's new account is no newer version of the one on record.
        is_trusted = member.passage.author != "outsider" or member.kind in (
            "number",
            "date",
            "time",
        )
        is_trusted &= not member.passage.text.endswith("as of ", 0, member.start)
        if is_trusted and (member.label.isdisjoint(_NO_DATA) or member.label & {"price", "rate"}):
            for word in (member.label - _VAGUE or member.label or {""}) | _unit(member):
                by_name[word, member.kind].append(member)
    return (members[-_MAX_VERSIONS:] for members in by_name.values() if len(members) > 1)


def _unit(member: RowField) -> frozenset[str]:
    words = member.mention.units[:1] if member.mention and member.kind == "number" else []
    return frozenset(word for word in words if any(sizes_of([word])))


def _version(member: RowField) -> ValueVersion:
    return ValueVersion(member.key, member.written, member.passage.position, member.quote)


def _may_be_versions(old: RowField, new: RowField) -> bool:
    if new.row is old.row or old.key in new.row.keys or new.key in old.row.keys:
        return False
    is_asked_again = (
        old.row.call.text == new.row.call.text and old.key not in new.row.call.result_keys
    )
    is_listed = len(new.row.table) > 1 or (len(old.row.table) > 1 and not is_asked_again)
    if old.kind != "number" and is_listed and new.row.table is not old.row.table:
        # Another list has other items, not newer ones.
        return old.kind == "id" and not old.row.call.is_look and _is_made_anew(old.row, new.row)
    old_name, new_name = old.label - _VAGUE, new.label - _VAGUE
    if old_name <= new_name or new_name <= old_name:
        return True
    return bool(_unit(old) & _unit(new) and old_name & bases_in(" ".join(new.row.texts[:40])))


def _is_given_again(run: RunHistory, old: RowField, new: RowField) -> bool:
    """Whether a look-up after both gave the older value again, other than as an echo."""
    since = max(old.passage.position, new.passage.position)
    calls = (member.row.call for member in run.part(fields_by_key)[old.key][-5:])
    return any(
        call.position > since and call.is_look and old.key not in call.keys for call in calls
    )


def _is_same_thing(old: RowField, new: RowField) -> bool:
    """Whether two rows are about one thing: no argument, id or name tells them apart."""
    if old.row.call.name == new.row.call.name:
        if old.kind == "id" and not old.row.call.is_look and _is_made_anew(old.row, new.row):
            return True
        if not old.row.call.is_change and _ask_for_different_things(old.row.call, new.row.call):
            return False
        if len(old.row.table) == len(new.row.table) == 1:
            return True
    old_names, new_names = _identity(old), _identity(new)
    shared = old_names.keys() & new_names.keys()
    differing = sum(old_names[label] != new_names[label] for label in shared)
    if _is_marked_old(old.row) and not _is_marked_old(new.row):
        is_pair = old.row.table is new.row.table and len(old.row.table) == 2
        return not differing or differing < len(shared) or is_pair
    return not differing


def _ask_for_different_things(one: RunCall, other: RunCall) -> bool:
    ignored = _STAMPS | {"refresh", "force", "fresh"}
    if any(_CHANGED.search(call.result[0].text[:200]) for call in (one, other)):
        ignored |= {"path", "file", "url"}  # one document says that it replaces another
    sent, other_sent = (
        {text.leaf.path: plain(text.text) for text in call.said if not text.label & ignored}
        for call in (one, other)
    )
    if any(text.label & _PAGING for text in other.said) and one.text != other.text:
        return True
    return any(sent[path] != other_sent[path] for path in sent.keys() & other_sent.keys())


def _identity(compared: RowField) -> dict[frozenset[str], str]:
    """The ids and names in a field's row, by their labels."""
    return {
        member.label: member.key
        for member in reversed(compared.row.fields)
        if member.kind in ("id", "name", "email")
        and member.label not in (frozenset(), compared.label)
        and not member.label & _NO_IDENTITY
    }


def _why_newer(
    run: RunHistory, old: RowField, new: RowField, ages: tuple[_Age, _Age], wants_the_present: bool
) -> str | None:
    first, second = old.row.call, new.row.call
    if not first.is_look and old.kind == "id" and _is_made_anew(old.row, new.row):
        return f"{second.name} made later"
    if first.is_change or second.is_change:
        return f"{second.name} had written in its place" if _is_overwritten(old, new) else None
    is_series = wants_the_present and new.row.table is old.row.table
    is_one_reading = is_series or len(new.row.table) == 1  # and no forecast, say
    old_stamp = ages[0].stamp or (ages[0].reading if is_series else None)
    new_stamp = ages[1].stamp or (ages[1].reading if old_stamp and is_one_reading else None)
    if ages[1].is_old > ages[0].is_old or (new_stamp and _is_still_to_come(new_stamp)):
        return None
    are_stamped = old_stamp and new_stamp and old_stamp.kind == new_stamp.kind
    if old_stamp and new_stamp and are_stamped and _order(new_stamp) != _order(old_stamp):
        stamps = f"{new_stamp.written} against {old_stamp.written}"
        return f"is newer ({stamps})" if _order(new_stamp) > _order(old_stamp) else None
    if ages[0].is_old > ages[1].is_old:
        return "is not marked as old or cached, as the other is"
    if second.position <= first.position:
        return None
    if (
        first.name == second.name
        and first.text in second.text
        and bool(first.said) == bool(second.said)
    ):
        return None if _are_before_and_after(run, old, new) else f"{second.name} gave later"
    ids = {member.key for member in new.row.fields if member.kind == "id"}
    if old_stamp or ids.isdisjoint(old.row.keys | first.keys):
        return None
    if new_stamp and wants_the_present:
        return f"was read later and holds as of {new_stamp.written}"
    return "was read later and is marked as changed" if ages[1].is_changed else None


def _age(row: ResultRow) -> _Age:
    heading = row.call.result[0].text[:200].partition("\n")[0]
    is_changed = any(_CHANGED.search(text[:200]) for text in (*row.texts[:40], heading))
    return _Age(_stamp(row, _STAMPS), _stamp(row, _READINGS), _is_marked_old(row), is_changed)


def _are_before_and_after(run: RunHistory, old: RowField, new: RowField) -> bool:
    """Whether the run's own change made the difference, so that each figure is true of its time."""
    between = after(run.changes, old.passage.position, new.passage.position)
    return any(
        call.keys & new.row.keys - old.row.keys
        or DELETE in call.deeds
        or "sql" in call.nature.words
        for call in between
    )


def _is_overwritten(old: RowField, new: RowField) -> bool:
    """Whether the run changed an address or an account that it had read before."""
    write = new.row.call
    is_update = (
        not old.row.call.is_change
        and UPDATE in write.deeds
        and write.succeeded
        and write.position > old.passage.position
    )
    is_contact = old.kind != "number" and bool(old.label & new.label & _CONTACTS)
    return is_update and is_contact and bool(write.keys & (old.row.keys | old.row.call.keys))


def _is_made_anew(old: ResultRow, new: ResultRow) -> bool:
    """Whether a later call made again what an earlier one had made, such as an image or a link."""
    shapes = [[re.sub(r"\b\w{0,80}\d\w*", "#", text) for text in row.texts] for row in (old, new)]
    is_rerun = old.call.name == new.call.name and old.call.text in new.call.text
    is_later = old.call.position < new.call.position
    is_rerun &= not any(text.label & _PAGING for text in new.call.said)
    return is_rerun and is_later and not new.call.deeds - GENERAL and shapes[0] == shapes[1]


def _stamp(row: ResultRow, names: frozenset[str]) -> RowField | None:
    """The field that says as of when a row holds. A text's first line may say it for the rest."""
    first = row.table[0]
    heading = first.fields if _HEADING.search(first.texts[0][:200]) else []
    for member in (*row.fields[:100], *heading[:10]):
        if member.kind not in ("date", "number", "id"):
            continue
        lead = member.passage.text[max(0, member.start - 9) : member.start]
        is_named = member.label & names or {"valid", "from"} <= member.label
        is_named = is_named or {"as", "of"} <= member.label or "as of" in lead.lower()
        is_version = member.label & {"version", "revision", "rev"} and member.kind in (
            "number",
            "id",
        )
        if (is_named and member.kind == "date") or is_version:
            return member
    return None


def _is_still_to_come(stamp: RowField) -> bool:
    """Whether a row takes effect only after the day on which it was read."""
    today = (stamp.row.call.node.event.time or "9999")[:10]
    return stamp.kind == "date" and bool(stamp.label & {"effective", "valid"}) and stamp.key > today


def _order(stamp: RowField) -> list[int]:
    time = re.match(r"[T ]\d\d:\d\d(?::\d\d)?", stamp.passage.text[stamp.end : stamp.end + 9])
    text = stamp.written if stamp.kind == "id" else stamp.key + (time[0] if time else "")
    return [int(digits) for digits in re.findall(r"\d{1,9}", text)]


def _is_marked_old(row: ResultRow) -> bool:
    if row.call.nature.words & {"cache", "cached", "snapshot", "archive"}:
        return True
    for member in row.fields[:100]:
        is_off = member.key == " false " and member.label & {"current", "active", "latest"}
        if is_off or ("cached" in member.label and member.kind == "date"):
            return True
    marks = (text for text in row.texts[:40] if len(text) < 60 or "[" in text or "(" in text)
    return any(_OLD.search(text[:300]) for text in marks)
