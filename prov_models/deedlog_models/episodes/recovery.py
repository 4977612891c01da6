"""Which failed or rejected steps were repaired, by what, and whether that is only inferred.

Unless a record says so, only a step that achieves the same thing repairs a failure: a retry, the
same tool with corrected arguments or a corrected id (`typos.py`), or another tool for the same job
(`aims.py`). A call that was declined or stopped has not failed, so nothing repairs it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice

from deedlog.events import Event, is_step
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog_models.episodes.aims import CallAim, aim_of
from deedlog_models.episodes.content import CALLS, complaint, text_of
from deedlog_models.episodes.model import EpisodeGraph, Node, Recovery, ids_in
from deedlog_models.episodes.reviews import unanswered, verdicts
from deedlog_models.episodes.typos import mends_a_typo

_MAX_COMPARED = 64


def named_by(event: Event, episode: str) -> list[str]:
    """The ids in `episode` that an event claims to repair, by `recovers` or as an override.

    An override repairs only policy violations; callers check that.
    """
    if event.type == "review" and event.name == "override" and event.status != "error":
        return ids_in(episode, event, event.parents)
    return ids_in(episode, event, event.recovers) if is_step(event.type) else []


def repeats(failure: Event, later: Event) -> bool:
    """Whether a step tries a failed one again, as far as envelopes can tell."""
    return failure.type != "policy" and caller(failure) == caller(later)


def moves_on(event: Event) -> bool:
    """Whether the event is a successful action. That alone repairs no failure."""
    return event.type == "tool" and event.status != "error"


def find_repairs(episode: EpisodeGraph) -> dict[str, Recovery]:
    """Find what repaired each failed or rejected step, by the step's id.

    A recorded repair beats an inferred one, and an earlier repair beats a later one.
    """
    judged = verdicts(episode)
    failed = {step.id: step for step in episode.steps if step.failed and not step.is_halted}
    if not (failed or judged or any(node.failed for node in episode.nodes.values())):
        return {}
    found = _inferred(episode, failed) if failed else {}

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


def _inferred(episode: EpisodeGraph, failed: Mapping[str, Node]) -> dict[str, Recovery]:
    """For each failure, the first later success that achieves the same thing."""
    types = {node.event.type for node in failed.values()} - {"policy"}
    found = {}
    retries: dict[Hashable, tuple[int, Node]] = {}
    by_job: dict[Hashable, list[tuple[int, Node, CallAim]]] = defaultdict(list)
    next_prompt: dict[str | None, Node] = {}
    next_action: dict[str | None, Node] = {}
    for position, step in reversed(list(enumerate(episode.steps))):
        event = step.event
        if step.record.content is None:  # its input is erased, and so unknown
            continue
        if not step.failed and event.type in ("model", "tool"):
            (next_prompt if event.type == "model" else next_action)[event.agent] = step
        if event.type not in types or step.is_halted:
            continue
        call, aim = _call(step), _aim(step)
        if not step.failed:
            retries[call] = position, step
            if aim:
                by_job[event.type, *(event.to or ()), aim.job].append((position, step, aim))
        elif event.type == "x.failure":
            prompt, action = next_prompt.get(event.agent), next_action.get(event.agent)
            if prompt and action and episode.outcome != "error" and _was_told(prompt, step):
                found[step.id] = Recovery(action.record, "correction")
        else:
            alike = by_job[event.type, *(event.to or ()), aim.job] if aim else []
            if repair := _first_repair(step, aim, retries.get(call), alike):
                found[step.id] = repair
            elif aim and alike and caller(alike[-1][1].event) == caller(event):
                _, later, later_aim = alike[-1]
                recent = episode.steps[max(0, position - _MAX_COMPARED) : position]
                if mends_a_typo(step, aim, later_aim, filter(None, [episode.start, *recent])):
                    found[step.id] = Recovery(later.record, "correction")
    return found


def _first_repair(
    failure: Node,
    aim: CallAim | None,
    retry: tuple[int, Node] | None,
    alike: Sequence[tuple[int, Node, CallAim]],
) -> Recovery | None:
    """`alike` are the later successes at the same job, the nearest last."""
    for position, step, later_aim in islice(reversed(alike), _MAX_COMPARED):
        if retry and retry[0] <= position:
            break
        if aim and aim.is_met_by(later_aim):
            is_same_tool = step.event.name == failure.event.name
            return Recovery(step.record, "correction" if is_same_tool else "fallback")
    if retry is None:
        return None
    step = retry[1]
    return Recovery(step.record, "retry" if step.event.name == failure.event.name else "fallback")


def _was_told(prompt: Node, failure: Node) -> bool:
    """Whether an agent's next prompt holds its own error, such as a reply that did not parse."""
    error = complaint(failure)[:200].strip()
    return bool(error) and error in text_of(prompt.data.get("input"))


def _aim(step: Node) -> CallAim | None:
    is_call = step.event.type in (*CALLS, "delegation") and "input" in step.data
    return aim_of(step.event.name, step.data["input"]) if is_call else None


def caller(event: Event) -> Hashable:
    """Who called what. It is all that envelopes show of whether two steps are one call."""
    return event.agent, event.type, event.name


def _call(node: Node) -> Hashable:
    """What is equal for two tries of one call."""
    event = node.event
    given = node.data.get("input", sorted(artifact.id for artifact in event.used))
    if event.type == "model":  # any model may answer, and the history before may have been cut
        asked = given[-1] if isinstance(given, list) and given else given
        return event.agent, event.type, strictjson.fingerprint(asked)
    # Another agent's call does the same only where the input shows what it does.
    agent = None if event.type in CALLS and node.data.get("input") else event.agent
    return agent, event.type, event.name, *(event.to or ()), strictjson.fingerprint(given)


def _drafts(episode: EpisodeGraph, step: Node) -> Iterator[Node]:
    """The rejected steps that this one did again, in answer to their review."""

    def parents(node: Node) -> Iterator[Node]:
        return (episode.nodes[link.to.id] for link in node.links if link.to.episode == episode.name)

    for review in parents(step):
        if review.is_verdict and review.failed:
            for draft in parents(review):
                if (draft.event.type, draft.event.name) == (step.event.type, step.event.name):
                    yield draft
