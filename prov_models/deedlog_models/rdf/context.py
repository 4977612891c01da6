"""Finds what the mapping needs to know about an event beyond its own node.

That is its plan and handoff, the teams that it hands work to, and the events of other episodes that
it depends on.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from deedlog.format.records import Record
from deedlog.log import Selection, Tag
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node
from deedlog_models.episodes.ordering import components

_EPISODES_SEARCHED = 32  # for a cycle of parents that runs through several


class EventContext:
    """Looks up the plans, handoffs and linked records of one episode's events, for the mapping."""

    def __init__(self, episodes: Episodes, episode: EpisodeGraph) -> None:
        self._episodes = episodes
        self._episode = episode
        self._nodes = list(episode.nodes.values())
        self._position = {id: position for position, id in enumerate(episode.nodes)}
        self._foreign: dict[EventRef, Record] = {}

    def record(self, place: EventRef) -> Record:
        """The record at the end of a link, or the one that has superseded it."""
        if place.episode == self._episode.name:
            return self._episode.nodes[place.id].record
        if place not in self._foreign:
            log = self._episodes.log
            if log.first(Selection(tag=Tag.corrects(place.episode), content=False)):
                node = self._episodes.node(place)
                found = node and node.record
            else:
                found = log.first(Selection(episode=place.episode, id=place.id, content=False))
            assert found, "a link leads only to what is recorded"
            self._foreign[place] = found
        return self._foreign[place]

    @cached_property
    def plans(self) -> dict[str, tuple[Node, bool]]:
        """Each step's plan, and whether that is inferred.

        It is the plan that the step names as a parent, or else the latest among the plans of what
        it depends on and its agent's own.
        """
        found: dict[str, tuple[Node, bool]] = {}
        if not self._episode.of_type("plan"):
            return found
        passed_on: dict[str, int] = {}
        own: dict[str | None, int] = {}
        for position, node in enumerate(self._nodes):
            if node.event.type == "plan":
                passed_on[node.id] = own[node.event.agent] = position
            elif node.is_step:
                choices = [(False, own[node.event.agent])] if node.event.agent in own else []
                for link in node.links:
                    if link.to.episode == self._episode.name and link.to.id in passed_on:
                        plan = passed_on[link.to.id]
                        is_named = link.via == "parent" and self._nodes[plan].id == link.to.id
                        choices.append((is_named and not link.inferred, plan))
                if choices:
                    is_named, passed_on[node.id] = max(choices)
                    found[node.id] = self._nodes[passed_on[node.id]], not is_named
        return found

    @cached_property
    def handoffs(self) -> dict[str, tuple[Record, bool]]:
        """The handoff under which each step was taken, and whether that is inferred.

        It is the one to the step's agent that the step names as a parent, or else the last that
        the agent was given or took a step under.
        """
        found: dict[str, tuple[Record, bool]] = {}
        last: dict[str | None, Record] = {}
        for node in self._episode.steps:
            agent = node.event.agent
            if agent in last:
                found[node.id] = last[agent], True
            for link in node.links:
                parent = self.record(link.to)
                is_handoff = parent.event.type == "delegation" and agent in parent.event.to
                if is_handoff and link.via == "parent":
                    is_guess = not {"type", "to"}.isdisjoint(parent.event.inferred)
                    found[node.id] = parent, link.inferred or is_guess
                    last[agent] = parent
            if node.event.type == "delegation":
                last |= {receiver: node.record for receiver in node.event.to if receiver != agent}
        return found

    def team_of(self, agent: str, handoff: Node) -> str | None:
        """The team in which an agent next acts, or else last acted, or else was declared."""
        if acts := self._acts.get(agent):
            after = bisect_right(acts, self._position[handoff.id])
            return self._nodes[acts[min(after, len(acts) - 1)]].party.team
        latest = Selection(stop=handoff.index, tag=Tag.declared(agent), reverse=True, content=False)
        declaration = self._episodes.log.first(latest)
        return declaration.event.team if declaration else None

    @cached_property
    def _acts(self) -> dict[str | None, list[int]]:
        acts = defaultdict(list)
        for position, node in enumerate(self._nodes):
            if node.party.team:
                acts[node.party.agent].append(position)
        return acts

    @cached_property
    def cycles(self) -> dict[tuple[str, EventRef], None]:
        """The links out of this episode that close a cycle through others.

        Every cycle has a link that points forward in the log, and is cut where it leaves the
        episode that holds that link.
        """
        name = self._episode.name
        links = [
            (node, link.to) for node in self._nodes for link in node.links if self._episode.is_named
        ]
        leaving = [(node, to) for node, to in links if to.episode != name]
        if not leaving or all(self.record(to).index < node.index for node, to in links):
            return {}
        searched = {name: self._episode}

        def causes(place: EventRef) -> Iterator[EventRef]:
            if place.episode not in searched and len(searched) < _EPISODES_SEARCHED:
                searched[place.episode] = self._episodes.get(place.episode)
            if place.episode in searched and (node := searched[place.episode].node(place.id)):
                yield from [node.place] if node.id != place.id else (link.to for link in node.links)

        component = components([node.place for node, _ in leaving], causes)
        return {
            (node.id, to): None for node, to in leaving if component[node.place] == component[to]
        }
