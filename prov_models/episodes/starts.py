"""Finds an episode's start without reading its steps, of which there may be thousands."""

from deedlog.errors import NotFound
from deedlog.events import RESERVED_PREFIX
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag
from prov_models.episodes.draft import corrections


def start_of(log: Log, name: str) -> Record | None:
    """The first `episode.started` that has not been superseded."""
    first, last = (
        log.first(Selection(episode=name, reverse=reverse, content=False))
        for reverse in (False, True)
    )
    if first is None or last is None or name.startswith(RESERVED_PREFIX):
        raise NotFound(f"there is no episode {name!r}")
    starts = log.select(
        Selection(first.index, last.index + 1, episode=name, tag=Tag.type("episode.started"))
    )
    replaced = corrections(starts)
    return next((each for each in starts if each.event.id not in replaced), None)
