"""Runs every check on a run."""

from collections import defaultdict
from collections.abc import Iterator

from deedlog.format import strictjson
from deedlog_models.concerns.concern import Concern
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import only_looks
from deedlog_models.episodes.model import EpisodeGraph, Node
from deedlog_models.values.holdings import opening


def concerns_of(episodes: Episodes, name: str) -> tuple[Concern, ...]:
    """What the checks find in an episode, in the order in which it showed.

    An episode has at most one concern of a kind that was seen at one step.
    """
    return episodes.part(("concerns", name), lambda: tuple(_repeats(episodes.get(name))))


def _repeats(episode: EpisodeGraph) -> Iterator[Concern]:
    equal_calls: dict[object, list[Node]] = defaultdict(list)
    for call in episode.actions:
        if call.data.get("input") and not (call.failed or only_looks(call.event.name)):
            equal_calls[call.event.name, strictjson.fingerprint(call.data["input"])].append(call)
    for first, second, *_ in (calls for calls in equal_calls.values() if len(calls) > 1):
        reason = f"{second.event.agent} called {second.event.name} twice with the same arguments."
        yield Concern("repeated", second, second, reason, opening(first) + opening(second))
