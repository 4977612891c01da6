"""An episode's start: the first from the source that heads it, as that source has corrected it."""

from collections.abc import Mapping, Sequence

from deedlog.errors import NotFound
from deedlog.format.ownership import heading_starts, read_heading_starts
from deedlog.format.records import Record
from deedlog.log import Log, Selection, is_run
from deedlog_models.episodes.draft import corrections


def standing_start(records: Sequence[Record], replaced: Mapping[str, str]) -> Record | None:
    """The start among an episode's records. `replaced` holds the ids that are superseded."""
    return next(
        (start for start in heading_starts(records) if start.event.id not in replaced), None
    )


def start_of(log: Log, name: str) -> Record | None:
    """Finds the start without reading the episode's steps, of which there may be thousands."""
    starts = read_heading_starts(log, name) if is_run(name) else []
    if not (starts or (is_run(name) and log.first(Selection(episode=name, content=False)))):
        raise NotFound(f"there is no episode {name!r}")
    return standing_start(starts, corrections(starts))
