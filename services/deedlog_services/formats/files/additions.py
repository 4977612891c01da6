"""Applies the user's roster, span mapping and outcome rules to the entries read from files."""

from collections.abc import Iterable, Iterator, Sequence

from deedlog_services.formats import outcomes
from deedlog_services.formats.exports.entries import entry
from deedlog_services.formats.files import traces
from deedlog_services.formats.files.found import EventEntry, Found, SpanEntry, TranscriptEntry
from deedlog_services.formats.names import name_key
from deedlog_services.formats.roster import Roster, by_name_key
from deedlog_services.formats.spans import mapping
from deedlog_services.formats.spans.mapping import SpanRule


def with_rules(found: Iterable[Found], rules: Sequence[SpanRule]) -> Iterator[Found]:
    """Pass the entries on, adding to each trace a span that carries the user's span mapping."""
    return _with_rule_spans(found, mapping.ATTRIBUTE, mapping.spelt(rules))


def with_outcomes(found: Iterable[Found], rules: list[outcomes.OutcomeRule]) -> Iterator[Found]:
    """Apply outcome rules to each transcript, and add to each trace a span that carries them."""
    text = outcomes.OutcomeRules(outcome=rules).model_dump_json(exclude_defaults=True)
    for piece in _with_rule_spans(found, outcomes.ATTRIBUTE, text):
        if isinstance(piece, TranscriptEntry):
            piece.events[-1] = outcomes.judged(piece.events, (), rules)
        yield piece


def _with_rule_spans(found: Iterable[Found], attribute: str, text: str) -> Iterator[Found]:
    """Add to each trace one span that holds the rules, so that its own spans stay unchanged."""
    seen = set[str]()
    for piece in found:
        yield piece
        if (
            isinstance(piece, SpanEntry)
            and (trace := traces.trace_of(piece.span))
            and trace not in seen
        ):
            seen.add(trace)
            yield SpanEntry(
                piece.where, entry((trace, text, None), attribute, (0, 0), {attribute: text})
            )


def with_posts(found: Iterable[Found], roster: Roster) -> Iterator[Found]:
    """Fill in roles and teams from the roster, unless the agent stated others in that episode."""
    stated: set[tuple[str, str, str]] = set()
    posts = by_name_key(roster)
    for piece in found:
        if isinstance(piece, SpanEntry):
            traces.add_roster(piece.span, roster)
        events = piece.events if isinstance(piece, TranscriptEntry) else []
        for event in [piece.event] if isinstance(piece, EventEntry) else events:
            agent = str(event.get("agent"))
            for field, value in roster.get(agent) or posts.get(name_key(agent)) or ():
                key = (str(event.get("episode")), agent, field)
                if event.get(field) not in (None, value):
                    stated.add(key)
                elif value and key not in stated:
                    event[field] = value
        yield piece
