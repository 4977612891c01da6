"""Adds to what was read the user's roster, mapping and outcome rules."""

from collections.abc import Iterable, Iterator, Sequence

from deedlog_services.formats import outcomes
from deedlog_services.formats.exports.entries import entry
from deedlog_services.formats.files import traces
from deedlog_services.formats.files.found import EventEntry, Found, SpanEntry, TranscriptEntry
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.spans import mapping
from deedlog_services.formats.spans.mapping import SpanRule


def with_rules(found: Iterable[Found], rules: Sequence[SpanRule]) -> Iterator[Found]:
    return _carrying(found, mapping.ATTRIBUTE, mapping.spelt(rules))


def with_outcomes(found: Iterable[Found], rules: list[outcomes.OutcomeRule]) -> Iterator[Found]:
    text = outcomes.OutcomeRules(outcome=rules).model_dump_json(exclude_defaults=True)
    for each in _carrying(found, outcomes.ATTRIBUTE, text):
        if isinstance(each, TranscriptEntry):
            each.events[-1] = outcomes.judged(each.events, (), rules)
        yield each


def _carrying(found: Iterable[Found], attribute: str, text: str) -> Iterator[Found]:
    """Give each trace one more span, which holds the rules, so that its own stay as they are."""
    seen = set[str]()
    for each in found:
        yield each
        if (
            isinstance(each, SpanEntry)
            and (trace := traces.trace_of(each.span))
            and trace not in seen
        ):
            seen.add(trace)
            yield SpanEntry(
                each.where, entry((trace, text, None), attribute, (0, 0), {attribute: text})
            )


def with_posts(found: Iterable[Found], roster: Roster) -> Iterator[Found]:
    """Fill in roles and teams, unless the agent has stated its own in that episode."""
    stated: set[tuple[str, str, str]] = set()
    for each in found:
        if isinstance(each, SpanEntry):
            traces.add_roster(each.span, roster)
        events = each.events if isinstance(each, TranscriptEntry) else []
        for event in [each.event] if isinstance(each, EventEntry) else events:
            for field, value in roster.get(agent := str(event.get("agent")), ()):
                key = (str(event.get("episode")), agent, field)
                if event.get(field) not in (None, value):
                    stated.add(key)
                elif value and key not in stated:
                    event[field] = value
        yield each
