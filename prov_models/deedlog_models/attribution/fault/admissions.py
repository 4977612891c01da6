"""Finds where an agent says in its own words that it made data up, or that a step failed."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.passages import sentence_with
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.content import CALLS, final_answer, is_given, said
from deedlog_models.episodes.model import Node

_FALSE_DATA = r"simulated|mock|dummy|synthetic|hypothetical|fictitious|fake|placeholder|made-up"
_DATA = r"data(?:sets?)?|values?|results?|prices?|figures?|numbers?|outputs?|responses?|content"
_WE_WILL = r"(?:let['’]s|let us|(?:I|we)(?: will|['’]ll| can)?)(?: now)?"
_ADMISSIONS = {
    "works from data that is made up": re.compile(
        rf"\b(?:(?:{_FALSE_DATA})(?: \w+)? (?:{_DATA})|{_WE_WILL} simulate)\b", re.IGNORECASE
    ),
    "works from an assumption": re.compile(rf"\b{_WE_WILL} (?:assume|suppose)\b", re.IGNORECASE),
}
_OBJECTS = re.compile(r"\b(?:not|never|no|instead of|rather than)\b|n['’]t\b", re.I)
_REPORTS_FAILURE = re.compile(
    r"\b(?:fail|unable|sorry|unfortunately|error|unavailable|declin|refus|reject|timed out"
    r"|can ?not|could not|did not|not (?:able|possible|be|been|found)|problem|went wrong)|n['’]t\b",
    re.IGNORECASE,
)
_REPORT_CHARACTERS = 1000
_TURNS_TO_REPORT = 4  # an error is passed up to the person within this many turns


def made_up(cone: Cone) -> Iterator[Suspect]:
    """The first step that says it makes data up, and the first that says it assumes something.
    Later steps that speak of that only pass it on."""
    own_words = [step for step in cone.steps if _is_spoken(step) and not cone.flow.is_page(step)]
    for what, pattern in _ADMISSIONS.items():
        for step in own_words:
            quotes = sentence_with(step, pattern)
            if quotes and not _OBJECTS.search(pattern.split(quotes[0]["text"])[0][-25:]):
                reason = f"{phrase(step)} says that it {what}."
                yield replace(hint(step, "made up", reason), quotes=quotes)
                break


def went_on_to_answer(cone: Cone, error: Node) -> bool:
    """Whether the run talked on past an error, and did not just report it and stop.

    Its answer may then be wrong for some other reason than that error.
    """
    if error.event.episode != cone.home.name or error.place not in cone.position:
        return False
    at = cone.position[error.place]
    later = [step for step in cone.steps if cone.position[step.place] > at]
    has_spoken = any(step.event.type in ("message", "model") and _is_spoken(step) for step in later)
    if not (has_spoken and (answer := final_answer(cone.home)[1])):
        return False
    messages = (step for step in later if step.event.type == "message" and _is_spoken(step))
    turns = list(islice(messages, _TURNS_TO_REPORT + 1))
    is_brief = len(turns) <= _TURNS_TO_REPORT and len(answer) <= _REPORT_CHARACTERS
    return not is_brief or not _REPORTS_FAILURE.search(answer)


def _is_spoken(step: Node) -> bool:
    is_words = step.event.type not in (*CALLS, "policy") and not step.failed
    return is_words and not is_given(step) and bool(said(step).strip())
