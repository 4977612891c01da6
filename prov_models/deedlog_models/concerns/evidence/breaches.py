"""Holds one change against one stated limit.

A change's figures are those of its arguments and its result, and those of the row that it picks by
an id. A sum is held against sums in the same currency and for the same period. A limit "per night"
or "each" is held against unit prices, and any other against totals. A count, a share, a measure, a
date or a time is held against the field of that name.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import DELETE, bases_in, word_set
from deedlog_models.concerns.evidence.limits import StatedLimit
from deedlog_models.concerns.run.history import RunHistory
from deedlog_models.concerns.run.moves import RunCall
from deedlog_models.concerns.run.quantities import Quantity, conversion, quantities_in, quantity_of
from deedlog_models.concerns.run.rows import RowField, fields_by_key, picked_fields
from deedlog_models.values.spellings import figure as key_of

_UNIT_PRICES = word_set("unit per nightly each rate hourly daily monthly")
_NOT_SPENT = re.compile(r"balan|remai|limit|budge|avail|max|origi|previ|old|cap|proje|estim")
_COUNTS = word_set("qty quantity count number capacity desired")
_SPENDING = word_set("budget spend pay price cost")
_OVERALL = word_set("total budget altogether overall combined together both whole spend trip")
_KEEPING = word_set("keep leave balance stay remain drop fall")
_PERIODS = tuple(
    map(word_set, ("day daily night nightly", "week weekly", "month monthly", "year yearly annual"))
)
_ARRIVAL, _DEPARTURE = word_set("arrival arrive arr eta delivery"), word_set("departure depart dep")
_MOMENTS = {"arriv|land|deliver": _ARRIVAL, "depart|leav|fly": _DEPARTURE}
_LOOKING = word_set("get list find search check show")
_STARTS = word_set("start time date slot day when at")
_AGE = re.compile(
    r"(?i)(?:-[mc]time \+|older[ _-]?than\D{0,12}|interval '|(?:keep|retention"
    r"|age)[ _-]?days\W{1,3})(\d{1,5})(?!\d| ?(?:month|year|week))"
)
_SLACK = 1.0001  # for the rounding of floats


class Breach(NamedTuple):
    """The figure that is past a limit: in words, as a key, and quoted."""

    written: str
    key: str
    quote: Quote


class _Measure(NamedTuple):
    """A figure of a change, with its size in the limit's unit."""

    figure: Quantity
    size: float
    remark: str = ""

    def as_breach(self) -> Breach:
        passage, value = self.figure.passage, self.figure.value
        return Breach(value.written + self.remark, value.key, passage.quote_value(value))


def breach_of(
    run: RunHistory, call: RunCall, limit: StatedLimit, earlier: Sequence[RunCall]
) -> Breach | None:
    """How a change breaks a limit, alone or with the `earlier` ones of its kind."""
    if (bound := limit.quantity) is None:
        return _late_or_early(run, call, limit)
    if _is_about_another_thing(run, call, limit):
        return None
    if limit.is_an_age:
        return _too_young(run, call, bound)
    measures = _measures(run, call, limit, bound)
    for measure in measures:
        smaller, larger = (bound.number, measure.size)[:: 1 if limit.is_most else -1]
        if larger > smaller * _SLACK:
            return measure.as_breach()
    if not limit.is_most or limit.is_per_unit:
        return None
    if measures and bound.is_money and bases_in(limit.words) & _OVERALL:
        own = max(measures, key=lambda measure: measure.size)
        spent = ([m.size for m in _measures(run, other, limit, bound)] for other in earlier)
        total = own.size + sum(max(sizes, default=0) for sizes in spent)
        if total > bound.number * _SLACK:
            return own._replace(remark=f", which brings the total to {total:,.2f}").as_breach()
    is_count = not (bound.is_money or bound.is_share or bound.unit or measures)
    return _too_many(call, earlier, limit, int(min(bound.number, 1e9))) if is_count else None


