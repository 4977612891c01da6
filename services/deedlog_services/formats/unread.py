"""Handles the list of input that looked like agents' work but made no step.

An episode's end carries that list in `data.unread`.
"""

from collections.abc import Mapping
from typing import Any

from deedlog.answers.episodes import Unread
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_services.formats.payloads import as_list

_MAX_LISTED = 100


def listed(found: list[Unread]) -> list[Unread]:
    """Cut the list to its limit, with a last entry that counts what was left out."""
    rest = Unread(where="elsewhere", what=f"{len(found) - _MAX_LISTED:,} more")
    return [*found[:_MAX_LISTED], rest] if len(found) > _MAX_LISTED else found


def unread_in(data: Mapping[str, Any]) -> list[Unread]:
    """The unread entries in the content of an episode's end, which any publisher may write."""
    entries = (entry for entry in as_list(data.get("unread")) if isinstance(entry, dict))
    return [Unread(where=str(entry.get("where")), what=str(entry.get("what"))) for entry in entries]


def unread_of(episode: EpisodeGraph) -> list[Unread]:
    """The unread entries of an episode; empty if it has not ended."""
    return unread_in(episode.end.data) if episode.end else []


def in_words(episode: str, unread: list[Unread]) -> str:
    """A one-sentence warning that names the first three unread entries."""
    shown = "; ".join(f"{entry['what']} ({entry['where']})" for entry in unread[:3])
    more = f"; and {len(unread) - 3:,} more" * (len(unread) > 3)
    return f"Not understood in {episode}, so steps may be missing: {shown}{more}."
