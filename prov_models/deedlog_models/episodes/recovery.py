"""Which failed or rejected steps were repaired, by what, and whether that is only inferred."""

from collections.abc import Hashable, Iterator, Mapping

from deedlog.events import Event, is_step
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog_models.episodes.model import EpisodeGraph, Node, Recovery, ids_in
from deedlog_models.episodes.reviews import unanswered, verdicts


def named_by(event: Event, episode: str) -> list[str]:
    """The ids in `episode` that an event claims to repair, by `recovers` or as an override.

    An override repairs only policy violations; callers check that.
    """
    if event.type == "review" and event.name == "override" and event.status != "error":
        return ids_in(episode, event, event.parents)
    return ids_in(episode, event, event.recovers) if is_step(event.type) else []


def repeats(failure: Event, later: Event) -> bool:
    """Whether a step tries a failed one again, as far as envelopes can tell."""
    return failure.type != "policy" and _caller(failure) == _caller(later)


def moves_on(event: Event) -> bool:
    """Whether the event shows that its agent got past its failures, except violated policies."""
    return event.type == "tool" and event.status != "error"


def find_repairs(episode: EpisodeGraph) -> dict[str, Recovery]:
    """Find what repaired each failed or rejected step, by the step's id.

    A recorded repair beats an inferred one, and an earlier repair beats a later one.
    """
    judged = verdicts(episode)
    failed = {step.id: step for step in episode.steps if step.failed}
    if not (failed or judged or any(node.failed for node in episode.nodes.values())):
        return {}
    found = _inferred(episode.nodes, failed, episode.outcome == "error")

    def named(record: Record) -> Iterator[Node]:
        return filter(None, map(episode.node, named_by(record.event, episode.name)))

    for record in reversed([*(node.record for node in episode.nodes.values()), *episode.mentions]):
        for node in named(record) if record.event.status != "error" else ():
            if record.event.type == "review":
                if node.id in failed and node.event.type == "policy":
                    found[node.id] = Recovery(record, "override")
            elif node.id in failed or record.event.episode != episode.name:
                found[node.id] = Recovery(record, "recovers")
    for step in reversed(episode.steps):
        reviews = judged.get(step.id, [])
        rejected = unanswered(episode, reviews)
        # A repair that failed, or was rejected, counts once it has itself been repaired.
        is_bad = step.failed or rejected
        repair = found.get(step.id) if is_bad else Recovery(step.record, "recovers")
        for node in named(step.record):
            known = found.get(node.id)
            if repair and (known is None or (known.inferred and not repair.inferred)):
                found[node.id] = repair
        if repair and reviews and (rejected or not step.failed):
            for draft in _drafts(episode, step):
                found.setdefault(draft.id, Recovery(repair.by, "retry"))
    return found


def _inferred(
    nodes: Mapping[str, Node], failed: Mapping[str, Node], ended_in_error: bool
) -> dict[str, Recovery]:
    callers = {_caller(node.event) for node in failed.values()}
    found = {}
    next_success: dict[Hashable, Record] = {}
    next_action: dict[str | None, Record] = {}
    for node in reversed(list(nodes.values())):
        if not node.is_step or node.event.type == "policy":
            continue
        call = _call(node) if _caller(node.event) in callers else None
        if not node.failed:
            if call is not None:
                next_success[call] = node.record
            if moves_on(node.event):
                next_action[node.event.agent] = node.record
        elif call in next_success:
            found[node.id] = Recovery(next_success[call], "retry")
        elif not ended_in_error and node.event.agent in next_action:
            found[node.id] = Recovery(next_action[node.event.agent], "moved on")
    return found


def _caller(event: Event) -> Hashable:
    return event.agent, event.type, event.name


def _call(node: Node) -> Hashable | None:
    """What is equal for two tries of one call; None if the input is erased, and so unknown."""
    if node.record.content is None:
        return None
    given = node.data.get("input", sorted(artifact.id for artifact in node.event.used))
    return _caller(node.event), strictjson.fingerprint(given)


def _drafts(episode: EpisodeGraph, step: Node) -> Iterator[Node]:
    """The rejected steps that this one did again, in answer to their review."""

    def parents(node: Node) -> Iterator[Node]:
        return (episode.nodes[link.to.id] for link in node.links if link.to.episode == episode.name)

    for review in parents(step):
        if review.is_verdict and review.failed:
            for draft in parents(review):
                if (draft.event.type, draft.event.name) == (step.event.type, step.event.name):
                    yield draft
