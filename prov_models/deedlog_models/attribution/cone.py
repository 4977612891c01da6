"""A target's cone: every event that it depends on, in this episode and in those nearby."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node
from deedlog_models.values.across import ValuesOfEpisodes, in_causal_order, inputs_of, values_of
from deedlog_models.values.flow import ValueFlow

Inputs = Mapping[EventRef, bool]  # what an event depends on, and whether that link is inferred


@dataclass(frozen=True, slots=True)
class Hop:
    """The next event on the way from an ancestor to the start of a walk."""

    to: EventRef | None
    inferred: bool  # whether this link is inferred
    guessed: bool  # whether any link from here to the start is inferred


@dataclass(frozen=True)
class Cone:
    """The events that a target depends on, with the links between them.

    `home` is the target's episode, and `episodes` holds every episode that the cone reaches.
    """

    home: EpisodeGraph
    roots: Inputs  # the target, or the loose ends of an episode that has not ended
    nodes: Mapping[EventRef, Node]  # in causal order
    inputs: Mapping[EventRef, Inputs]  # each event's direct parents, free of cycles
    episodes: Mapping[str, EpisodeGraph]
    beyond: tuple[str, ...]  # episodes that it depends on, but that lie past the depth
    values: ValuesOfEpisodes

    @cached_property
    def steps(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.is_step]

    @cached_property
    def actions(self) -> list[Node]:
        return [step for step in self.steps if step.event.type == "tool"]

    @property
    def flow(self) -> ValueFlow:
        return self.values.flow

    @cached_property
    def position(self) -> dict[EventRef, int]:
        """Each event's position in the causal order."""
        return {place: at for at, place in enumerate(self.nodes)}

    @cached_property
    def hops(self) -> dict[EventRef, Hop]:
        """For each event that leads to the target, the next hop on its way there."""
        return dict(self.walk(self.roots))

    def walk(self, starts: Inputs) -> Iterator[tuple[EventRef, Hop]]:
        """Yield `starts` and their ancestors, nearest first. All those that recorded links reach
        come before any that need an inferred link."""
        sure: deque[tuple[EventRef, Hop]] = deque()
        unsure: deque[tuple[EventRef, Hop]] = deque()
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

    def hop(self, place: EventRef) -> Hop:
        """The next hop from an event towards the target, or an inferred dead end if it has none."""
        # A value's source may have no way to the target, as may an event on a cycle.
        return self.hops.get(place) or Hop(None, True, True)

    def path(self, start: Node) -> Iterator[tuple[Node, bool]]:
        """The events from `start` to the target, each with whether its onward link is inferred."""
        node: Node | None = start
        while node is not None:
            hop = self.hop(node.place)
            yield node, hop.inferred
            node = hop.to and self.nodes[hop.to]

    def depending_on(self, start: Node) -> set[EventRef]:
        """An event, and all those in the cone that depend on it."""
        reached = {start.place}
        for place in self.nodes:
            if not reached.isdisjoint(self.inputs[place]):
                reached.add(place)
        return reached

    def steps_before(self, node: Node) -> list[Node]:
        """The steps that an event depends on directly."""
        return [
            self.nodes[parent] for parent in self.inputs[node.place] if self.nodes[parent].is_step
        ]


def gather(episodes: Episodes, home: EpisodeGraph, roots: Inputs, depth: int) -> Cone:
    """The cone of `roots`, which lie in `home`, up to `depth` episodes away."""
    reached = {home.name: home}
    nodes: dict[EventRef, Node] = {}
    waiting = list(roots)
    for distance in range(depth + 1):
        if distance:
            names = dict.fromkeys(place.episode for place in waiting)
            reached |= {name: episodes.get(name) for name in names}
        waiting = _extend(nodes, reached, waiting)
        if not waiting:
            break
    inputs = {place: inputs_of(node, reached) for place, node in nodes.items()}
    order = in_causal_order(nodes, inputs)
    beyond = tuple(sorted({place.episode for place in waiting}))
    values = values_of(episodes, reached)
    ordered = {place: nodes[place] for place in order}
    return Cone(home, roots, ordered, inputs, reached, beyond, values)


def _extend(
    nodes: dict[EventRef, Node], reached: Mapping[str, EpisodeGraph], starts: Iterable[EventRef]
) -> list[EventRef]:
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
