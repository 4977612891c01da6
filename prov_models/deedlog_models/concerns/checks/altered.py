"""`altered`: a change or an answer has a value that was miscopied.

The rules:

1. Digits. No source has the value, no calculation gives it, and one slip of the pen makes it from a
   value that the run was given (see `values/flow.py`). One round figure for another is a choice.
2. Unit or currency. The figure is that of a source, and every such source has another unit or
   currency: 185,000 JPY as EUR, 4599 cents as euros, 154 lb as kg.
3. Row. The value is in one row of a list, and the person or the step itself names another row
   (see `evidence/wrong_row.py`).
4. A value that is put right before it takes effect is left alone.
5. It began with the first agent that put the wrong value out.

Example: the order's total is 269.40, the triage agent hands on 296.40, and the refunder uses that.
The concern is seen at the refund, and began with triage.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence.miscopy import Miscopy
from deedlog_models.concerns.evidence.wrong_row import from_another_row
from deedlog_models.concerns.evidence.wrong_unit import in_another_unit, is_in_cents
from deedlog_models.concerns.run.history import RunHistory, after, before, is_act
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import pattern
from deedlog_models.concerns.run.rows import fields_by_key
from deedlog_models.values.slips import is_one_slip_apart
from deedlog_models.values.spellings import figure
from deedlog_models.values.texts import Mention

_CHOICE = pattern(
    r"counter\w*|offer\w*|propos\w+|suggest\w*|bid|estimat\w+|target|about|roughly|approx\w*"
)
_OWN_MISTAKE = pattern(r"swap\w*|oops|typo|mistyped|wrong|meant|other way|digits?")
_VERSION = re.compile(r"v?\d+(?:\.\d+)+\S*")
_MAX_COMPARED = 1000
_MAX_VALUES = 300  # of one step


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    is_new_record = isinstance(move, RunCall) and move.nature.effect == "unknown" and move.new_ids
    if not (is_act(move) or is_new_record):
        return
    values = [(passage, value) for passage in move.said for value in passage.mentions]
    for passage, value in values[:_MAX_VALUES]:
        if value.kind == "time" or (value.is_small and not value.units):
            continue
        has_source = run.sources(value, run.users[value.key][0].position)
        miscopy = in_another_unit(run, move, passage, value) if value.kind == "number" else None
        find = from_another_row if has_source else _slip
        miscopy = miscopy or find(run, move, value)
        if miscopy and not _is_put_right(run, move, miscopy):
            began = miscopy.began
            act = f"called {move.name}" if isinstance(move, RunCall) else "answered"
            then = "" if began is move else f" {move.agent} then {act} on that basis."
            used = passage.quote_value(value)
            quotes = (*miscopy.quotes, used) if used not in miscopy.quotes else miscopy.quotes
            reason = f"{began.agent} {miscopy.how}.{then}"
            yield Concern("altered", began.node, move.node, reason, quotes, miscopy.right)


def _slip(run: RunHistory, move: RunMove, value: Mention) -> Miscopy | None:
    """The slip of the pen that gave a value which has no source."""
    if value.kind in ("path", "url") or not run.received:
        return None
    first = run.users[value.key][0]
    turns = before(run.requests, first.position)
    if turns[1:] and _OWN_MISTAKE.search(turns[-1].text):
        return None  # the person may have said how to mend the value, without giving it
    return _swapped_digits(run, move, first, value) or _near_miss(run, move, first, value)


def _swapped_digits(
    run: RunHistory, move: RunMove, first: RunMove, value: Mention
) -> Miscopy | None:
    """Two neighbouring digits of a long figure changed places. Chance seldom does that."""
    key = value.key
    if value.kind != "number" or value.digits < 4 or value.is_year or run.part(_is_blind):
        return None
    for at in range(len(key) - 1):
        swapped = key[:at] + key[at + 1] + key[at] + key[at + 2 :]
        if swapped == key or not key[at : at + 2].isdecimal() or swapped in move.keys | first.keys:
            continue
        for passage, source in run.read_as(swapped, first.position)[:1]:
            difference = figure(f"{abs(float(swapped) - float(key)):.4f}")
            is_explained = run.read_as(difference, first.position) and len(difference) > 1
            is_explained = is_explained or any(
                key in use.keys for use in run.users.get(swapped, ())
            )
            if passage.author != "instruction" and not (
                is_explained or _is_balance(run, first, value)
            ):
                text, wrong = next(
                    (text, found)
                    for text in first.said
                    for found in text.mentions
                    if key in (*found.spelt.keys, *found.spelt.parts)
                )
                how = (
                    f"wrote {wrong.written} where the source has {source.written} (swapped digits)"
                )
                return Miscopy(
                    first, swapped, how, (passage.quote_value(source), text.quote_value(wrong))
                )
    return None


def _near_miss(run: RunHistory, move: RunMove, first: RunMove, value: Mention) -> Miscopy | None:
    # Following all the values of a run is slow, and most new values are near no other.
    read = run.part(_values_read).get(value.kind, {}).values()
    near = (old for old in read if old.key not in first.keys and is_one_slip_apart(value, old))
    if all(_is_cents_or_choice(first, value, old) for old in near):
        return None
    flow = run.flow()
    wrong = next((held for held in flow.said(first.node) if held.value.key == value.key), None)
    if not wrong or not flow.is_altered(wrong):
        return None
    [source], note = flow.explain(wrong).sources, flow.explain(wrong).note
    right = source.origin
    is_given = right.is_data or right.node.event.agent != first.node.event.agent
    if not is_given or right.value.key in move.keys:
        return None
    if note.startswith(("a digit", "a character")) and _may_be_chosen(first, value, right.value):
        return None
    if value.kind == "number" and (
        is_in_cents(value, right.value)
        or is_in_cents(right.value, wrong.value)
        or _is_balance(run, first, value)
    ):
        return None
    how = f"wrote {wrong.value.written} where the source has {right.value.written} ({note})"
    return Miscopy(first, right.value.key, how, (right.quote, wrong.quote))


def _is_blind(run: RunHistory) -> bool:
    """Whether the agents may have read a value that the checks have not."""
    is_too_long = any(passage.has_unread_values for passage in run.received)
    return run.has_gaps or run.lacks_results or is_too_long


def _values_read(run: RunHistory) -> dict[str, dict[str, Mention]]:
    """One mention of each of the latest values that the run read or said, by kind and key."""
    found: dict[str, dict[str, Mention]] = defaultdict(dict)
    said = [passage for speech in run.speeches for passage in speech.said]
    for passage in reversed([*run.received, *said]):
        for value in passage.mentions:
            if len(found[value.kind]) < _MAX_COMPARED:
                found[value.kind].setdefault(value.key, value)
    return found


def _is_cents_or_choice(first: RunMove, value: Mention, old: Mention) -> bool:
    is_reordered = sorted(value.key.replace(".", "").strip("0")) == sorted(
        old.key.replace(".", "").strip("0")
    )
    if value.kind == "number" and (is_in_cents(value, old) or is_in_cents(old, value)):
        return True
    return not is_reordered and _may_be_chosen(first, value, old)


def _may_be_chosen(first: RunMove, value: Mention, source: Mention) -> bool:
    """Whether a value that differs from its source in one place may well be meant."""
    if value.kind == "number":
        return value.digits < 3 or source.digits < 3 or bool(_CHOICE.search(first.text))
    is_derived = (
        value.written.startswith(source.written)
        and not value.written[len(source.written) :].isalnum()
    )
    return value.kind == "date" or is_derived or bool(_VERSION.fullmatch(value.written))


def _is_balance(run: RunHistory, move: RunMove, value: Mention) -> bool:
    """Whether a figure is what is left of a known sum after one of the step or the request."""
    texts = (*move.said, *run.requests[-10:])
    others = [other for text in texts for other in text.mentions if other.kind == "number"]
    sums = {
        figure(f"{float(value.key) + float(other.key):.2f}")
        for other in others[:_MAX_VALUES]
        if not other.is_small and other.key != value.key
    }
    return any(key in run.users or key in run.part(fields_by_key) for key in sums)


def _is_put_right(run: RunHistory, move: RunMove, miscopy: Miscopy) -> bool:
    """Whether the wrong value took no effect, and a later change had the right one."""
    if isinstance(move, RunCall) and move.succeeded:
        return False
    later = after(run.users.get(miscopy.right, []), move.position)
    return isinstance(move, RunCall) and any(
        isinstance(use, RunCall) and use.succeeded and not use.is_look for use in later
    )
