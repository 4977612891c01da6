"""An episode as PROV-O triples. The same envelopes always give the same triples.

Content is never read. A triple is either the episode's own, which no other episode has, or shared.
Whatever was inferred has a triple that says so.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from deedlog.events import Event, is_step
from deedlog.format.records import Record
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Finding, Node
from deedlog_models.rdf.context import EventContext
from deedlog_models.rdf.records import record_pairs
from deedlog_models.rdf.shared import AgentKinds, SharedTriples
from deedlog_models.rdf.terms import EVENT_CLASSES, TYPE, Triple, iri, literal, moment, under

_FIELDS = {
    "name": "dl:name",
    "error_type": "dl:errorType",
    "dropped": "dl:dropped",
    "task": "dl:task",
    "optimal_steps": "dl:optimalSteps",
    "score": "dl:score",
    "mode": "dl:mode",
    "confidence": "dl:confidence",
    "kind": "dl:kind",
    "version": "dl:version",
}
_USAGE = {
    "input_tokens": "dl:inputTokens",
    "output_tokens": "dl:outputTokens",
    "cost_usd": "dl:costUsd",
    "energy_wh": "dl:energyWh",
    "carbon_g": "dl:carbonG",
}
# Past this many pairs of one event's sources and versions, the versions derive from its output.
_MAX_DERIVATIONS = 1024


@dataclass(frozen=True)
class Description:
    """An episode's triples: its own, the shared ones, and those borrowed from other episodes."""

    graph: str
    own: dict[Triple, None]
    shared: dict[Triple, None]
    # By episode, a few of the triples that other episodes have about what this one refers to.
    borrowed: dict[str, dict[Triple, None]]


def describe(episodes: Episodes, name: str, kinds: AgentKinds | None = None) -> Description:
    """Map an episode to triples, leaving out the conclusions about it."""
    return _Mapping(episodes, episodes.get(name), kinds or AgentKinds(episodes.log)).describe()


@dataclass(frozen=True)
class DescriptionGrounds:
    """What the triples of each of an episode's events followed from, when it was last described."""

    grounds: dict[str, object]  # by the event's id
    overall: dict[Triple, None]  # the own triples that belong to no single event


def describe_growth(
    episodes: Episodes, name: str, kinds: AgentKinds, before: DescriptionGrounds | None
) -> tuple[Description, DescriptionGrounds, bool]:
    """Describe what an episode has gained since `before`, and say whether that sufficed.

    It does if every earlier event still has the triples that it had. The description then holds
    only the new events, and all the `overall` triples. Otherwise it holds the whole episode.
    """
    mapping = _Mapping(episodes, episodes.get(name), kinds)
    grounds = mapping.grounds()
    known = before.grounds if before else {}
    has_only_grown = bool(known) and all(grounds.get(id) == old for id, old in known.items())
    description = mapping.describe(known if has_only_grown else ())
    return description, DescriptionGrounds(grounds, mapping.overall), has_only_grown


def _has_output(event: Event) -> bool:
    return is_step(event.type) or event.type in ("review", "episode.ended")


