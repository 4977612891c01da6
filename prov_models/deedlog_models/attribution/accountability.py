"""Who answers for a step: who asked for it, who approved it, and what was rejected."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, cast

from deedlog.answers.attribution import (
    Accountability,
    Approval,
    Authored,
    Choice,
    Declared,
    Mandate,
    Principal,
)
from deedlog.answers.episodes import Located
from deedlog.errors import NotFound
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.log import Selection, Tag
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.suspects import shorten, where
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import text_of
from deedlog_models.episodes.model import Node, acted, basis
from deedlog_models.episodes.reviews import verdicts
from deedlog_models.parts import pick

MAX_CHAIN = 100
_MAX_LISTED = 20


@dataclass(frozen=True, slots=True)
class _Mandate:
    """`agent` acted for `principal`, as `record` shows."""

    agent: str
    principal: str
    via: str
    record: Record
    inferred: bool
    at: Node  # where the search for the principal's own mandate starts


def accountability(episodes: Episodes, cone: Cone, step: Node) -> Accountability:
    """Who answers for a step: its agent, the chain of principals for whom that agent acted, the
    approvals that cover the step, and the alternatives that were rejected on the way to it."""
    chain = list(islice(_Mandates(episodes, cone).chain(step), MAX_CHAIN + 1))
    cut, chain = len(chain) > MAX_CHAIN, chain[:MAX_CHAIN]
    mandates: list[Mandate] = [
        {
            "agent": mandate.agent,
            "principal": _profile(episodes, mandate.principal, mandate.at),
            "via": mandate.via,
            "basis": basis(mandate.inferred),
            **_location_and_authorship(episodes, mandate.record),
        }
        for mandate in chain
    ]
    return {
        **where(step),
        **pick(Declared, _profile(episodes, step.event.agent, step)),
        **_location_and_authorship(episodes, step.record),
        "source": step.record.header.source,
        "relayed_for": (step.event.facts or {}).get("source"),
        "key": step.record.header.key,
        "chain": mandates,
        "chain_cut": cut,
        "asked_by": mandates[-1]["principal"] if mandates and not cut else None,
        "approvals": list(islice(_approvals(episodes, step, chain), _MAX_LISTED)),
        "alternatives": list(islice(_alternatives(cone, step), _MAX_LISTED)),
    }


class _Mandates:
    """Traces for whom an agent acted, through delegations and `on_behalf_of`."""

    def __init__(self, episodes: Episodes, cone: Cone) -> None:
        self._episodes = episodes
        self._cone = cone
        self._events_by_episode: dict[str, dict[str, list[Node]]] = {}
        self._delegates = {to for step in filter(_delegates, cone.steps) for to in step.event.to}

    def chain(self, step: Node) -> Iterator[_Mandate]:
        """Yield the mandates from a step's agent up to whoever first asked for the work.

        Delegations are followed first. If a delegate also states that it acts for someone who is
        not in that chain, that mandate comes at the end.
        """
        agent, at = step.event.agent or "", step
        named, visited = {agent}, set()
        claims: list[_Mandate] = []
        while (agent, at.place) not in visited:
            visited.add((agent, at.place))
            stated = self._stated(agent, at)
            delegated = self._delegation(agent, at)
            if stated and delegated and delegated.inferred:
                # What the step states beats a guess, which only says where to look further.
                same = delegated.principal == stated.principal
                leads_there = delegated.at.event.on_behalf_of == stated.principal
                if not leads_there:
                    stated, delegated = replace(stated, at=delegated.at if same else at), None
            if stated and delegated:
                claims.append(stated)
            if (mandate := delegated or stated or self._last_known(agent, at)) is None:
                break
            yield mandate
            agent, at = mandate.principal, mandate.at
            named.add(agent)
        for claim in claims:
            if claim.principal not in named:
                named.add(claim.principal)
                yield claim

    def _stated(self, agent: str, at: Node) -> _Mandate | None:
        """The mandate that the event `at` itself states in `on_behalf_of`."""
        if at.event.agent != agent or at.event.on_behalf_of in (None, agent):
            return None
        inferred = "on_behalf_of" in at.event.inferred
        return _Mandate(agent, at.event.on_behalf_of or "", "on_behalf_of", at.record, inferred, at)

    def _last_known(self, agent: str, at: Node) -> _Mandate | None:
        """The mandate that the agent last stated, or else the one that it was declared with."""
        for node in reversed(self._earlier(agent, at)):
            if stated := self._stated(agent, node):
                return replace(stated, inferred=True)
        declared = _declaration(self._episodes, agent, at)
        if declared and (principal := declared.event.on_behalf_of):
            return _Mandate(agent, principal, "on_behalf_of", declared, False, at)
        return None

    def _delegation(self, agent: str, at: Node) -> _Mandate | None:
        """The nearest delegation to the agent that the step depends on, else the latest before."""
        if agent in self._delegates and at.place in self._cone.nodes:
            for place, hop in self._cone.walk(self._cone.inputs[at.place]):
                if _delegates_to(node := self._cone.nodes[place], agent):
                    return _delegated(agent, node, hop.guessed)
        earlier = reversed(self._earlier(agent, at))
        latest = next((event for event in earlier if _delegates_to(event, agent)), None)
        return _delegated(agent, latest, True) if latest else None

    def _earlier(self, agent: str, at: Node) -> list[Node]:
        """Earlier events by or to the agent, in this episode and the one that it is part of."""
        start = self._episodes.get(at.event.episode).start
        names = (start and start.event.parent_episode, at.event.episode)
        nodes = (node for name in names if name for node in self._by_agent(name).get(agent, ()))
        return [node for node in nodes if node.index < at.index]

    def _by_agent(self, name: str) -> dict[str, list[Node]]:
        if name not in self._events_by_episode:
            by_agent = self._events_by_episode[name] = defaultdict(list)
            try:
                nodes = self._episodes.get(name).nodes
            except NotFound:
                nodes = {}
            for node in nodes.values():
                for agent in {node.event.agent, *(node.event.to if _delegates(node) else ())}:
                    by_agent[agent or ""].append(node)
        return self._events_by_episode[name]


def _delegates(node: Node) -> bool:
    return node.event.type == "delegation"


def _delegates_to(node: Node, agent: str) -> bool:
    return _delegates(node) and agent in node.event.to and node.event.agent != agent


def _delegated(agent: str, node: Node, inferred: bool) -> _Mandate:
    return _Mandate(agent, node.event.agent or "", "delegation", node.record, inferred, node)


def _declaration(episodes: Episodes, agent: str, at: Node) -> Record | None:
    wanted = Selection(stop=at.index + 1, tag=Tag.declared(agent), reverse=True, content=False)
    return episodes.log.first(wanted)


def _profile(episodes: Episodes, agent: str | None, at: Node) -> Principal:
    """An agent's role, team and other details, as they stood at the event `at`."""
    record = _declaration(episodes, agent, at) if agent else None
    fields = ("role", "team", "kind", "owner", "version")
    declared = {name: record and getattr(record.event, name) for name in fields}
    acting = {"role": at.party.role, "team": at.party.team} if at.event.agent == agent else {}
    index = record and record.index
    return cast(Principal, {"name": agent, **declared, **acting, "declaration": index})