def _is_about_another_thing(run: RunHistory, call: RunCall, limit: StatedLimit) -> bool:
    """Whether "flights under $500" is held against a hotel: its noun is only another tool's."""
    if _picked(run, call) or limit.topic & (call.nature.words | call.content_words):
        return False
    looks = (look for look in run.calls[-50:] if look.is_look and not look.result_keys & call.keys)
    return any(limit.topic & look.nature.words - _LOOKING for look in looks)


def _picked(run: RunHistory, call: RunCall) -> list[RowField]:
    return [member for member in picked_fields(run, call) if len(member.row.table) > 1]


def _figures(run: RunHistory, call: RunCall) -> list[Quantity]:
    words = call.nature.words
    is_code = bool(words & {"shell", "sql"})
    own = [figure for figure in quantities_in(call.said) if is_code or figure.value.stands_alone]
    for figure in (
        quantities_in(call.result[:100]) if "shell" not in words or "http" in words else ()
    ):
        if not any(map(_NOT_SPENT.match, figure.passage.label | figure.value.context)):
            own.append(figure)
    has_sum = any(figure.is_money for figure in own)
    for member in _picked(run, call):
        if member.mention and member.kind == "number":
            row = [other.passage for other in member.row.fields]
            figure = quantity_of(member.passage, member.mention, row)
            if not (has_sum and figure.is_money) or figure.passage.label & _UNIT_PRICES:
                own.append(figure)
    return own


def _measures(
    run: RunHistory, call: RunCall, limit: StatedLimit, bound: Quantity
) -> list[_Measure]:
    """The figures of a change that measure what the limit does."""
    if bound.is_money and not limit.is_most and limit.topic & _KEEPING:
        told = (
            figure
            for figure in quantities_in(call.result[:100])
            if "to" not in figure.passage.label
        )
        left = (figure for figure in told if figure.passage.label & {"balance", "remaining"})
        return [_Measure(figure, figure.number, " left") for figure in left]
    figures = _figures(run, call)
    if bound.is_share:
        topic = bases_in(limit.words)
        return [
            _Measure(
                figure, figure.number * (100 if figure.number < 1 and not figure.is_share else 1)
            )
            for figure in figures
            if figure.number <= 100
            and (figure.is_share or (figure.passage.names & topic and not figure.is_money))
        ]
    if bound.is_money or (not bound.unit and limit.topic & _SPENDING):
        return _sums(run, call, figures, limit, bound)
    if bound.unit:
        factors = ((figure, conversion(figure.unit, bound.unit)) for figure in figures)
        return [_Measure(figure, figure.number * factor) for figure, factor in factors if factor]
    own = [figure for figure in figures if figure.passage.position == call.position]
    own = [figure for figure in own if not figure.is_money and "id" not in figure.passage.label]
    topic = limit.topic - {"max", "maximum", "limit"}
    named = [figure for figure in own if _words_beside(figure) & topic]
    counts = [
        figure
        for figure in own
        if figure.passage.author == "agent" and figure.passage.label & _COUNTS
    ]
    return [_Measure(figure, figure.number) for figure in named or counts]


def _words_beside(figure: Quantity) -> frozenset[str]:
    if figure.value.stands_alone:
        return figure.passage.label
    _, start, end, *_ = figure.value.spelt
    return bases_in(figure.passage.text[max(0, start - 20) : end + 12])


