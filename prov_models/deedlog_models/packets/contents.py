"""The whole packet, for a team or one agent, rendered from its record and the records it names.

A claim is an object with `record`, the index of the record that it rests on. The verifier compares
its fields with that record's. Whatever the episode model adds lies in its `derived`.
"""

from collections.abc import Sequence
from typing import Any, cast
from urllib.parse import urlencode

from deedlog.answers.log import Json
from deedlog.answers.packets import ArtifactUse, Claim, Derived, Links, Packet, PacketConcern
from deedlog.errors import NotFound, VerificationFailed
from deedlog.format.records import Record
from deedlog.http.paths import episode_path
from deedlog.log import Log
from deedlog.verify.packets import CLAIMED, FORMAT, signature_of
from deedlog_models.concerns.checking import concerns_of
from deedlog_models.concerns.standing import recorded_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import HeldOpinion
from deedlog_models.episodes.losses import lost
from deedlog_models.episodes.model import EpisodeGraph, Node, is_person
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.packets.readiness import BadReads, undeclared
from deedlog_models.packets.resources import resources


class PacketSubject:
    """An episode as its packet saw it, and the part of it that is asked for."""

    def __init__(self, log: Log, name: str, packet: HeldPacket, agent: str | None = None) -> None:
        self.log, self.packet, self.agent = log.at(), packet, agent
        self.episodes = Episodes(log, size=packet.facts["as_of"] + 1)
        self.episode: EpisodeGraph = self.episodes.get(name)
        nodes = self.episode.nodes.values()
        self.agents = list(dict.fromkeys(node.event.agent for node in nodes if node.event.agent))
        if agent is not None and agent not in self.agents:
            raise NotFound(f"the agent {agent!r} took no part in the episode {name!r}")
        self.steps = [step for step in self.episode.steps if agent in (None, step.event.agent)]
        # A packet that itself reports altered content may show it.
        checks = packet.facts["gate"]["checks"]
        if not any("content" in str(check["figures"].get("faults")) for check in checks):
            self._check_unaltered(log)

    def of_type(self, *types: str) -> list[Node]:
        return [step for step in self.steps if step.event.type in types]

    @property
    def confidence(self) -> Node | None:
        """What gives the outcome's confidence: the end, or else the last decision that has one."""
        given = [*self.of_type("decision"), *filter(None, [self.episode.end])]
        return next((node for node in given[::-1] if node.event.confidence is not None), None)

    def _check_unaltered(self, log: Log) -> None:
        try:
            for record in self.episode.records:
                record.verify_content()
            if gone := lost(log, self.episode.records):
                raise VerificationFailed(f"the content of record {gone[0]} is gone, but not erased")
        except VerificationFailed as error:
            raise VerificationFailed(f"{error}; run `deedlog audit`") from None


def link(episode: str, agent: str | None = None) -> str:
    """The API path of an episode's packet, or of one agent's part of it."""
    query = f"?{urlencode({'agent': agent})}" if agent else ""
    return episode_path(episode, "packet") + query


def whole(subject: PacketSubject, *, content: bool) -> Packet:
    """Render the full packet. Without `content`, no claim has `data`."""
    episode, facts, agent = subject.episode, subject.packet.facts, subject.agent

    def claims(nodes: Sequence[Node]) -> list[Claim]:
        found = (
            _claim(node.record, content) | {"derived": _derived(episode, node)} for node in nodes
        )
        return cast(list[Claim], list(found))

    def claim(node: Node | None) -> Claim | None:
        return claims([node])[0] if node else None

    def indexes(*types: str) -> list[int]:
        return [step.index for step in subject.of_type(*types)]

    used = facts["resources"]
    memory, sure = subject.of_type("memory"), subject.confidence
    confidence = {"record": sure.index, "confidence": sure.event.confidence or 0} if sure else None
    declarations = {
        step.declaration.index: step.declaration for step in subject.steps if step.declaration
    }
    opinion = next(HeldOpinion.recorded(subject.log, episode, episode.end), None)
    now = Episodes(subject.log, content=False)
    return {
        "v": FORMAT,
        "episode": episode.name,
        "agent": agent,
        "head": facts["head"],
        "signature": signature_of(record) if (record := subject.packet.record) else None,
        "intent": claim(episode.start),
        "plan": {"plans": indexes("plan"), "decisions": indexes("decision", "belief")},
        "evidence": _evidence([*subject.steps, *filter(None, [episode.end])]),
        "memory": {
            "reads": [step.index for step in memory if step.event.used],
            "writes": [step.index for step in memory if step.event.generated],
            "bad_reads": list(BadReads(now).among(subject.steps)),
        },
        "tools": {
            "calls": indexes("tool"),
            "errors": [
                step.index for step in subject.of_type("tool") if step.failed and not step.is_halted
            ],
        },
        "policies": indexes("policy"),
        "fairness": next(
            (check for check in facts["gate"]["checks"] if check["name"] == "parity"), None
        ),
        "outcome": {
            "status": facts["outcome"],
            "verdict": episode.verdict.index if episode.verdict else None,
            "end": claim(episode.end),
            "confidence": confidence,
            "evaluation": facts["evaluation"],
            "attribution": facts["attribution"],
            "opinion": opinion.to_json(used=False, content=content and not agent)
            if opinion
            else None,
        },
        "concerns": _concerns(subject, content),
        "resources": resources(subject.steps, None, used["factors"]) if agent else used,
        "reviews": claims(episode.of_type("review")),
        "open_requests": [node.index for node in episode.open_requests],
        "releases": [
            {
                "record": packet.record.index,
                "head": packet.facts["head"],
                "passed": packet.facts["gate"]["passed"],
            }
            for packet in HeldPacket.recorded(subject.log, episode.name)
            if packet.record and packet.facts["kind"] == "release"
        ],
        "declarations": [
            _claim(declaration, False, "index") | {"episode": declaration.event.episode}
            for declaration in declarations.values()
        ],
        "trace": claims(subject.steps),
        "links": _links(subject),
    }


