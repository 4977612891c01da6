"""Tells from a run's spans whose run it is, and which of its turns are known to be theirs."""

from collections.abc import Iterable, Sequence
from typing import Any

from deedlog.format.subjects import USER_ALIASES, USER_IDS
from deedlog_services.formats.spans import hints
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.tree import SpanNode


def people_named(nodes: Sequence[SpanNode]) -> tuple[dict[str, Any], list[SpanNode]]:
    """A start's `subjects` and `aliases`, and the first span that gives each of those names.

    A lone e-mail address is another name of the user. Of several, one that stands beside no user's
    id may be somebody else's, so it counts as a subject of its own.
    """
    ids: dict[str, SpanNode] = {}
    aliases: dict[str, SpanNode] = {}
    beside_an_id: set[str] = set()
    for node in reversed(nodes):
        own_ids, own_aliases = _ids_in(node.span), _names_under(node.span, USER_ALIASES)
        ids |= dict.fromkeys(own_ids, node)
        aliases |= dict.fromkeys(own_aliases, node)
        beside_an_id.update(own_aliases if own_ids else ())
    addresses = [name for name in aliases if "@" in name]
    if not ids or len({address.lower() for address in addresses}) > 1:
        ids |= {name: aliases.pop(name) for name in addresses if name not in beside_an_id}
    if not ids:
        ids, aliases = aliases, {}
    people = {"subjects": sorted(ids) or None, "aliases": sorted(aliases.keys() - ids) or None}
    return people, list(dict.fromkeys([*ids.values(), *aliases.values()]))


def is_own_turn(writer: SpanNode | None, nodes: Sequence[SpanNode]) -> bool:
    """Whether what a span wrote for the customer may be shown to the run's subjects.

    A turn that names nobody is joined to its session's user, as one before a login should be. But
    at a kiosk it was another person's, so its words are not shown to that user.
    """
    naming_traces = {
        node.span.trace
        for node in nodes
        if _ids_in(node.span) or _names_under(node.span, USER_ALIASES)
    }
    return writer is not None and (not naming_traces or writer.span.trace in naming_traces)


def _ids_in(span: Span) -> list[str]:
    return [*hints.subjects(span.attributes, span.resource), *_names_under(span, USER_IDS)]


def _names_under(span: Span, keys: Iterable[str]) -> list[str]:
    given = (place.get(key) for key in keys for place in (span.attributes, span.resource))
    return [text for name in given if type(name) in (str, int) and (text := str(name).strip())]
