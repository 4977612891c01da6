"""Reads what a figure measures: a sum in some currency, a share, or an amount of some unit."""

import re
from typing import NamedTuple

from deedlog_models.calls.deeds import base_of, bases_in, word_set, words_in
from deedlog_models.concerns.run.passages import RunPassage
from deedlog_models.values.texts import Mention
from deedlog_models.values.units import sizes_of

_CODES = word_set(
    "USD EUR GBP CHF JPY CAD AUD NZD INR CNY SEK NOK DKK PLN CZK HUF MXN BRL SGD HKD KRW ZAR AED"
    " THB ILS IDR"
)
_DOLLARS = frozenset({"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"})
# Each sign or word, and the currencies that it can mean.
_CURRENCIES: dict[str, frozenset[str]] = {code.lower(): frozenset({code}) for code in _CODES} | {
    "$": _DOLLARS, "dollar": _DOLLARS, "€": frozenset({"EUR"}), "euro": frozenset({"EUR"}),
    "£": frozenset({"GBP"}), "¥": frozenset({"JPY", "CNY"}), "yen": frozenset({"JPY"}),
    "₹": frozenset({"INR"}), "rupee": frozenset({"INR"}), "franc": frozenset({"CHF"}),
}  # fmt: skip
_WORDS = "(?i:usd|eur|gbp|euros?|dollars?|yen|francs?|rupees?)"
_NAME = rf"[$€£¥₹]|(?<![A-Za-z])(?:{'|'.join(sorted(_CODES))}|{_WORDS})(?![A-Za-z])"
_BEFORE, _AFTER = re.compile(rf"({_NAME}) ?$"), re.compile(rf"[ *]{{0,3}}({_NAME})")
_MONEY_WORDS = word_set(
    "amount total price cost fee fare rate budget charge subtotal spend pay refund credit salary"
    " bid cent sum balance premium rent nightly"
)
_SHARES = word_set("percent pct percentage")
_MAX_SIBLINGS = 500


class Quantity(NamedTuple):
    """A figure with what is known of its unit. `number` is in whole units, not cents."""

    passage: RunPassage
    value: Mention
    number: float
    currencies: frozenset[str]  # those that it may be in; empty if nothing says
    is_money: bool
    is_share: bool
    unit: str  # a unit of measure such as "kg", or an empty string

    @property
    def written(self) -> str:
        return self.value.written


def quantity_of(passage: RunPassage, value: Mention, beside: list[RunPassage]) -> Quantity:
    """Read a figure. `beside` are the other texts of its step, which may give its currency."""
    start, end, text = value.spelt.start, value.spelt.end, passage.text
    sign = _BEFORE.search(text[max(0, start - 8) : start]) or _AFTER.match(text[end : end + 12])
    lead = re.search(r"(\w+)\W{1,4}$", text[max(0, start - 40) : start])
    label = passage.label if value.stands_alone else bases_in(lead[1] if lead and not sign else "")
    currency = (
        sign[1] if sign else next((word for word in sorted(label) if word in _CURRENCIES), "")
    )
    is_money = bool(currency or label & _MONEY_WORDS) and not label & {"id", "count", "qty"}
    is_share = value.written.endswith(("%", "cent")) or bool(label & _SHARES)
    unit = _unit_among(value.units)
    if value.stands_alone and is_money and not currency:
        currency = _sibling(passage, beside, {"currency", "ccy"})
    elif value.stands_alone and not unit and "id" not in label:
        unit = _unit_among(words_in(_sibling(passage, beside, {"unit", "uom"})))
    currencies = _CURRENCIES.get(base_of(currency.lower()), frozenset())
    number = float(value.key) / (100 if value.is_minor and not is_share else 1)
    is_money = (is_money or value.is_minor) and not is_share and bool(currency or not unit)
    return Quantity(passage, value, number, currencies, is_money, is_share, unit)


def _unit_among(words: list[str]) -> str:
    singulars = (base_of(word) if len(word) > 3 else word for word in words)
    return next((word for word in singulars if word in ("c", "f") or any(sizes_of([word]))), "")


def _sibling(passage: RunPassage, beside: list[RunPassage], names: set[str]) -> str:
    """The short text under one of these names in the same object, or else at the top."""
    for parent in (passage.leaf.path[:-1], passage.leaf.path[:1]):
        for other in beside[:_MAX_SIBLINGS]:
            if len(other.text) < 12 and other.leaf.path[:-1] == parent and other.label & names:
                return "" if other.mentions else other.text
    return ""


def quantities_in(passages: list[RunPassage]) -> list[Quantity]:
    """All the figures in some texts of one step."""
    return [
        quantity_of(passage, value, passages)
        for passage in passages
        for value in passage.mentions
        if value.kind == "number"
    ]


def conversion(old: str, new: str) -> float | None:
    """The factor from one unit of measure to another, or None if they measure different things."""
    factors = [
        before / after
        for olds, news in zip(sizes_of([old]), sizes_of([new]), strict=True)
        for before in olds
        for after in news
    ]
    return min(factors, key=lambda factor: abs(factor - 1), default=None)
