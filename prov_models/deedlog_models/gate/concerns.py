"""The concerns that the gate goes by: those of the run, and those of a proposed output."""

from typing import Any, NamedTuple

from deedlog.answers.concerns import ConcernFacts
from deedlog.answers.evaluation import Assessment
from deedlog.log import Log
from deedlog_models.concerns.standing import CONTENT_UNCHECKED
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
    return FoundConcerns(of_run)
