"""What each agent really records, what it used without declaring it, and what it read in error."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from deedlog.answers.packets import BadRead
from deedlog.answers.reports import AgentReadiness, Undeclared
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph, Node, acted, basis
from prov_models.episodes.reviews import failed_reviews
from prov_models.evaluation import metrics
from prov_models.parts import Limits

KINDS = ("intent", "beliefs", "plans", "memory", "tool_io", "policies", "outcomes")
MAX_LISTED = 200
_TYPES = {
    "beliefs": ("belief", "decision"),
    "plans": ("plan",),
    "memory": ("memory",),
    "policies": ("policy",),
}


def has_intent(episode: EpisodeGraph) -> bool:
    return bool(episode.start and (episode.start.data.get("goal") or episode.task))


def has_outcome(episode: EpisodeGraph) -> bool:
    return episode.outcome != "unknown" or bool(episode.end and "output" in episode.end.data)


def undeclared(step: Node) -> bool:
    """Whether a step uses a tool, model or policy that its agent's declaration does not name."""
    declared = step.declaration.event if step.declaration else None
    allowed = {
        "tool": declared and declared.tools,
        "model": declared and (declared.model,),
        "policy": declared and declared.policies,
    }
    kind, name = step.event.type, step.event.name
    return kind in allowed and name is not None and name not in (allowed[kind] or ())


class BadReads:
    """Finds reads of memory whose write, or the whole episode of it, has a failed review."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._reviews = cache(lambda name: failed_reviews(episodes.get(name)))

    def among(self, steps: Iterable[Node]) -> Iterator[BadRead]:
        for step in steps:
            for use in step.uses:
                if not (use.producer and (writer := self._episodes.node(use.producer.to))):
                    continue
                if "memory" not in (step.event.type, writer.event.type):
                    continue
                judged = self._reviews(writer.event.episode)
                # A verdict on an episode says nothing more about its reads of its own writes.
                whole = writer.event.episode != step.event.episode and judged.get(None)
                if review := judged.get(writer.id) or whole:
                    yield {
                        "artifact": use.artifact.id,
                        "read": acted(step.record),
                        "written": acted(writer.record),
                        "review": review.index,
                        "judged": "step" if writer.id in judged else "episode",
                        "basis": basis(use.producer.inferred),
                    }


@dataclass
class _Agent:
    declaration: int | None = None
    episodes: int = 0
    calls: int = 0
    recorded: Counter[str] = field(default_factory=Counter)
    undeclared: dict[tuple[str, str | None], Undeclared] = field(default_factory=dict)
    bad_reads: list[BadRead] = field(default_factory=list)

    def add(self, episode: EpisodeGraph, nodes: Sequence[Node]) -> None:
        types = {node.event.type for node in nodes}
        calls = [node for node in nodes if node.event.type == "tool"]
        self.episodes += 1
        self.calls += len(calls)
        self.recorded.update(kind for kind, wanted in _TYPES.items() if types & set(wanted))
        self.recorded["intent"] += has_intent(episode)
        self.recorded["outcomes"] += has_outcome(episode)
        self.recorded["tool_io"] += sum(map(metrics.has_input_and_output, calls))
        for node in nodes:
            if node.declaration:
                self.declaration = max(self.declaration or 0, node.declaration.index)
            if undeclared(node):
                kind, name = node.event.type, node.event.name
                first = Undeclared(kind=kind, name=name, uses=0, example=acted(node.record))
                self.undeclared.setdefault((kind, name), first)["uses"] += 1

    def to_json(self, name: str) -> AgentReadiness:
        chances = dict.fromkeys(KINDS, self.episodes) | {"tool_io": self.calls}
        most = Limits(MAX_LISTED)
        return {
            "name": name,
            "declaration": self.declaration,
            "episodes": self.episodes,
            "records": {kind: self.recorded[kind] > 0 for kind in KINDS},
            "counts": {k: {"recorded": self.recorded[k], "of": chances[k]} for k in KINDS},
            "undeclared": most("undeclared", list(self.undeclared.values())),
            "bad_reads": most("bad_reads", self.bad_reads),
            "omitted": sum(most.omitted.values()),
        }


def readiness(episodes: Episodes, names: Iterable[str], only: str | None) -> list[AgentReadiness]:
    """A row for each agent that took a step in these episodes, or for `only` that one."""
    agents: dict[str, _Agent] = defaultdict(_Agent)
    bad_reads = BadReads(episodes)
    for episode in map(episodes.get, names):
        by_agent = defaultdict(list)
        for step in episode.steps:
            if step.event.agent and only in (None, step.event.agent):
                by_agent[step.event.agent].append(step)
        for name, steps in by_agent.items():
            agents[name].add(episode, steps)
            agents[name].bad_reads += bad_reads.among(steps)
    return [agents[name].to_json(name) for name in sorted(agents)]
