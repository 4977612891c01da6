"""Finds problems that arise between agents, and are the fault of no single one of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

from deedlog.answers.attribution import Pattern
from deedlog.format.records import Record
from deedlog_models.episodes.content import text_of
from deedlog_models.episodes.model import PEOPLE, EpisodeGraph, Node, is_person
from deedlog_models.episodes.ordering import components
from deedlog_models.episodes.reviews import repair_of, verdicts

_EVIDENCE_RECORDS = 20


def patterns(episode: EpisodeGraph) -> list[Pattern]:
    """An episode's handoff loops, messages that were never acted on, and disagreements."""
    return [
        *_handoff_loops(episode),
        *_unheeded(episode),
        *_disputes(episode),
        *_conflicting_beliefs(episode),
    ]


def _pattern(kind: str, records: Sequence[Record], *others: str, **more: Any) -> Pattern:
    agents = dict.fromkeys([*(record.event.agent for record in records), *others])
    pattern: Pattern = {
        "kind": kind,
        "episode": records[0].event.episode,
        "event": records[0].event.id,
        "agents": list(agents),
        "evidence": [record.index for record in records[:_EVIDENCE_RECORDS]],
    }
    return cast(Pattern, {**pattern, **more})


def _handoff_loops(episode: EpisodeGraph) -> Iterator[Pattern]:
    """Work that came back to an agent, which then handed it on the same way again."""
    handed: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for step in episode.of_type("delegation"):
        for to in dict.fromkeys(step.event.to):
            handed[step.event.agent or ""][to].append(step.record)
    component = components(list(handed), lambda agent: handed.get(agent, ()))
    circles = defaultdict(list)
    for agent, by_recipient in handed.items():
        for to, records in by_recipient.items():
            if component[agent] == component[to]:
                circles[component[agent]].append(records)
    for circle in circles.values():
        if any(len(records) > 1 for records in circle):
            handoffs = sorted(
                (record for handoffs_to_one in circle for record in handoffs_to_one),
                key=lambda record: record.index,
            )
            yield _pattern("handoff loop", handoffs, handoffs=len(handoffs))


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
    # The record cannot show what a person acted on, or an agent whose later step names no parents.
    # A person who only reads the run's answer has no step to say that they are one.
    agents = {step.event.agent for step in episode.steps}
    unknown = sum(bit[to] for to in recipients if to.lower() in PEOPLE and to not in agents)
    for node in episode.nodes.values():
        unknown |= bit.get(node.event.agent, 0) if is_person(node) else 0
    ignored = []
    for node in reversed(list(episode.nodes.values())):
        if node.event.type in ("message", "delegation"):
            for to in dict.fromkeys(node.event.to):
                if not bit[to] & (heeded[node.id] | unknown):
                    ignored.append(_pattern("never acted on", [node.record], to, to=to))
        own = bit.get(node.event.agent, 0)
        unknown |= own if node.is_step and node.event.parents is None else 0
        for link in node.links:
            if link.to.episode == episode.name:
                heeded[link.to.id] |= heeded[node.id] | own
    yield from reversed(ignored)


def _disputes(episode: EpisodeGraph) -> Iterator[Pattern]:
    """A review that failed another agent's step, or went against another's review."""
    for id, reviews in verdicts(episode).items():
        node, last = episode.nodes[id], reviews[-1]
        rejection = next((review for review in reviews if review.event.status == "error"), None)
        if node.failed and last.event.name == "override" and last.event.status == "ok":
            yield _pattern("disagreement", [node.record, last], settled_by=last.event.agent)
        elif rejection and not node.failed:
            sides = [node.record] if node.is_step else []
            if len({record.event.agent for record in (*sides, *reviews)}) > 1:
                repair = repair_of(episode, id, rejection)
                by = last if last is not rejection else repair and repair.by
                yield _pattern("disagreement", [*sides, *reviews], settled_by=by and by.event.agent)


def _conflicting_beliefs(episode: EpisodeGraph) -> Iterator[Pattern]:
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
        if len({text_of(belief.data["text"]).strip().lower() for belief in beliefs.values()}) > 1:
            by = next(
                (deciders[belief.id] for belief in beliefs.values() if belief.id in deciders), None
            )
            records = [belief.record for belief in beliefs.values()]
            yield _pattern("disagreement", records, settled_by=by and by.event.agent)