class _Mapping:
    """Collects the triples of one episode, event by event."""

    def __init__(self, episodes: Episodes, episode: EpisodeGraph, kinds: AgentKinds) -> None:
        self._episode = episode
        self._context = EventContext(episodes, episode)
        self._shared = SharedTriples(kinds)
        events = (node.event for node in episode.nodes.values())
        self._kinds = {event.agent: event.kind for event in events if event.kind}
        self._iri = iri("episode", episode.name)
        self._own: dict[Triple, None] = {}
        self._borrowed: dict[str, dict[Triple, None]] = defaultdict(dict)
        self.overall: dict[Triple, None] = {}

    def grounds(self) -> dict[str, object]:
        """For each event, all that its triples follow from besides its own record."""
        context, episode = self._context, self._episode

        def grounds_of(node: Node) -> object:
            event, plan, handoff = (
                node.event,
                context.plans.get(node.id),
                context.handoffs.get(node.id),
            )
            places = [link.to for link in node.links]
            places += [use.producer.to for use in node.citations if use.producer]
            receivers = event.to if event.type == "delegation" else ()
            return (
                (node.party, node.links, node.uses, node.missing, node.citations),
                [
                    (context.record(place).index, (node.id, place) in context.cycles)
                    for place in places
                ],
                plan and (plan[0].index, plan[1]),
                handoff and (handoff[0].index, handoff[1]),
                [context.team_of(receiver, node) for receiver in receivers],
                self._kinds.get(event.agent),
            )

        return {id: grounds_of(node) for id, node in episode.nodes.items()}

    def describe(self, left_out: Container[str] = ()) -> Description:
        """The episode's triples, but for those of the events whose ids are in `left_out`."""
        episode = self._episode
        bundle = iri("bundle", episode.name)
        self._types(bundle, "prov:Bundle", "prov:Entity")
        self._add(bundle, "dl:about", self._iri)
        self._episode_triples()
        heading, self._own = self._own, {}
        for node in episode.nodes.values():
            if node.id not in left_out:
                subject = iri("event", episode.name, node.id)
                self._event(subject, node)
                self._fields(subject, node.event)
                self._citations(subject, node)
                self._responsibility(subject, node)
                self._products(subject, node, self._dependencies(subject, node))
        of_events, self._own = self._own, {}
        for record in episode.records:
            if record.event.id in episode.replaced:
                self._superseded(record)
        for id, recovery in episode.recoveries.items():
            if not recovery.inferred:  # the inferred ones rest on content
                self._add(iri("event", episode.name, id), "dl:recoveredBy", self._ref(recovery.by))
        cycles = (Finding("cycle", *link) for link in self._context.cycles)
        for finding in (*episode.findings, *cycles):
            self._finding(finding)
        self.overall = heading | self._own
        own = heading | of_events | self._own
        return Description(bundle, own, self._shared.triples, self._borrowed)

    def _add(self, subject: str, predicate: str, value: str) -> None:
        self._own[subject, predicate, value] = None

    def _types(self, subject: str, *classes: str) -> None:
        for rdf_class in classes:
            self._own[subject, TYPE, rdf_class] = None

    def _names(self, subject: str, predicate: str, kind: str, names: Iterable[str | None]) -> None:
        for name in names:
            if name is not None:
                self._add(subject, predicate, self._shared.named(kind, name))

    def _episode_triples(self) -> None:
        episode, subject = self._episode, self._iri
        self._types(subject, "dl:Episode", "prov:Activity")
        self._add(subject, "rdfs:label", literal(episode.name))
        self._add(subject, "dl:outcome", literal(episode.outcome))
        if episode.verdict:
            self._add(subject, "dl:verdict", self._ref(episode.verdict.record))
        if start := episode.start and episode.start.event:
            if began := start.started or start.time:
                self._add(subject, "prov:startedAtTime", moment(began))
            if start.parent_episode:
                self._add(subject, "dl:partOf", iri("episode", start.parent_episode))
        if episode.end and episode.end.event.time:
            self._add(subject, "prov:endedAtTime", moment(episode.end.event.time))

    def _event(self, subject: str, node: Node) -> None:
        event, own = node.event, self._own
        known = EVENT_CLASSES.get(event.type)
        self._types(subject, known or "dl:CustomEvent", "prov:Activity")
        if node.is_step:
            own[subject, TYPE, "dl:Step"] = None
        if not known:
            own[subject, "dl:type", literal(event.type)] = None
        own[subject, "dl:episode", self._iri] = None
        for predicate, value in record_pairs(node.record):
            own[subject, predicate, value] = None
        if status := event.status or (node.is_step and "ok"):
            own[subject, "dl:status", f'"{status}"'] = None
        if event.started:
            own[subject, "prov:startedAtTime", moment(event.started)] = None
        if event.time:
            own[subject, "prov:endedAtTime", moment(event.time)] = None

    def _fields(self, subject: str, event: Event) -> None:
        for field, predicate in _FIELDS.items():
            if (value := getattr(event, field)) is not None:
                self._add(subject, predicate, literal(value))
        if event.usage:
            for field, predicate in _USAGE.items():
                if (value := getattr(event.usage, field)) is not None:
                    self._add(subject, predicate, literal(value))
        for field in event.inferred:
            self._add(subject, "dl:inferredField", literal(field))
        for predicate, value in (("dl:steps", event.steps), ("dl:expected", event.expected)):
            if value is not None:
                self._add(subject, predicate, literal(json.dumps(value, ensure_ascii=False)))
        self._names(subject, "dl:to", "agent", event.to)
        if event.type == "policy":
            self._names(subject, "dl:policy", "policy", [event.name])
        if event.type == "agent.declared":
            self._names(subject, "dl:declares", "agent", [event.agent])
            self._names(subject, "dl:owner", "agent", [event.owner])
            self._names(subject, "dl:declaredRole", "role", [event.role])
            self._names(subject, "dl:declaredTeam", "team", [event.team])
            self._names(subject, "dl:declaredModel", "model", [event.model])
            self._names(subject, "dl:declaredTool", "tool", event.tools or ())
            self._names(subject, "dl:declaredPolicy", "policy", event.policies or ())

    def _citations(self, subject: str, node: Node) -> None:
        guessed = "cites" in node.event.inferred
        for cited in node.citations:
            artifact, maker = cited.artifact, cited.producer
            named = {self._shared.artifact(artifact): guessed}
            self._relate(subject, "dl:cites", "dl:inferredCitation", named)
            if maker:
                version = self._product(self._context.record(maker.to), artifact.id)
                named = {version: guessed or maker.inferred}
                self._relate(subject, "dl:citesVersion", "dl:inferredCitation", named)

    def _responsibility(self, subject: str, node: Node) -> None:
        event, shared = node.event, self._shared
        name, role, team = node.party
        if name is None or event.type == "agent.declared":
            return
        agent = shared.actor(name, self._kinds.get(name, "software" if node.is_step else None))
        self._add(subject, "dl:agent", agent)
        association = self._associate(subject, agent, under("association", subject))
        if role:
            self._add(subject, "dl:role", shared.named("role", role))
            self._add(association, "prov:hadRole", shared.named("role", role))
        if node.id in self._context.plans:
            planning, inferred = self._context.plans[node.id]
            plan = iri("output", *planning.place)
            self._add(association, "prov:hadPlan", plan)
            if inferred:
                self._add(association, "dl:inferredPlan", plan)
        if node.id in self._context.handoffs:
            given, inferred = self._context.handoffs[node.id]
            self._add(subject, "dl:inferredHandoff" if inferred else "dl:handoff", self._ref(given))
        if team:
            self._add(subject, "dl:team", shared.named("team", team))
            membership = under("membership", self._iri, name, team)
            self._delegate(membership, agent, shared.named("team", team), self._iri)
        if event.on_behalf_of and event.on_behalf_of != name:
            principal = shared.named("agent", event.on_behalf_of)
            self._add(subject, "dl:onBehalfOf", principal)
            self._delegate(under("mandate", subject), agent, principal, subject)
        if event.type in ("tool", "model") and event.name:
            called = shared.named(event.type, event.name)
            self._add(subject, f"dl:{event.type}", called)
            self._associate(subject, called, under("execution", subject))
            self._delegate(under("call", subject), called, agent, subject)
        for receiver in event.to if event.type == "delegation" else ():
            if receiver != name:
                handoff = under("handoff", subject, receiver)
                self._delegate(handoff, shared.named("agent", receiver), agent, subject)
                self._names(handoff, "dl:toTeam", "team", [self._context.team_of(receiver, node)])

    def _associate(self, activity: str, agent: str, association: str) -> str:
        own = self._own
        own[activity, "prov:wasAssociatedWith", agent] = None
        own[activity, "prov:qualifiedAssociation", association] = None
        own[association, TYPE, "prov:Association"] = None
        own[association, "prov:agent", agent] = None
        return association

    def _delegate(self, delegation: str, delegate: str, responsible: str, activity: str) -> None:
        own = self._own
        self._shared.add(delegate, "prov:actedOnBehalfOf", responsible)
        own[delegate, "prov:qualifiedDelegation", delegation] = None
        own[delegation, TYPE, "prov:Delegation"] = None
        own[delegation, "prov:agent", responsible] = None
        own[delegation, "prov:hadActivity", activity] = None

    def _dependencies(self, subject: str, node: Node) -> dict[str, bool]:
        """Add what an event depends on. Returns its sources, and whether each is inferred."""
        cycles, guessed = self._context.cycles, node.event.inferred
        informants: dict[str, bool] = {}
        outputs: dict[str, bool] = {}
        used: dict[str, bool] = {}
        for link in node.links:
            if (node.id, link.to) not in cycles:
                record = self._context.record(link.to)
                _keep_surest(informants, self._ref(record), link.inferred)
                if link.via == "parent" and node.is_verdict:
                    self._add(subject, "dl:judges", self._ref(record))
                if link.via in ("parent", "content") and _has_output(record.event):
                    _keep_surest(outputs, self._product(record), link.inferred)
        for place in node.missing:
            informants[self._gap(place)] = "parents" in guessed
        for use in node.uses:
            artifact, maker = use.artifact, use.producer
            self._shared.artifact(artifact)
            if maker is None or (node.id, maker.to) in cycles:
                version = self._shared.external(artifact)
            else:
                version = self._product(self._context.record(maker.to), artifact.id)
            _keep_surest(used, version, "used" in guessed or bool(maker and maker.inferred))
        self._relate(subject, "prov:wasInformedBy", "dl:inferredInformant", informants)
        self._relate(subject, "prov:used", "dl:inferredUse", used)
        return outputs | used

    def _relate(self, subject: str, plain: str, mark: str, others: dict[str, bool]) -> None:
        for other, inferred in others.items():
            self._own[subject, plain, other] = None
            if inferred:
                self._own[subject, mark, other] = None

    def _products(self, subject: str, node: Node, sources: dict[str, bool]) -> None:
        event = node.event
        output = under("output", subject)
        is_wide = len(sources) * len(event.generated) > _MAX_DERIVATIONS
        if _has_output(event) or is_wide:
            self._types(output, "dl:Output", *(["prov:Plan"] if event.type == "plan" else []))
            self._entity(output, subject, event, sources)
        for artifact in event.generated:
            version = under("version", subject, artifact.id)
            self._types(version, "dl:Version")
            self._entity(version, subject, event, {output: False} if is_wide else sources)
            self._add(version, "rdfs:label", literal(artifact.id))
            self._add(version, "prov:specializationOf", self._shared.artifact(artifact))
            if artifact.sha256:
                self._add(version, "dl:sha256", literal(artifact.sha256))
            if artifact.uri is not None:
                self._add(version, "dl:uri", literal(artifact.uri))

    def _entity(self, entity: str, activity: str, event: Event, sources: dict[str, bool]) -> None:
        own = self._own
        own[entity, TYPE, "prov:Entity"] = None
        own[entity, "prov:wasGeneratedBy", activity] = None
        if event.agent:
            own[entity, "prov:wasAttributedTo", self._shared.named("agent", event.agent)] = None
        self._relate(entity, "prov:wasDerivedFrom", "dl:inferredSource", sources)

    def _ref(self, record: Record) -> str:
        """The IRI of an event of any episode."""
        event = record.event
        subject = iri("event", event.episode, event.id)
        if event.episode != self._episode.name:
            pairs = [(TYPE, "prov:Activity"), *record_pairs(record)]
            self._borrowed[event.episode] |= {(subject, *pair): None for pair in pairs}
        return subject

    def _product(self, record: Record, artifact: str | None = None) -> str:
        """The IRI of an event's output, or of the version of an artifact that it produced."""
        activity = self._ref(record)
        entity = under("version", activity, artifact) if artifact else under("output", activity)
        if record.event.episode != self._episode.name:
            pairs = [(TYPE, "prov:Entity"), ("prov:wasGeneratedBy", activity)]
            if artifact:
                pairs += [("rdfs:label", literal(artifact))]
                pairs += [("prov:specializationOf", iri("artifact", artifact))]
            self._borrowed[record.event.episode] |= {(entity, *pair): None for pair in pairs}
        return entity

    def _gap(self, place: EventRef) -> str:
        gap = under("gap", self._iri, *place)
        self._types(gap, "dl:Gap", "prov:Activity")
        self._add(gap, "dl:missingEpisode", literal(place.episode))
        self._add(gap, "dl:missingId", literal(place.id))
        return gap

    def _superseded(self, record: Record) -> None:
        event = record.event
        subject = iri("event", event.episode, event.id)
        self._types(subject, "dl:Superseded", "prov:Entity")
        self._add(subject, "dl:episode", self._iri)
        for predicate, value in record_pairs(record):
            self._add(subject, predicate, value)
        standing = iri("event", event.episode, self._episode.replaced[event.id])
        self._add(subject, "dl:supersededBy", standing)
        if event.type == "agent.declared":
            self._names(subject, "dl:declares", "agent", [event.agent])

    def _finding(self, finding: Finding) -> None:
        event = iri("event", self._episode.name, finding.event)
        subject = under("finding", event, finding.kind.replace(" ", "-"), *finding.other)
        place, is_gap = finding.other, finding.kind == "missing parent"
        other = self._gap(place) if is_gap else self._ref(self._context.record(place))
        self._add(self._iri, "dl:finding", subject)
        self._types(subject, "dl:Finding", "prov:Entity")
        self._add(subject, "dl:kind", literal(finding.kind))
        self._add(subject, "dl:about", event)
        self._add(subject, "dl:other", other)


def _keep_surest(links: dict[str, bool], other: str, inferred: bool) -> None:
    links[other] = inferred and links.get(other, True)
