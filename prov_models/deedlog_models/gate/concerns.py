"""The concerns that the gate goes by: those of the run, and those of a proposed output."""

from typing import Any, NamedTuple

from deedlog.answers.concerns import ConcernFacts
from deedlog.answers.evaluation import Assessment
from deedlog.log import Log
from deedlog_models.concerns.checking import concerns_of_answer
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.standing import CONTENT_UNCHECKED, standing_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import said, text_of
from deedlog_models.evaluation.checked import check_run


class FoundConcerns(NamedTuple):
    """What the checks found, with no content."""

    of_run: list[ConcernFacts] | None  # None if there are none, but not all could be checked
    of_output: tuple[str, ...] = ()  # kinds


def as_evaluated(evaluation: Assessment) -> FoundConcerns:
    concerns = evaluation.get("concerns")
    return FoundConcerns(
        concerns or None if CONTENT_UNCHECKED in evaluation["reasons"] else concerns
    )


def find_concerns(log: Log, name: str, size: int, output: Any = None) -> FoundConcerns:
    """Check the run among the log's first `size` records, and the output that it proposes."""
    checked = check_run(log, name, size)
    of_run = checked.concerns or None if checked.missed_content else checked.concerns
    return FoundConcerns(of_run, _of_output(Episodes(log.at(size)), name, output))


def _of_output(episodes: Episodes, name: str, output: Any) -> tuple[str, ...]:
    """The kinds of the output's concerns, less those that a reviewer has dismissed in the run."""
    if not (text := text_of(output)):
        return ()
    dismissed = [
        standing.concern for standing in standing_concerns(episodes, name) if not standing.counts
    ]

    def is_dismissed(concern: Concern) -> bool:
        alike = (other for other in dismissed if other.kind == concern.kind)
        return any(
            text == said(other.seen) or (other.matter and other.matter == concern.matter)
            for other in alike
        )

    found = concerns_of_answer(episodes, name, output)
    return tuple(dict.fromkeys(concern.kind for concern in found if not is_dismissed(concern)))
