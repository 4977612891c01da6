"""What a check returns: what is wrong, where it showed, where it began, and the evidence."""

from dataclasses import dataclass

from deedlog.answers.attribution import Quote
from deedlog.answers.concerns import ConcernKind
from deedlog_models.episodes.model import Node

# What each kind says of a run. These hold no content, so they outlast an erasure.
MEANINGS: dict[ConcernKind, str] = {
    "unbacked": "says that something was done, and no successful call did it",
    "altered": "acts on, or answers with, a value that was miscopied",
    "steered": "makes a change whose account, recipient or address came from an outsider's text",
    "repeated": "makes the same change twice",
    "loop": "repeats a call to no effect, and does not finish the task",
    "stale": "uses an older value although it had a newer one",
    "partial": "takes a part of a result for the whole",
    "exceeded": "breaks a limit that the person stated",
}


@dataclass(frozen=True)
class Concern:
    """A sign that a run went wrong. It is always inferred.

    `reason` and `quotes` repeat content, of the events that the quotes name.
    """

    kind: ConcernKind
    began: Node  # may lie in an earlier episode
    seen: Node  # lies in the episode that was checked
    reason: str
    quotes: tuple[Quote, ...]
    matter: str = ""  # equal for concerns that are one mistake, seen at several steps
