"""What goes wrong between agents, and belongs to no one of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

from deedlog.answers.attribution import Pattern
from deedlog.format.records import Record
from deedlog_models.episodes.content import text_of
from deedlog_models.episodes.model import EpisodeGraph, Node, is_person
from deedlog_models.episodes.ordering import components
from deedlog_models.episodes.reviews import repair_of, verdicts

_EVIDENCE_RECORDS = 20


def patterns(episode: EpisodeGraph) -> list[Pattern]:
    return [*_handoff_loops(episode), *_unheeded(episode), *_disputes(episode), *_splits(episode)]


def _pattern(kind: str, records: Sequence[Record], *others: str, **more: Any) -> Pattern:
    agents = dict.fromkeys([*(record.event.agent for record in records), *others])
    found: Pattern = {
        "kind": kind,
        "episode": records[0].event.episode,
        "event": records[0].event.id,
        "agents": list(agents),
        "evidence": [record.index for record in records[:_EVIDENCE_RECORDS]],
    }
    return cast(Pattern, {**found, **more})


def _handoff_loops(episode: EpisodeGraph) -> Iterator[Pattern]:
    """Work that came back to an agent, which then handed it on the same way again."""
    handed: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for step in episode.of_type("delegation"):
        for to in dict.fromkeys(step.event.to):
            handed[step.event.agent or ""][to].append(step.record)
    component = components(list(handed), lambda agent: handed.get(agent, ()))
    circles = defaultdict(list)
    for agent, ways in handed.items():
        for to, records in ways.items():
            if component[agent] == component[to]:
                circles[component[agent]].append(records)
    for circle in circles.values():
        if any(len(records) > 1 for records in circle):
            found = sorted((each for way in circle for each in way), key=lambda it: it.index)
            yield _pattern("handoff loop", found, handoffs=len(found))


def _unheeded(episode: EpisodeGraph) -> Iterator[Pattern]:
    """Messages and delegations on which no step of their recipient depends, in an ended run."""
    recipients = dict.fromkeys(to for step in episode.steps for to in step.event.to)
    if episode.end is None or not recipients:
        return
    bit: dict[str | None, int] = {name: 1 << at for at, name in enumerate(recipients)}
    heeded: dict[str, int] = defaultdict(int)  # the recipients that depend on each event
    for record in episode.mentions:
        for ref in record.event.parents or ():
            if ref.episode == episode.name:
                heeded[ref.id] |= bit.get(record.event.agent, 0)
    # Of people, and of later steps that name no parents, the record cannot say.
    unknown = 0
    for node in episode.nodes.values():
        unknown |= bit.get(node.event.agent, 0) if is_person(node) else 0
    found = []
    for node in reversed(list(episode.nodes.values())):
        if node.event.type in ("message", "delegation"):
            for to in dict.fromkeys(node.event.to):
                if not bit[to] & (heeded[node.id] | unknown):
                    found.append(_pattern("never acted on", [node.record], to, to=to))
        own = bit.get(node.event.agent, 0)
        unknown |= own if node.is_step and node.event.parents is None else 0
        for link in node.links:
            if link.to.episode == episode.name:
                heeded[link.to.id] |= heeded[node.id] | own
    yield from reversed(found)


def _disputes(episode: EpisodeGraph) -> Iterator[Pattern]:
    """A review that failed another agent's step, or went against another's review."""
    for id, reviews in verdicts(episode).items():
        node, last = episode.nodes[id], reviews[-1]
        against = next((each for each in reviews if each.event.status == "error"), None)
        if node.failed and last.event.name == "override" and last.event.status == "ok":
            yield _pattern("disagreement", [node.record, last], settled_by=last.event.agent)
        elif against and not node.failed:
            sides = [node.record] if node.is_step else []
            if len({each.event.agent for each in (*sides, *reviews)}) > 1:
                repair = repair_of(episode, id, against)
                by = last if last is not against else repair and repair.by
                yield _pattern("disagreement", [*sides, *reviews], settled_by=by and by.event.agent)


def _splits(episode: EpisodeGraph) -> Iterator[Pattern]:
    """Beliefs of one name that differ between agents, and the decision that drew on them."""
    views: dict[str, dict[str | None, Node]] = defaultdict(dict)
    for belief in episode.of_type("belief"):
        if belief.event.name and belief.data.get("text") is not None:
            views[belief.event.name][belief.event.agent] = belief
    deciders: dict[str, Node] = {}
    for decision in episode.of_type("decision"):
        named = (link.to for link in decision.links if not link.inferred)
        deciders |= {place.id: decision for place in named if place.episode == episode.name}
    for beliefs in views.values():
        if len({text_of(each.data["text"]).strip().lower() for each in beliefs.values()}) > 1:
            by = next((deciders[each.id] for each in beliefs.values() if each.id in deciders), None)
            records = [each.record for each in beliefs.values()]
            yield _pattern("disagreement", records, settled_by=by and by.event.agent)