def _location_and_authorship(episodes: Episodes, record: Record) -> Authored:
    """Where a record is, and whether its agent signed it. A relay's signature, or one by a key that
    nobody registered, is not the agent's."""
    kind = Charter.author_of(episodes.log, record).kind
    return {**pick(Located, acted(record)), "signed": kind == "agent", "authorship": kind}


def _approvals(episodes: Episodes, step: Node, chain: list[_Mandate]) -> Iterator[Approval]:
    """Passed reviews that the step links to, or that name it, its plan or decision, or a
    delegation in its chain."""
    named = (episodes.node(link.to) for link in step.links if not link.inferred)
    parents = list(filter(None, named))
    for node in parents:
        if node.is_verdict and not node.failed:
            yield _approval(episodes, node.record, step)
    grounds = [node for node in parents if node.event.type in ("plan", "decision")]
    delegations = [mandate.at for mandate in chain if _delegates(mandate.at)]
    covered = {node.place: node for node in (step, *grounds, *delegations)}
    judged = {name: verdicts(episodes.get(name)) for name in {place.episode for place in covered}}
    seen = {node.index for node in parents}
    for place, node in covered.items():
        for review in judged[place.episode].get(place.id, ()):
            if review.event.status == "ok" and review.index not in seen:
                seen.add(review.index)
                yield _approval(episodes, review, node)


def _approval(episodes: Episodes, review: Record, of: Node) -> Approval:
    event = review.event
    return {
        "by": event.agent,
        "name": event.name,
        "of": of.id,
        **_location_and_authorship(episodes, review),
    }


def _alternatives(cone: Cone, step: Node) -> Iterator[Choice]:
    """The choices at or before the step that recorded what they rejected, nearest first."""
    for place, hop in cone.walk({step.place: False}):
        node = cone.nodes[place]
        if rejected := node.data.get("rejected"):
            options = rejected if isinstance(rejected, list) else [rejected]
            chosen = text_of(node.data.get("text")) or ", ".join(node.event.steps or ())
            yield {
                **where(node),
                "chosen": shorten(chosen) or None,
                "rationale": shorten(text_of(node.data.get("rationale"))) or None,
                "rejected": [shorten(_option(option)) for option in options[:_MAX_LISTED]],
                "path": basis(hop.guessed),
            }


def _option(option: Any) -> str:
    if isinstance(option, dict):
        return "; ".join(f"{key}: {text_of(value)}" for key, value in option.items())
    return text_of(option)
