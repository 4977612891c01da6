"""Near misses: a value that differs from one that its step had by a slip of the pen.

Among enough values any other has a near miss. So one counts only where it is unlikely to be chance,
given how many values it was held against and how many of its size lie that near.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from math import log10

from deedlog_models.episodes.content import CALLS
from deedlog_models.values.holdings import Holding, ValueDerivation
from deedlog_models.values.texts import Mention

_CHANCE = 0.2
_UNRELATED = 30  # times less likely is a slip between figures whose words have nothing in common
_SHORTEST_ID = 5
_SHIFT = 3  # places
_POINT, _SWAP = "a shifted point", "swapped digits"


def near_miss(new: Holding, had: Sequence[Holding]) -> ValueDerivation | None:
    """`had` is of the same kind, newest first, and leaves out what the step put out as well."""
    if (value := new.value).kind in ("time", "phrase"):
        return None
    if value.is_small and not any(it.value.shares_words(value) for it in had):
        return None
    if value.kind == "number" and value.digits < 3 and value.is_hedged:
        return None
    had = [each for each in had if _is_reading(each, new) and not _is_next(value, each.value)]
    slips = {"number": _of_figures, "date": _of_dates}.get(value.kind, _of_names)
    found = (
        ValueDerivation("altered", (it,), note, chance) for it, note, chance in slips(value, had)
    )
    return min((it for it in found if it.chance <= _CHANCE), key=lambda it: it.chance, default=None)


def _is_reading(old: Holding, new: Holding) -> bool:
    """Whether it is something to be passed on as it is. An estimate is made to be revised, and an
    agent that numbers its own ids or pages goes on to the next."""
    first = old.origin
    if old.value.kind == "number" and old.value.digits < 3:
        # A count that first appears in a call is most often its program's.
        return first.is_data and not (new.value.is_small and new.node.event.type in CALLS)
    is_own = first.node.event.type in CALLS or first.node.event.agent == new.node.event.agent
    return first.how != "unsourced" or not is_own or "$" in old.value.context


def _is_next(new: Mention, old: Mention) -> bool:
    """The next in a series, one fewer in stock, or a file's twin in another format, is meant."""
    if new.kind == "path":
        return new.key.rpartition(".")[0] == old.key.rpartition(".")[0] != ""
    ends = new.key[-1] + old.key[-1]
    is_counted = new.kind == "id" or (new.kind == "number" and "$" not in new.context)
    is_near = is_counted and ends.isdecimal() and new.key[:-1] == old.key[:-1]
    return is_near and abs(int(ends[0]) - int(ends[1])) == 1


def _may_be_near(new: Mention, old: Mention) -> bool:
    """A quick test: one slip changes at most two of the characters that a value is made of."""
    return len(new.alphabet ^ old.alphabet) <= 2 or new.key[:2] == old.key[:2]


_Slips = Iterator[tuple[Holding, str, float]]


def _of_figures(value: Mention, had: Sequence[Holding]) -> _Slips:
    close = (each for each in had if _may_be_near(value, each.value))
    near = [(each, slip) for each in close if (slip := _figure_slip(value, each.value))]
    if not near or value.is_year:
        return
    alike = [each for each in had if each.value.context & value.context]
    namesake = next((each for each in alike if each.value.shares_words(value)), None)
    space = 10.0**value.digits
    for each, (note, ways) in near:
        # Beside money as such, a word in common tells this figure from most of the others.
        shared = (each.value.context & value.context) - {"$"}
        rivals = sum(shared <= it.value.context for it in alike) if each in alike else 0
        # Whatever its size, it differs from what was last passed on under that name.
        is_restated = each is namesake and (each.is_said or rivals == 1) and value.is_small
        first = each.origin
        is_restated &= (
            first.is_data and first.value.stands_alone and first.value.shares_words(value)
        )
        chance = (rivals or _UNRELATED * len(had)) * ways / space
        yield each, note, min(chance, _CHANCE) if is_restated else chance


def _figure_slip(new: Mention, old: Mention) -> tuple[str, float] | None:
    """The slip, and about how many figures lie so near to one."""
    digits = new.digits
    if not digits or old.is_year:
        return None
    number, before = float(new.key), float(old.key)
    places = round(log10(number / before)) if before else 0
    # Cents that a shift leaves over may have been rounded off.
    slack = 0.00501 if digits > 3 else number * 1e-12
    if 0 < abs(places) <= _SHIFT and abs(before * 10.0**places - number) <= slack:
        return _POINT, 1
    places = max(len(each.key.partition(".")[2]) for each in (new, old))
    first, second = (_padded(each.key, places) for each in (new, old))
    edit = _edit(first, second)
    if edit == "swapped":
        return _SWAP, digits
    if edit:
        return f"a digit {edit}", digits * (4 if edit == "dropped" else 9)
    return None


def _padded(key: str, places: int) -> str:
    whole, _, fraction = key.partition(".")
    return whole + fraction.ljust(places, "0")


def _of_names(value: Mention, had: Sequence[Holding]) -> _Slips:
    if len(value.key) >= _SHORTEST_ID:
        for each in had:
            if _may_be_near(value, each.value) and (edit := _edit(value.key, each.value.key)):
                note = "swapped characters" if edit == "swapped" else f"a character {edit}"
                yield each, note, 0.001 if edit == "swapped" else 0.01


def _of_dates(value: Mention, had: Sequence[Holding]) -> _Slips:
    for each in had:
        size = min(len(value.key), len(each.value.key))
        new, old = (it.key.replace("-", "")[-8 if size > 7 else -4 :] for it in (value, each.value))
        if new == old[:-4] + old[-2:] + old[-4:-2]:
            yield each, "day and month swapped", len(had) / 365
        elif (edit := _edit(new, old)) == "swapped":
            yield each, _SWAP, len(had) * 2 / 365
        elif edit:
            # The dates of one job lie close together, so another day is seldom a slip.
            is_day = new[:-2] == old[:-2]
            is_alike = bool(each.value.context & value.context)
            yield each, "a digit changed", len(had) * (60 if is_day else 15) / 365 / (1 + is_alike)


def day_of(value: Mention, year: int) -> date:
    """`year` stands in where none was written."""
    month, day = int(value.key[-5:-3]), int(value.key[-2:])
    given = int(value.key[:4]) if value.key[0] != "-" else 2000 if (month, day) == (2, 29) else year
    return date(given, month, day)


def _edit(new: str, old: str) -> str | None:
    """The one edit that makes `new` of `old`, if one does."""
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
