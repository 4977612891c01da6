"""What each agent really records, what it used without declaring it, and what it read in error."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from deedlog.answers.packets import BadRead
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, Node, acted, basis
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation import metrics

KINDS = ("intent", "beliefs", "plans", "memory", "tool_io", "policies", "outcomes")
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


def recorded_by(episode: EpisodeGraph, steps: Sequence[Node]) -> dict[str, int]:
    """Which of `KINDS` one agent's steps record. `tool_io` counts among its `calls`."""
    types = {step.event.type for step in steps}
    calls = [step for step in steps if step.event.type == "tool"]
    return {
        **{kind: not types.isdisjoint(wanted) for kind, wanted in _TYPES.items()},
        "intent": has_intent(episode),
        "outcomes": has_outcome(episode),
        "tool_io": sum(map(metrics.has_input_and_output, calls)),
        "calls": len(calls),
    }
