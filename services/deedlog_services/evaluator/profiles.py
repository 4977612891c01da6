"""Profiles of evaluated episodes, read from the ledger. Answers cite nothing but these."""

from dataclasses import dataclass
from functools import lru_cache

from deedlog.answers.explanations import WayOut
from deedlog.log import Log, Selection, Tag
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.model import EpisodeGraph, Node, basis
from deedlog_models.episodes.recovery import moves_on, named_by
from deedlog_models.episodes.starts import start_of
from deedlog_models.evaluation.evaluations import RecordedEvaluation, is_erased
from deedlog_models.evaluation.metrics import failure_type, tool_sequence
from deedlog_services.evaluator.embedding import situation_text

MAX_TOOLS = 100  # of a sequence, in an answer


@dataclass(frozen=True)
class Profile:
    """What a search needs of an evaluated episode: its task, text, tools and recoveries."""

    name: str
    evaluation: RecordedEvaluation
    task: str | None
    text: str  # empty without a goal or context, and once any content is erased
    tools: tuple[str, ...]
    recoveries: dict[str, WayOut]  # by failure type

    @classmethod
    def of(cls, episode: EpisodeGraph, evaluation: RecordedEvaluation) -> "Profile":
        start = episode.start
        data = {} if start is None or is_erased(episode) else start.data
        return cls(
            episode.name,
            evaluation,
            task_of(start.record) if start and data else episode.task,
            situation_text(data.get("goal"), data.get("context")),
            tool_sequence(episode),
            _recoveries(episode) if evaluation.facts["certified"] else {},
        )


class Profiles:
    """Reads profiles from the log, and caches each until the next evaluation or erasure."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._cached = lru_cache(1024)(self._read)

    def standing(self, name: str) -> Profile | None:
        """The episode's profile, or None unless its latest evaluation covers all of its records."""
        evaluation = RecordedEvaluation.latest(self._log, name)
        head = self._log.first(Selection(episode=name, reverse=True, content=False))
        if evaluation is None or head is None or evaluation.facts["head"] != head.index:
            return None
        erasure = Selection(tag=Tag.type("ledger.erasure"), reverse=True, content=False)
        last_erasure = self._log.first(erasure)
        return self._cached(name, evaluation.record.index, last_erasure and last_erasure.index)

    def forget(self) -> None:
        self._cached.cache_clear()

    def _read(self, name: str, index: int, _last_erasure: int | None) -> Profile | None:
        evaluation = RecordedEvaluation.latest(self._log.at(index + 1), name)
        if evaluation is None:
            return None
        episode = Episodes(self._log.at(evaluation.facts["as_of"] + 1)).get(name)
        return Profile.of(episode, evaluation)


def read_situation(log: Log, name: str) -> tuple[str, str | None]:
    """An episode's text and task."""
    start = start_of(log, name)
    if start is None:
        return "", None
    return situation_text(start.data.get("goal"), start.data.get("context")), task_of(start)


def _recoveries(episode: EpisodeGraph) -> dict[str, WayOut]:
    """For each type of failure, its first recorded recovery, or else its first inferred one."""
    nodes = list(episode.nodes.values())
    position_of = {node.id: position for position, node in enumerate(nodes)}
    last_to_recover = {
        episode.replaced.get(id, id): step.id
        for step in episode.steps
        for id in named_by(step.event, episode.name)
        if not step.failed
    }
    found: dict[str, WayOut] = {}
    for id, recovery in sorted(
        episode.recoveries.items(), key=lambda id_and_recovery: id_and_recovery[1].inferred
    ):
        failure, by = episode.nodes[id], recovery.by.event
        if (kind := failure_type(failure.event)) in found:
            continue
        if by.episode == episode.name:
            last = position_of[last_to_recover.get(id, by.id)]
            tools = _recovery_tools(failure, nodes[min(position_of[id] + 1, last) : last + 1])
        else:
            tools = [by.name] if by.type == "tool" and by.name else []
        found[kind] = {
            "failure_type": kind,
            "event": id,
            "tools": tools[:MAX_TOOLS],
            "basis": basis(recovery.inferred),
        }
    return found


def _recovery_tools(failure: Node, after: list[Node]) -> list[str]:
    """The successful actions among the events from a failure to the last one that recovers it.

    A bystander's action counts only where the recovery depends on it, by a recorded link.
    """
    agents = {failure.event.agent, after[-1].event.agent}
    needed = {after[-1].id}
    tools = []
    for node in reversed(after):
        event = node.event
        if failure.id in named_by(event, failure.event.episode):
            needed.add(node.id)
        if node.id in needed:
            needed.update(link.to.id for link in node.links if link.via != "order")
        is_part = node.id in needed or event.agent in agents
        if is_part and moves_on(event) and event.name:
            tools.append(event.name)
    return tools[::-1]
