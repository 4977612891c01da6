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
    arguments = gateway.settings.folder, episode, with_causes, withhold or ()
    return await gateway.read_episode(episode, _bundled, *arguments)


def _bundled(
    log: SignedLog, folder: Folder, episode: str, with_causes: bool, withhold: Sequence[str]
) -> Response:
    names = upstream(Episodes(log, content=False), episode) if with_causes else [episode]
    return StrictJson(make_bundle(folder, log, names, withhold=withhold))


def upstream(episodes: Episodes, name: str) -> list[str]:
    """The episode's name, then the names of all that it depends on, directly or indirectly.

    Links are followed from event to event, so another episode's unrelated steps add nothing.
    """
    waiting = {name: list(episodes.get(name).nodes)}
    seen = {name: set(waiting[name])}
    record_count = len(seen[name])
    while waiting:
        # One episode at a time, so that each is seldom assembled twice.
        current, ids = waiting.popitem()
        episode = episodes.get(current)
        nodes = (node for id in ids if (node := episode.node(id)))
        for cause in (link.to for node in nodes for link in node.links):
            if cause.episode not in seen:
                seen[cause.episode] = set()
                if (
                    record_count := record_count + len(episodes.get(cause.episode).records)
                ) > MAX_RECORDS:
                    raise too_large()
            if cause.id not in seen[cause.episode]:
                seen[cause.episode].add(cause.id)
                waiting.setdefault(cause.episode, []).append(cause.id)
    return list(seen)