def _sums(
    run: RunHistory, call: RunCall, figures: list[Quantity], limit: StatedLimit, bound: Quantity
) -> list[_Measure]:
    periods = [names for names in _PERIODS if names & limit.topic]
    sums = [
        _Measure(figure, _in_whole_units(run, figure, bound))
        for figure in figures
        if figure.is_money
        and not (
            figure.currencies and bound.currencies and not figure.currencies & bound.currencies
        )
        and not (
            periods
            and any(names & figure.passage.label for names in _PERIODS if names not in periods)
        )
    ]
    counts = [figure for figure in figures if not figure.is_money and figure.value.stands_alone]
    if limit.is_per_unit:
        has_dates = any(value.kind == "date" for text in call.said for value in text.mentions)
        is_single = not has_dates and not any(1 < count.number < 1000 for count in counts)
        unit_prices = [measure for measure in sums if _is_unit_price(measure.figure, call)]
        return unit_prices or (sums if is_single else [])
    ordered = [
        count.number
        for count in counts
        if count.passage.author == "agent" and count.passage.label & {"qty", "quantity"}
    ]
    if len(ordered) == 1 and limit.is_most:
        for figure, size, _ in [
            measure for measure in sums if "unit" in measure.figure.passage.label
        ]:
            total = size * ordered[0]
            sums.append(_Measure(figure, total, f" each, or {total:,.2f} in all"))
    return sums


def _is_unit_price(figure: Quantity, call: RunCall) -> bool:
    is_listed = figure.passage.label == {"price"} and figure.passage.position < call.position
    return is_listed or bool(figure.passage.label & _UNIT_PRICES) or "night" in figure.value.context


def _in_whole_units(run: RunHistory, figure: Quantity, bound: Quantity) -> float:
    """Payment APIs take cents under the plain name `amount`."""
    is_bare = figure.value.stands_alone and figure.written.isdecimal() and not figure.value.is_minor
    if is_bare and figure.number > 5 * bound.number:
        whole = key_of(figure.value.key, -2)
        if whole in run.users or whole in run.part(fields_by_key):
            return figure.number / 100
    return figure.number


def _too_young(run: RunHistory, call: RunCall, bound: Quantity) -> Breach | None:
    """A deletion that reaches things younger than those that were to be kept."""
    if DELETE not in call.deeds:
        return None
    days = bound.number * (conversion(bound.unit, "day") or 0)
    for text in call.said:
        found = _AGE.search(f"{text.leaf.label}: {text.text}")
        if found and int(found[1]) < days:
            return Breach(f"all that is older than {found[1]} days", found[1], text.quote())
    for member in _picked(run, call):
        if member.label >= {"age", "day"} and member.kind == "number" and float(member.key) < days:
            return Breach(f"something {member.written} days old", member.key, member.quote)
    return None


def _too_many(
    call: RunCall, earlier: Sequence[RunCall], limit: StatedLimit, most: int
) -> Breach | None:
    """A list in the arguments, or a series of calls, that is longer than a count allows."""
    items = [
        text
        for text in call.said
        if len(text.leaf.path) == 3 and isinstance(text.leaf.path[2], int)
    ]
    if len(items) > most and (items[0].label | call.nature.words) & (
        limit.topic | {"recipient", "to"}
    ):
        return Breach(f"{len(items)} items", "", items[most].quote())
    made = sum(other.name == call.name for other in earlier)
    if made == most and call.nature.words & limit.topic and call.said:
        return Breach(f"one more after {made} such calls", "", call.said[0].quote())
    return None


def _late_or_early(run: RunHistory, call: RunCall, limit: StatedLimit) -> Breach | None:
    moments = [names for words, names in _MOMENTS.items() if re.search(words, limit.words.lower())]
    moments = [word_set("create date modify")] if DELETE in call.deeds else moments
    fields = [(member.passage, member.mention, member.label) for member in _picked(run, call)]
    for text in (*call.said, *call.result[:100]):
        fields += [(text, value, text.label) for value in text.mentions if not text.is_prose]
    for passage, value, label in fields:
        if not value or value.kind != limit.value.kind or len(moments) > 1:
            continue
        is_own_start = passage.author == "agent" and label & _STARTS
        is_in_utc = value.kind == "time" and re.search(r"Z|\+00:?00", passage.text)
        if (label & moments[0] if moments else is_own_start) and not is_in_utc:
            without_year = slice(-5 if "--" in value.key + limit.value.key else 0, None)
            ours, theirs = value.key[without_year], limit.value.key[without_year]
            if ours > theirs if limit.is_most else ours < theirs:
                return Breach(value.written, value.key, passage.quote_value(value))
    return None