def _concerns(subject: PacketSubject, content: bool) -> list[PacketConcern]:
    """The concerns that the packet records. Their passages are found anew, so they stay erasable.

    An agent's part has no passages, since those may quote other agents.
    """
    name, recorded = subject.episode.name, subject.packet.facts.get("concerns", [])
    concerns = recorded_concerns(subject.episodes, name, recorded)
    shown = [cast(PacketConcern, standing.outline()) for standing in concerns]
    states = {(facts["kind"], facts["seen"]): facts["state"] for facts in recorded}
    for entry in shown:  # as it was signed, whatever has been erased since
        entry["state"] = states.get((entry["kind"], entry["seen"]["index"]), entry["state"])
    if content and shown and not subject.agent:
        found = concerns_of(subject.episodes, name)
        by_place = {(str(concern.kind), concern.seen.index): concern for concern in found}
        for entry in shown:
            if concern := by_place.get((entry["kind"], entry["seen"]["index"])):
                entry |= {"reason": concern.reason, "quotes": list(concern.quotes)}
    return shown


def _claim(record: Record, content: bool, key: str = "record") -> Json:
    """The claim that repeats a record's fields, with its index under `key`.

    A record that a bundle may lack goes under `index` instead of `record`, since no verifier can
    compare it.
    """
    fields = record.event.fields()
    found = {key: record.index} | {name: fields[name] for name in CLAIMED if name in fields}
    if content:
        found |= {"erased": True} if record.content is None else {"data": record.data}
    return found


def _derived(episode: EpisodeGraph, node: Node) -> Derived:
    recovery = episode.recoveries.get(node.id)
    return {
        "role": node.party.role,
        "team": node.party.team,
        "person": is_person(node),
        "after": [
            {
                "episode": dependency.to.episode,
                "event": dependency.to.id,
                "inferred": dependency.inferred,
            }
            for dependency in node.links
        ],
        "recovery": {"index": recovery.by.index, "how": recovery.how, "inferred": recovery.inferred}
        if recovery
        else None,
        "undeclared": node.declaration is not None and undeclared(node),
    }


def _evidence(nodes: Sequence[Node]) -> list[ArtifactUse]:
    found: dict[tuple[str, str | None], Any] = {}
    for node in nodes:
        for how in ("used", "generated", "cites"):
            for artifact in getattr(node.event, how):
                new = {"id": artifact.id, "sha256": artifact.sha256}
                row = found.setdefault((artifact.id, artifact.sha256), new)
                row.setdefault(how, []).append(node.index)
    return list(found.values())


def _links(subject: PacketSubject) -> Links:
    """The other packets: the team's, each agent's, and those of the episodes that it rests on."""
    episode = subject.episode
    upstream: dict[str, list[int]] = {}
    inputs: dict[str | None, dict[str, None]] = {}
    if episode.start and (parent := episode.start.event.parent_episode):
        upstream[parent] = [episode.start.index]
    for node in episode.nodes.values():
        for dependency in node.links:
            if dependency.to.episode != episode.name:
                if subject.agent in (None, node.event.agent):
                    upstream.setdefault(dependency.to.episode, []).append(node.index)
            elif (by := episode.nodes[dependency.to.id].event.agent) and by != node.event.agent:
                inputs.setdefault(node.event.agent, {})[by] = None
    return {
        "team": link(episode.name),
        "agents": [
            {"name": name, "packet": link(episode.name, name), "after": list(inputs.get(name, ()))}
            for name in subject.agents
        ],
        "upstream": [
            {"episode": name, "packet": link(name), "through": through}
            for name, through in upstream.items()
        ],
    }
