"""A target's cone: every event that it depends on, in this episode and in those nearby."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, Node, Place
from deedlog_models.episodes.ordering import causal_order, components
from deedlog_models.values.flow import ValueFlow

Inputs = Mapping[Place, bool]  # what an event depends on, and whether that link is inferred


@dataclass(frozen=True, slots=True)
class Hop:
    """The next event on the way from an ancestor to the start of a walk."""

    to: Place | None
    inferred: bool  # this link
    guessed: bool  # any link from here on


@dataclass(frozen=True)
class Cone:
    home: EpisodeGraph
    roots: Inputs  # the target, or the loose ends of an episode that has not ended
    nodes: Mapping[Place, Node]  # each after all that it depends on
    inputs: Mapping[Place, Inputs]  # free of cycles
    episodes: Mapping[str, EpisodeGraph]
    beyond: tuple[str, ...]  # episodes that it depends on, but that lie past the depth

    @cached_property
    def steps(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.is_step]

    @cached_property
    def actions(self) -> list[Node]:
        return [step for step in self.steps if step.event.type == "tool"]

    @cached_property
    def flow(self) -> ValueFlow:
        return self.values()

    def values(self, phrase: str = "") -> ValueFlow:
        """The flow through the whole of its episodes: an agent may have a value by a way that no
        link shows."""
        nodes = {it.place: it for each in self.episodes.values() for it in each.nodes.values()}
        inputs = {place: _inputs(node, self.episodes) for place, node in nodes.items()}
        return ValueFlow([nodes[place] for place in _order(nodes, inputs)], phrase)

    @cached_property
    def position(self) -> dict[Place, int]:
        return {place: at for at, place in enumerate(self.nodes)}

    @cached_property
    def hops(self) -> dict[Place, Hop]:
        return dict(self.walk(self.roots))

    def walk(self, starts: Inputs) -> Iterator[tuple[Place, Hop]]:
        """`starts` and their ancestors, nearest first; those that recorded links reach lead."""
        sure: deque[tuple[Place, Hop]] = deque()
        unsure: deque[tuple[Place, Hop]] = deque()
        for place, inferred in starts.items():
            (unsure if inferred else sure).append((place, Hop(None, inferred, inferred)))
        seen = set()
        while sure or unsure:
            place, hop = (sure or unsure).popleft()
            if place not in seen:
                seen.add(place)
                yield place, hop
                for parent, inferred in self.inputs[place].items():
                    guessed = inferred or hop.guessed
                    (unsure if guessed else sure).append((parent, Hop(place, inferred, guessed)))

    def hop(self, place: Place) -> Hop:
        # A value's source may have no way to the target, as may an event on a cycle.
        return self.hops.get(place) or Hop(None, True, True)

    def path(self, start: Place) -> Iterator[tuple[Node, bool]]:
        """The events from `start` to the target, each with whether its onward link is inferred."""
        place: Place | None = start
        while place is not None:
            hop = self.hop(place)
            yield self.episodes[place.episode].nodes[place.id], hop.inferred
            place = hop.to

    def steps_before(self, node: Node) -> list[Node]:
        """The steps that an event depends on directly."""
        return [self.nodes[each] for each in self.inputs[node.place] if self.nodes[each].is_step]


def gather(episodes: Episodes, home: EpisodeGraph, roots: Inputs, depth: int) -> Cone:
    """The cone of `roots`, which lie in `home`, up to `depth` episodes away."""
    reached = {home.name: home}
    nodes: dict[Place, Node] = {}
    waiting = list(roots)
    for away in range(depth + 1):
        if away:
            names = dict.fromkeys(place.episode for place in waiting)
            reached |= {name: episodes.get(name) for name in names}
        waiting = _extend(nodes, reached, waiting)
        if not waiting:
            break
    inputs = {place: _inputs(node, reached) for place, node in nodes.items()}
    order = _order(nodes, inputs)
    beyond = tuple(sorted({place.episode for place in waiting}))
    return Cone(home, roots, {place: nodes[place] for place in order}, inputs, reached, beyond)


def _extend(
    nodes: dict[Place, Node], reached: Mapping[str, EpisodeGraph], starts: Iterable[Place]
) -> list[Place]:
    """Add all that `starts` lead to within the episodes reached; return the links out of them."""
    outside = []
    stack = list(starts)
    while stack:
        place = stack.pop()
        if place.episode not in reached:
            outside.append(place)
        elif (node := reached[place.episode].node(place.id)) and node.place not in nodes:
            nodes[node.place] = node
            stack.extend(link.to for link in node.links)
    return outside


def _inputs(node: Node, reached: Mapping[str, EpisodeGraph]) -> dict[Place, bool]:
    found: dict[Place, bool] = {}
    for link in node.links:
        if link.to.episode in reached and (parent := reached[link.to.episode].node(link.to.id)):
            found[parent.place] = link.inferred and found.get(parent.place, True)
    return found


def _order(nodes: Mapping[Place, Node], inputs: dict[Place, dict[Place, bool]]) -> list[Place]:
    """Parents first. Episodes may name one another in a cycle: its forward links are dropped."""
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
