"""What looked like agents' work and made no step. An episode's end lists it, in `data.unread`."""

from collections.abc import Mapping
from typing import Any

from deedlog.answers.episodes import Unread
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_services.formats.payloads import as_list

_MOST = 100


def listed(found: list[Unread]) -> list[Unread]:
    rest = Unread(where="elsewhere", what=f"{len(found) - _MOST:,} more")
    return [*found[:_MOST], rest] if len(found) > _MOST else found


def unread_in(data: Mapping[str, Any]) -> list[Unread]:
    """From the content of an episode's end, which any publisher may have written."""
    entries = (each for each in as_list(data.get("unread")) if isinstance(each, dict))
    return [Unread(where=str(each.get("where")), what=str(each.get("what"))) for each in entries]


def unread_of(episode: EpisodeGraph) -> list[Unread]:
    return unread_in(episode.end.data) if episode.end else []


def in_words(episode: str, unread: list[Unread]) -> str:
    shown = "; ".join(f"{each['what']} ({each['where']})" for each in unread[:3])
    more = f"; and {len(unread) - 3:,} more" * (len(unread) > 3)
    return f"Not understood in {episode}, so steps may be missing: {shown}{more}."
