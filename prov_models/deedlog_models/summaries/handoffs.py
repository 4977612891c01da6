"""Who took each handoff and message, also where that agent worked in another episode."""

from collections.abc import Iterator
from itertools import islice

from deedlog.log import Selection, Tag, is_run
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Party

_ELSEWHERE = 20  # episodes that are looked into


def handoffs(episodes: Episodes, episode: EpisodeGraph) -> Iterator[tuple[Party, Party, str]]:
    """The giver, the taker and the step's type. A party is as it stood at that step or its next."""
    steps = [step for step in episode.steps if step.event.type in ("delegation", "message")]
    if not any(step.event.to for step in steps):
        return
    takers = {node.event.agent: node.party for node in episode.nodes.values()}
    if absent := {to for step in steps for to in step.event.to} - takers.keys():
        takers |= _elsewhere(episodes, episode, absent)
    for step in reversed(episode.steps):
        if step.event.type in ("delegation", "message"):
            yield from ((step.party, takers[to], step.event.type) for to in set(step.event.to))
        if step.party.team:
            takers[step.event.agent] = step.party


def _elsewhere(
    episodes: Episodes, episode: EpisodeGraph, agents: set[str]
) -> dict[str | None, Party]:
    """Find the role and team of agents that took no step in this episode.

    They come from a step that names this episode, from an ended child episode, or else from a
    declaration.
    """
    log, found = episodes.log, dict[str | None, Party]()
    for mention in islice(
        (mention for mention in episode.mentions if mention.event.agent in agents), _ELSEWHERE
    ):
        if (
            node := episodes.node(EventRef(mention.event.episode, mention.event.id))
        ) and node.party.team:
            found.setdefault(mention.event.agent, node.party)
    starts = log.select(Selection(tag=Tag.part_of(episode.name), content=False, limit=_ELSEWHERE))
    for part in (
        episodes.get(start.event.episode) for start in starts if is_run(start.event.episode)
    ):
        for step in part.steps:
            if part.end and step.index < part.end.index and step.event.agent in agents:
                found.setdefault(step.event.agent, step.party)
    for agent in agents - found.keys():
        declared = log.first(Selection(tag=Tag.declared(agent), reverse=True, content=False))
        role, team = (declared.event.role, declared.event.team) if declared else (None, None)
        found[agent] = Party(agent, role, team)
    return found
