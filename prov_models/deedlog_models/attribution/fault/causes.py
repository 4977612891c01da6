"""Tells a tool that broke from a call that was wrong, by the words of the error."""

import re
from typing import Literal

from deedlog_models.episodes.content import complaint
from deedlog_models.episodes.model import EpisodeGraph, Node
from deedlog_models.episodes.recovery import repeats

Cause = Literal["tool", "caller"]

_TIMEOUT_WORDS = "time ?out|timed out|deadline"
_STATUS = r"(?:^|\b(?:http|status|code|error) )"
_CAUSE_PATTERNS: dict[Cause, re.Pattern[str]] = {
    "tool": re.compile(
        rf"\b(?:{_TIMEOUT_WORDS}|unavailable|unreachable|connect(?:ions?)?|network"
        r"|rate ?limit\w*|too many requests|overload\w*|outage|internal|server error|bad gateway"
        rf"|crash\w*|down|maintenance|quota|out of memory)\b|{_STATUS}(?:5\d\d|429|408)\b"
    ),
    "caller": re.compile(
        r"\b(?:invalid|validation|malformed|bad (?:request|input|arg\w*)|arguments?|parameters?"
        r"|schema|missing|required|unknown tool|no such|not (?:found|allowed|enough|defined)"
        r"|does not (?:exist|match|add up)|must|cannot be|insufficient|exceeds"
        rf"|(?:type|value|key|name|syntax|index|attribute|import) error)\b|{_STATUS}4(?:00|04|22)\b"
    ),
}
_NOT_FOUND = re.compile(rf"\b(?:not found|no such|does not exist|no match\w*)\b|{_STATUS}404\b")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_CHARACTERS_READ = 400  # from each end of an error; a traceback names its cause last


def cause_of(step: Node) -> Cause | None:
    """Whether a failed call's error points to the tool or to the caller.

    The result is None if the step is no call, or if its error suggests both or neither.
    """
    if step.event.type not in ("tool", "model", "retrieval"):
        return None
    text = complaint(step)
    for source in (step.event.error_type or "", text[-_CHARACTERS_READ:], text[:_CHARACTERS_READ]):
        words = _WORD_BREAK.sub(" ", source).lower()
        causes = [cause for cause, pattern in _CAUSE_PATTERNS.items() if pattern.search(words)]
        if causes:
            return causes[0] if len(causes) == 1 else None
    return None


def timed_out(step: Node) -> bool:
    words = f"{step.event.error_type} {complaint(step)[-_CHARACTERS_READ:]}"
    return step.failed and bool(re.search(_TIMEOUT_WORDS, words, re.IGNORECASE))


def found_nothing(step: Node) -> bool:
    """Whether a failed call's error says that what it asked for does not exist."""
    words = _WORD_BREAK.sub(" ", f"{complaint(step)[:_CHARACTERS_READ]} {step.event.error_type}")
    return bool(_NOT_FOUND.search(words.lower())) and cause_of(step) != "tool"


def mended_outage(episode: EpisodeGraph, failure: str) -> int | None:
    """The index of the retry that got past a tool's breakdown, unless the run has other trouble."""
    step = episode.node(failure)
    repair = step and episode.recoveries.get(step.id)
    if not (step and repair and cause_of(step) == "tool"):
        return None
    is_sound = episode.outcome != "error" and all(
        failed_step.id in episode.recoveries for failed_step in episode.failures
    )
    return repair.by.index if is_sound and repeats(step.event, repair.by.event) else None
