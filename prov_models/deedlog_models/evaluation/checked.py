"""What the checks add to an evaluation, in a form that a worker process can send back."""

from dataclasses import dataclass

from deedlog.answers.concerns import ConcernFacts
from deedlog.log import Log
from deedlog_models.analysis.reads import Reads, is_naming_key, noting
from deedlog_models.concerns.checking import concerns_of
from deedlog_models.concerns.standing import (
    CheckedBefore,
    facts_to_record,
    last_checked,
    standing_concerns,
)
from deedlog_models.episodes.assembly import Episodes


@dataclass(frozen=True)
class CheckedRun:
    """An episode's concerns, and what they rest on."""

    concerns: list[ConcernFacts]
    as_of: int  # the checks find these concerns in the log up to this record
    missed_content: bool  # some content was erased before any check had read it
    keys: set[str]  # of the reads that a later record could put out of date


def check_run(log: Log, name: str, size: int, before: CheckedBefore | None = None) -> CheckedRun:
    """Run the checks on an episode among the log's first `size` records.

    `before` is by default what the latest evaluation among those recorded.
    """
    episodes = Episodes(log.at(size))
    before = before or last_checked(episodes.log, name)
    with noting(Reads.at(episodes.log.size())) as reads:
        episode = episodes.get(name)
        concerns_of(episodes, name)
    concerns = facts_to_record(standing_concerns(episodes, name, before))
    as_of = max(reads.records.least_size, reads.links.least_size, episode.head + 1) - 1
    # A link is inferred some time after the run. Where it changes nothing, it is not cited.
    may_not_matter = as_of > episode.head and not (concerns or before.concerns)
    if may_not_matter and not concerns_of(Episodes(log.at(episode.head + 1)), name):
        as_of = episode.head
    missed_content = any(
        node.record.content is None and node.index > before.head and node.event.type != "review"
        for node in episode.nodes.values()
    )
    keys = {key for key in reads.keys if not is_naming_key(key)}
    return CheckedRun(concerns, as_of, missed_content, keys)


def has_concern(log: Log, name: str, size: int) -> bool:
    """Whether an episode had an open or confirmed concern when the log had `size` records."""
    concerns = standing_concerns(Episodes(log.at(size)), name, last_checked(log, name))
    return any(concern.counts for concern in concerns)
