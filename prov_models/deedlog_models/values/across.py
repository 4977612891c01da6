"""The flow of values through one or more episodes, which all parts of an analysis share."""

import threading
from collections.abc import Iterable, Mapping

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node
from deedlog_models.episodes.ordering import causal_order, components
from deedlog_models.values.flow import ValueFlow


class ValuesOfEpisodes:
    """The flow of values through some episodes, which is worked out when it is first needed.

    It covers the whole of each episode: an agent may have a value by a way that no link shows.
    """

    def __init__(self, episodes: Iterable[EpisodeGraph]) -> None:
        self._episodes = {episode.name: episode for episode in episodes}
        self._flow: ValueFlow | None = None
        self._lock = threading.Lock()  # in Python 3.11, `cached_property` locks all instances

    @property
    def flow(self) -> ValueFlow:
        with self._lock:
            self._flow = self._flow or self.flow_with_phrase("")
            return self._flow

    def flow_with_phrase(self, phrase: str) -> ValueFlow:
        """A new flow, which also follows a passage that is no value."""
        episodes = self._episodes
        nodes = {node.place: node for graph in episodes.values() for node in graph.nodes.values()}
        inputs = {place: inputs_of(node, episodes) for place, node in nodes.items()}
        return ValueFlow([nodes[place] for place in in_causal_order(nodes, inputs)], phrase)


def values_of(episodes: Episodes, names: Iterable[str]) -> ValuesOfEpisodes:
    """The values of these episodes, from the shared analysis."""
    names = list(names)
    key = "values", frozenset(names)
    return episodes.part(key, lambda: ValuesOfEpisodes(map(episodes.get, names)))


def inputs_of(node: Node, reached: Mapping[str, EpisodeGraph]) -> dict[EventRef, bool]:
    """An event's parents within the episodes reached, and whether each link is only inferred."""
    parents: dict[EventRef, bool] = {}
    for link in node.links:
        if link.to.episode in reached and (parent := reached[link.to.episode].node(link.to.id)):
            parents[parent.place] = link.inferred and parents.get(parent.place, True)
    return parents


def in_causal_order(
    nodes: Mapping[EventRef, Node], inputs: dict[EventRef, dict[EventRef, bool]]
) -> list[EventRef]:
    """The events with parents first. Episodes may name one another in a cycle; the links of a cycle
    that point forward in the log are then removed from `inputs`."""
    rank = {place: node.index for place, node in nodes.items()}
    order = causal_order(rank, inputs.__getitem__)
    if len(order) == len(nodes):
        return order
    component = components(nodes, inputs.__getitem__)
    for place, parents in inputs.items():
        for parent in list(parents):
            if component[parent] == component[place] and rank[parent] >= rank[place]:
                del parents[parent]
    return causal_order(rank, inputs.__getitem__)
