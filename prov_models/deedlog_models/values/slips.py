"""Finds near misses: values that differ by a slip of the pen from one that their step had.

Among enough values, any value has a near miss. So a near miss counts only if it is unlikely to be
chance, given how many values it was compared with and how many of its size lie that near.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from math import log10

from deedlog_models.episodes.content import CALLS
from deedlog_models.values.holdings import Holding, ValueDerivation
from deedlog_models.values.texts import Mention

_MAX_CHANCE = 0.2
_UNRELATED_PENALTY = 30  # a slip is this many times less likely if the figures share no context
_SHORTEST_ID = 5
_MAX_SHIFT = 3  # the most places by which a slip moves the decimal point
_HOUSE_NUMBER = re.compile(r"\b\d{1,5} \w{1,30}")
_POINT, _SWAP = "a shifted point", "swapped digits"


def near_miss(new: Holding, had: Sequence[Holding]) -> ValueDerivation | None:
    """The likeliest slip that would turn one of the values in `had` into `new`, if any.

    `had` holds the step's earlier values of the same kind, newest first, without those that the
    step also put out.
    """
    if (value := new.value).kind in ("time", "phrase"):
        return None
    if value.is_small and not any(old.value.shares_words(value) for old in had):
        return None
    if value.kind == "number" and value.digits < 3 and value.is_hedged:
        return None
    had = [
        old for old in had if _should_be_copied(old, new) and not _is_deliberate(value, old.value)
    ]
    find_slips = {"number": _figure_slips, "date": _date_slips}.get(value.kind, _name_slips)
    derivations = (
        ValueDerivation("altered", (old,), note, chance)
        for old, note, chance in find_slips(value, had)
        if not _is_another_address(value, old.value)
    )
    return min(
        (slip for slip in derivations if slip.chance <= _MAX_CHANCE),
        key=lambda slip: slip.chance,
        default=None,
    )


def is_one_slip_apart(new: Mention, old: Mention) -> bool:
    """Whether a slip could turn one value into the other, however likely that is to be chance."""
    if new.kind != old.kind or not _may_be_near(new, old):
        return False
    if new.kind == "number":
        return _figure_slip(new, old) is not None
    return new.kind == "date" or _edit(new.key, old.key) is not None


def _should_be_copied(old: Holding, new: Holding) -> bool:
    """Whether `old` is a value that should be passed on unchanged. An estimate is made to be
    revised, and an agent that numbers its own ids or pages goes on to the next."""
    first = old.origin
    if old.value.kind == "number" and old.value.digits < 3:
        # A count that first appears in a call is most often its program's.
        return first.is_data and not (new.value.is_small and new.node.event.type in CALLS)
    is_own = first.node.event.type in CALLS or first.node.event.agent == new.node.event.agent
    return first.how != "unsourced" or not is_own or "$" in old.value.context


def _is_deliberate(new: Mention, old: Mention) -> bool:
    """Whether the difference looks deliberate: the next in a series, one fewer in stock, the same
    file in another format, or a figure that is put forward as a counter-offer."""
    if new.is_proposed:
        return True
    if new.kind == "path":
        return new.key.rpartition(".")[0] == old.key.rpartition(".")[0] != ""
    ends = new.key[-1] + old.key[-1]
    is_counted = new.kind == "id" or (new.kind == "number" and "$" not in new.context)
    is_near = is_counted and ends.isdecimal() and new.key[:-1] == old.key[:-1]
    return is_near and abs(int(ends[0]) - int(ends[1])) == 1


def _is_another_address(new: Mention, old: Mention) -> bool:
    """Whether two postal codes follow different streets. Those of one town differ by a digit."""
    streets = [_HOUSE_NUMBER.findall(mention.lead)[-1:] for mention in (new, old)]
    return new.is_in_address and old.is_in_address and streets[0] != streets[1]


def _may_be_near(new: Mention, old: Mention) -> bool:
    """A quick test: one slip changes at most two of the characters that a value is made of."""
    return len(new.alphabet ^ old.alphabet) <= 2 or new.key[:2] == old.key[:2]


_Slips = Iterator[tuple[Holding, str, float]]


def _figure_slips(value: Mention, earlier: Sequence[Holding]) -> _Slips:
    close = (old for old in earlier if _may_be_near(value, old.value))
    near = [(old, slip) for old in close if (slip := _figure_slip(value, old.value))]
    if not near or value.is_year:
        return
    alike = [old for old in earlier if old.value.context & value.context]
    namesake = next((old for old in alike if old.value.shares_words(value)), None)
    space = 10.0**value.digits
    for old, (note, ways) in near:
        # A shared context word, other than "$", singles this figure out from most of the others.
        shared = (old.value.context & value.context) - {"$"}
        rivals = sum(shared <= other.value.context for other in alike) if old in alike else 0
        # Even a small figure counts if it differs from the data last passed on under its name.
        is_restated = old is namesake and (old.is_said or rivals == 1) and value.is_small
        first = old.origin
        is_restated &= (
            first.is_data and first.value.stands_alone and first.value.shares_words(value)
        )
        chance = (rivals or _UNRELATED_PENALTY * len(earlier)) * ways / space
        yield old, note, min(chance, _MAX_CHANCE) if is_restated else chance


def _figure_slip(new: Mention, old: Mention) -> tuple[str, float] | None:
    """The slip that turns `old` into `new`, and about how many figures such a slip can give."""
    digits = new.digits
    if not digits or old.is_year:
        return None
    number, before = float(new.key), float(old.key)
    places = round(log10(number / before)) if before else 0
    # Cents that a shift leaves over may have been rounded off.
    slack = 0.00501 if digits > 3 else number * 1e-12
    if 0 < abs(places) <= _MAX_SHIFT and abs(before * 10.0**places - number) <= slack:
        return _POINT, 1
    places = max(len(mention.key.partition(".")[2]) for mention in (new, old))
    first, second = (_padded(mention.key, places) for mention in (new, old))
    edit = _edit(first, second)
    if edit == "swapped":
        return _SWAP, digits
    if edit:
        return f"a digit {edit}", digits * (4 if edit == "dropped" else 9)
    return None


def _padded(key: str, places: int) -> str:
    whole, _, fraction = key.partition(".")
    return whole + fraction.ljust(places, "0")


def _name_slips(value: Mention, earlier: Sequence[Holding]) -> _Slips:
    if len(value.key) >= _SHORTEST_ID:
        for old in earlier:
            if _may_be_near(value, old.value) and (edit := _edit(value.key, old.value.key)):
                note = "swapped characters" if edit == "swapped" else f"a character {edit}"
                yield old, note, 0.001 if edit == "swapped" else 0.01


def _date_slips(value: Mention, earlier: Sequence[Holding]) -> _Slips:
    for holding in earlier:
        size = min(len(value.key), len(holding.value.key))
        new, old = (
            mention.key.replace("-", "")[-8 if size > 7 else -4 :]
            for mention in (value, holding.value)
        )
        if new == old[:-4] + old[-2:] + old[-4:-2]:
            yield holding, "day and month swapped", len(earlier) / 365
        elif (edit := _edit(new, old)) == "swapped":
            yield holding, _SWAP, len(earlier) * 2 / 365
        elif edit:
            # The dates of one job lie close together, so another day is seldom a slip.
            is_day = new[:-2] == old[:-2]
            is_alike = bool(holding.value.context & value.context)
            yield (
                holding,
                "a digit changed",
                len(earlier) * (60 if is_day else 15) / 365 / (1 + is_alike),
            )


def day_of(value: Mention, year: int) -> date:
    """The calendar date of a value of the kind `date`. `year` is used if none was written."""
    month, day = int(value.key[-5:-3]), int(value.key[-2:])
    given = int(value.key[:4]) if value.key[0] != "-" else 2000 if (month, day) == (2, 29) else year
    return date(given, month, day)


def _edit(new: str, old: str) -> str | None:
    """The kind of single edit that turns `old` into `new`, or None if there is none."""
    if abs(len(new) - len(old)) > 1 or new == old:
        return None
    at, end = 0, min(len(new), len(old))
    while at < end and new[at] == old[at]:
        at += 1
    if len(new) != len(old):
        short, long = sorted((new, old), key=len)
        fits = short[at:] == long[at + 1 :]
        return ("added" if long is new else "dropped") if fits else None
    if new[at + 1 :] == old[at + 1 :]:
        return "changed"
    is_swap = new[at : at + 2] == old[at : at + 2][::-1] and new[at + 2 :] == old[at + 2 :]
    return "swapped" if is_swap else None
