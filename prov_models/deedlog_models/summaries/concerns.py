"""The groups of like concerns that an episode belongs to. They are counted apart from failures."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from deedlog_models.concerns.standing import StandingConcern
from deedlog_models.episodes.gists import digest


class ConcernGroupMember(NamedTuple):
    """An episode's place in the group of the concerns of one kind that began with one party."""

    group_id: str
    kind: str
    agent: str | None
    role: str | None
    team: str | None
    tool: str | None
    is_open: bool  # else a reviewer has confirmed each of the episode's concerns in this group


def concern_groups(concerns: Iterable[StandingConcern]) -> list[ConcernGroupMember]:
    members: dict[str, ConcernGroupMember] = {}
    for concern in (standing.outline() for standing in concerns if standing.counts):
        likeness = concern["kind"], concern["agent"], concern["role"], concern["team"]
        id = digest(json.dumps(["concern", *likeness, concern["tool"]]))
        is_open = concern["state"] == "open" or (id in members and members[id].is_open)
        members[id] = ConcernGroupMember(id, *likeness, concern["tool"], is_open)
    return list(members.values())
