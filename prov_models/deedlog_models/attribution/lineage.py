"""The lineage of a value: where it came from, and each step that held it."""

from collections.abc import Iterator
from itertools import chain

from deedlog.answers.attribution import ValueHop, ValueLineage
from deedlog.errors import NotFound
from deedlog_models.attribution.cone import gather
from deedlog_models.attribution.fault.suspects import shorten, where
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.parts import Limits
from deedlog_models.questions import DEFAULT_DEPTH
from deedlog_models.values import phrases, spellings
from deedlog_models.values.flow import ValueFlow
from deedlog_models.values.holdings import Holding

_MAX_HOPS = 500
_MAX_SOURCES = 6  # the most sources that are quoted for one hop
_SIGNS = "$€£¥₹+-−#"


def lineage(episodes: Episodes, name: str, text: str, event: str | None = None) -> ValueLineage:
    """Trace a value in an episode: its source, the steps that held it, and its altered copies.

    `text` may be any spelling of the value. Text that is no value is followed as a passage. The
    trace starts at `event` if that holds the value, and otherwise at its last holder.
    """
    home = episodes.get(name)
    cone = gather(
        episodes, home, {node.place: False for node in home.nodes.values()}, DEFAULT_DEPTH
    )
    spelt = [value for value in spellings.find(text) if len(_text_beside(text, value)) <= 3]
    flow = cone.flow if spelt else cone.values.flow_with_phrase(text)
    keys = spelt[0].keys if spelt else (phrases.key_of(text),)
    own = [holding for node in home.nodes.values() for holding in flow.held[node.place]]
    named = [holding for holding in own if holding.node.id == event]
    last = next(chain(_holders(named, keys), _holders(own, keys)), None)
    if last is None:
        erased = any(node.record.content is None for node in home.nodes.values())
        why = ", but some are erased, and spans may still hold it: see `deedlog find`" * erased
        raise NotFound(f"no step of the episode {name!r} holds that value{why}")
    # A call may have borne out what a step had said before; the source is then still that step.
    origins = {last.origin} | {
        holding for holding in flow.confirmed if holding.value.key == last.value.key
    }
    firsts = (
        next((holding for holding in held if holding.origin in origins), None)
        for held in flow.held.values()
    )
    limits = Limits(_MAX_HOPS)
    holdings = list(filter(None, firsts))
    limits("hops", holdings)
    holdings[_MAX_HOPS // 2 : -_MAX_HOPS // 2] = []
    hops = [hop(flow, holding) for holding in holdings]
    slips = [
        altered
        for altered in flow.altered
        if any(source.origin in origins for source in flow.explain(altered).sources)
    ]
    became = [hop(flow, holding) for holding in limits("became", slips)]
    return ValueLineage(
        value=text, source=hops[0], hops=hops, became=became, omitted=limits.omitted
    )


def _text_beside(text: str, value: spellings.SpeltValue) -> str:
    """What stands beside the value, such as its currency."""
    return (text[: value.start] + text[value.end :]).strip().strip(_SIGNS).strip()


def _holders(held: list[Holding], keys: tuple[str, ...]) -> Iterator[Holding]:
    """The holdings of a value, the last first. Those that hold it whole come before those that hold
    it as a part of another value."""
    for key in keys:
        yield from (holding for holding in reversed(held) if key in holding.value.spelt.keys)
    yield from (holding for holding in reversed(held) if keys[0] in holding.value.spelt.parts)


def hop(flow: ValueFlow, holding: Holding) -> ValueHop:
    """Describe for an answer how one step came by a value, with quotations as evidence."""
    derivation = flow.explain(holding)
    sources = derivation.sources[:_MAX_SOURCES] if derivation.how != "copied" else ()
    return {
        **where(holding.node),
        "value": shorten(holding.value.written),
        "how": derivation.how,
        "from": ", ".join(shorten(source.value.written) for source in sources) or None,
        "note": derivation.note or None,
        "quotes": [*(source.quote for source in sources), holding.quote],
    }
