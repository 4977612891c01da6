"""Finds an episode's start without reading its steps, of which there may be thousands."""

from deedlog.errors import NotFound
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from prov_models.episodes.draft import corrections


def start_of(log: Log, name: str) -> Record | None:
    """The first `episode.started` that has not been superseded."""
    first = log.first(Selection(episode=name, content=False))
    last = log.first(Selection(episode=name, reverse=True, content=False))
    if first is None or last is None or not is_run(name):
        raise NotFound(f"there is no episode {name!r}")
    tag = Tag.type("episode.started")
    starts = log.select(Selection(first.index, last.index + 1, episode=name, tag=tag))
    replaced = corrections(starts)
    return next((each for each in starts if each.event.id not in replaced), None)
