"""Which failed steps were recovered, by what, and whether that is recorded or inferred."""

from collections.abc import Hashable, Mapping, Sequence

from deedlog.events import Event, Ref, is_step
from deedlog.format import strictjson
from deedlog.format.records import Record
from prov_models.episodes.model import Node, Recovery


def find_recoveries(
    episode: str,
    nodes: Mapping[str, Node],
    replaced: Mapping[str, str],
    mentions: Sequence[Record],
    ended_in_error: bool,
) -> dict[str, Recovery]:
    failed = {id: node for id, node in nodes.items() if node.is_step and node.failed}
    if not failed:
        return {}
    found = _inferred(nodes, failed, ended_in_error)

    def failures_among(refs: Sequence[Ref], event: Event) -> list[str]:
        here = (ref.id for ref in refs if (ref.episode or event.episode) == episode)
        return [id for id in (replaced.get(each, each) for each in here) if id in failed]

    # Backwards, so that the first recorded recovery is the one that stays.
    for record in reversed([*(node.record for node in nodes.values()), *mentions]):
        event = record.event
        if event.status == "error":
            continue
        if is_step(event.type):
            found |= dict.fromkeys(
                failures_among(event.recovers, event), Recovery(record, "recovers")
            )
        elif event.type == "review" and event.name == "override":
            for id in failures_among(event.parents or (), event):
                if failed[id].event.type == "policy":
                    found[id] = Recovery(record, "override")
    return {id: found[id] for id in failed if id in found}


def _inferred(
    nodes: Mapping[str, Node], failed: Mapping[str, Node], ended_in_error: bool
) -> dict[str, Recovery]:
    callers = {_caller(node) for node in failed.values()}
    found = {}
    next_success: dict[Hashable, Record] = {}
    next_action: dict[str | None, Record] = {}
    for node in reversed(list(nodes.values())):
        if not node.is_step or node.event.type == "policy":
            continue
        call = _call(node) if _caller(node) in callers else None
        if not node.failed:
            if call is not None:
                next_success[call] = node.record
            if node.event.type == "tool":
                next_action[node.event.agent] = node.record
        elif call in next_success:
            found[node.id] = Recovery(next_success[call], "retry")
        elif not ended_in_error and node.event.agent in next_action:
            found[node.id] = Recovery(next_action[node.event.agent], "moved on")
    return found


def _caller(node: Node) -> Hashable:
    return node.event.agent, node.event.type, node.event.name


def _call(node: Node) -> Hashable | None:
    """What is equal for two tries of one call; None if the input is erased, and so unknown."""
    if node.record.content is None:
        return None
    given = node.data.get("input", sorted(artifact.id for artifact in node.event.used))
    return _caller(node), strictjson.fingerprint(given)
