"""An episode's evidence, as one file that verifies offline."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Response

from deedlog.answers.log import Bundle
from deedlog_ledger.custody.bundling import MAX_RECORDS, make_bundle, too_large
from deedlog_ledger.folder import Folder
from deedlog_ledger.store import SignedLog
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.wire import StrictJson, api

router = api("episodes")


@router.get(
    "/v1/episodes/{episode}/bundle",
    dependencies=needs(Right.READ, costly=True, recorded=True),
    response_model=Bundle,
)
async def bundle(
    gateway: Gateway,
    episode: EpisodeName,
    with_causes: Annotated[bool, Query(description="Add the episodes that it depends on.")] = False,
    withhold: Annotated[
        list[str] | None, Query(description="A type or event id whose content is left out.")
    ] = None,
) -> Response:
    """The episode's records and conclusions, with proofs and the ledger's word on its head."""
    asked = gateway.settings.folder, episode, with_causes, withhold or ()
    return await gateway.read_episode(episode, _bundled, *asked)


def _bundled(
    log: SignedLog, folder: Folder, episode: str, with_causes: bool, withhold: Sequence[str]
) -> Response:
    names = upstream(Episodes(log, content=False), episode) if with_causes else [episode]
    return StrictJson(make_bundle(folder, log, names, withhold=withhold))


def upstream(episodes: Episodes, name: str) -> list[str]:
    """This episode, then each that holds an event on which one of its own depends, however far."""
    waiting = {name: list(episodes.get(name).nodes)}
    seen = {name: set(waiting[name])}
    records = len(seen[name])
    while waiting:
        # One episode at a time, so that each is seldom assembled twice.
        current, ids = waiting.popitem()
        episode = episodes.get(current)
        nodes = (node for id in ids if (node := episode.node(id)))
        for place in (link.to for node in nodes for link in node.links):
            if place.episode not in seen:
                seen[place.episode] = set()
                if (records := records + len(episodes.get(place.episode).records)) > MAX_RECORDS:
                    raise too_large()
            if place.id not in seen[place.episode]:
                seen[place.episode].add(place.id)
                waiting.setdefault(place.episode, []).append(place.id)
    return list(seen)
