"""Finds a figure that kept its digits and changed its unit or currency.

It counts only if every source of the figure has another unit: 185,000 JPY as EUR, 4599 cents as
euros, 154 lb as kg.
"""

import re

from deedlog.answers.attribution import Quote
from deedlog_models.concerns.evidence.miscopy import Miscopy
from deedlog_models.concerns.run.history import HeldValue, RunHistory, after
from deedlog_models.concerns.run.moves import RunCall, RunMove
from deedlog_models.concerns.run.passages import RunPassage
from deedlog_models.concerns.run.quantities import Quantity, conversion, quantity_of
from deedlog_models.concerns.run.rows import fields_by_key
from deedlog_models.values.spellings import figure
from deedlog_models.values.texts import Mention

_WHOLE_UNITS = re.compile(r"(?i)usd|eur|gbp|chf|dollar")
_MAX_SOURCES = 20


def is_in_cents(bare: Mention, whole: Mention) -> bool:
    """Whether a field has a sum in cents, as payment APIs do under the plain name `amount`."""
    lead = bare.text.text[max(0, bare.spelt.start - 2) : bare.spelt.start]
    is_field = bare.written.isdecimal() and (bare.stands_alone or ":" in lead or "=" in lead)
    return (
        is_field and not _WHOLE_UNITS.search(bare.text.label) and figure(whole.key, 2) == bare.key
    )


def in_another_unit(
    run: RunHistory, move: RunMove, passage: RunPassage, value: Mention
) -> Miscopy | None:
    used = _read(run, passage, value)
    if not (used.is_money or used.unit):
        return None
    sources = [_read(run, *held) for held in _sources(run, move, value)]
    if not sources:
        return _of_sum_in_cents(run, move, used)
    source = sources[0]
    is_chance = value.digits < 2 and not (value.stands_alone or value.shares_words(source.value))
    if is_chance or not all(_mismatch(other, used) for other in sources):
        return None
    return _first_mismatch(run, move, source, value.key)


def _sources(run: RunHistory, move: RunMove, value: Mention) -> list[HeldValue]:
    """Where the figure was read, other than in what an agent had written itself."""
    found = []
    for held in run.sources(value, move.position)[:_MAX_SOURCES]:
        call = run.call_at.get(held.passage.position)
        is_echo = held.passage.author == "brief" or (call and value.key in call.keys)
        if held.value.kind == "number" and not is_echo:
            found.append(held)
    return found


def _read(run: RunHistory, passage: RunPassage, value: Mention) -> Quantity:
    call = run.call_at.get(passage.position)
    texts = [] if not call else call.said if passage.author == "agent" else call.result
    return quantity_of(passage, value, texts)


def _of_sum_in_cents(run: RunHistory, move: RunMove, used: Quantity) -> Miscopy | None:
    """A miscopy of a sum that a payment API gave in cents: 14900 sent back to it as 149, or
    rightly divided by a hundred but put in another currency."""
    for member in run.part(fields_by_key).get(figure(used.value.key, 2), [])[:1]:
        call, cents = member.row.call, member.mention
        if not cents or call.position >= move.position or not is_in_cents(cents, used.value):
            continue
        source = _read(run, member.passage, cents)
        is_same_field = used.written.isdecimal() and member.label == used.passage.label
        if is_same_field and isinstance(move, RunCall) and _system_of(move) == _system_of(call):
            how = f"sent {used.written} to a system that gave that sum in cents, as {cents.written}"
            return Miscopy(move, cents.key, how, (member.quote,))
        if _other_currency(source, used):
            return _first_mismatch(run, move, source, used.value.key)
    return None


def _system_of(call: RunCall) -> str:
    """The first word of a tool's name, which is often its service: `stripe` in `stripe_refund`."""
    return re.split(r"[_./-]+", call.name.removeprefix("mcp__"))[0]


def _first_mismatch(run: RunHistory, move: RunMove, source: Quantity, key: str) -> Miscopy | None:
    """The first move that gave the figure in a unit other than its source's."""
    for earlier in after(run.users[key], source.passage.position, move.position + 1):
        for text in earlier.said:
            for value in (found for found in text.mentions if found.key == key):
                if how := _mismatch(source, _read(run, text, value)):
                    quotes = (*_quote_with_unit(run, source), text.quote_value(value))
                    return Miscopy(earlier, key, f"gave {value.written} {how}", quotes)
    return None


def _quote_with_unit(run: RunHistory, source: Quantity) -> list[Quote]:
    """Quote a figure, and the field beside it that gives its currency or unit if one does."""
    passage, call = source.passage, run.call_at.get(source.passage.position)
    beside = (
        text
        for text in (call.result if call else ())
        if text.leaf.path[:-1] == passage.leaf.path[:-1]
    )
    unit = next(
        (
            text
            for text in beside
            if text.label & {"currency", "ccy", "unit", "uom"} and not text.mentions
        ),
        None,
    )
    quotes = [passage.quote_value(source.value), *([unit.quote()] if unit else [])]
    return list({quote["text"]: quote for quote in quotes}.values())


def _mismatch(source: Quantity, used: Quantity) -> str | None:
    """How a figure changed its unit between a source and its use, if it did."""
    if how := _other_currency(source, used):
        return how
    if source.is_money and used.is_money and source.value.is_minor != used.value.is_minor:
        if _is_in_whole_units(used) and source.value.is_minor:
            return "in whole units, where the source has it in cents"
        if _is_in_whole_units(source) and used.value.is_minor:
            return "in cents, where the source has it in whole units"
    factor = conversion(source.unit, used.unit)
    if (factor and abs(factor - 1) > 0.1) or {source.unit, used.unit} == {"c", "f"}:
        return f"in {used.unit}, where the source has it in {source.unit}"
    return None


def _other_currency(source: Quantity, used: Quantity) -> str | None:
    if not (source.currencies and used.currencies) or source.currencies & used.currencies:
        return None
    names = [
        " or ".join(sorted(side.currencies)) if len(side.currencies) < 3 else "dollars"
        for side in (used, source)
    ]
    return f"in {names[0]}, where the source has it in {names[1]}"


def _is_in_whole_units(sum: Quantity) -> bool:
    """Whether a sum is surely not in cents. A bare `amount` beside a `currency` may be."""
    has_sign = sum.currencies and sum.written != sum.passage.text
    return bool(has_sign or "." in sum.written or _WHOLE_UNITS.search(sum.passage.leaf.label))
