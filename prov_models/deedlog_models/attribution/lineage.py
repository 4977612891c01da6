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

_HOPS = 500
_SOURCES = 6  # quoted of one hop
_SIGNS = "$€£¥₹+-−#"


def lineage(episodes: Episodes, name: str, text: str, event: str | None = None) -> ValueLineage:
    """Any spelling of the value will do. Text that is no value is followed as a passage."""
    home = episodes.get(name)
    cone = gather(episodes, home, {it.place: False for it in home.nodes.values()}, DEFAULT_DEPTH)
    spelt = [it for it in spellings.find(text) if len(_rest(text, it)) <= 3]
    flow = cone.flow if spelt else cone.values.flow_with_phrase(text)
    keys = spelt[0].keys if spelt else (phrases.key_of(text),)
    own = [each for node in home.nodes.values() for each in flow.held[node.place]]
    named = [each for each in own if each.node.id == event]
    last = next(chain(_holders(named, keys), _holders(own, keys)), None)
    if last is None:
        erased = any(node.record.content is None for node in home.nodes.values())
        why = ", but some are erased, and spans may still hold it: see `deedlog find`" * erased
        raise NotFound(f"no step of the episode {name!r} holds that value{why}")
    # A call may have borne out what a step had said before; the source is then still that step.
    origins = {last.origin} | {it for it in flow.confirmed if it.value.key == last.value.key}
    firsts = (
        next((it for it in held if it.origin in origins), None) for held in flow.held.values()
    )
    most = Limits(_HOPS)
    found = list(filter(None, firsts))
    most("hops", found)
    found[_HOPS // 2 : -_HOPS // 2] = []
    hops = [hop(flow, each) for each in found]
    slips = [
        it for it in flow.altered if any(s.origin in origins for s in flow.explain(it).sources)
    ]
    became = [hop(flow, each) for each in most("became", slips)]
    return ValueLineage(value=text, source=hops[0], hops=hops, became=became, omitted=most.omitted)


def _rest(text: str, value: spellings.SpeltValue) -> str:
    """What stands beside the value, such as its currency."""
    return (text[: value.start] + text[value.end :]).strip().strip(_SIGNS).strip()


def _holders(held: list[Holding], keys: tuple[str, ...]) -> Iterator[Holding]:
    """The last first; those that hold it whole before those that hold it as a part."""
    for key in keys:
        yield from (each for each in reversed(held) if key in each.value.spelt.keys)
    yield from (each for each in reversed(held) if keys[0] in each.value.spelt.parts)


def hop(flow: ValueFlow, holding: Holding) -> ValueHop:
    account = flow.explain(holding)
    sources = account.sources[:_SOURCES] if account.how != "copied" else ()
    return {
        **where(holding.node),
        "value": shorten(holding.value.written),
        "how": account.how,
        "from": ", ".join(shorten(each.value.written) for each in sources) or None,
        "note": account.note or None,
        "quotes": [*(each.quote for each in sources), holding.quote],
    }
