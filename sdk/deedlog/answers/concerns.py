"""The answers that say what went wrong in a run although nothing raised an error."""

from typing import Literal

from typing_extensions import TypedDict

from deedlog.answers.episodes import Acted

ConcernKind = Literal[
    "unbacked", "altered", "steered", "repeated", "loop", "stale", "partial", "exceeded"
]
ConcernState = Literal["open", "confirmed", "dismissed"]


class ConcernFacts(TypedDict):
    """A concern as a signed record keeps it: by the indexes of its steps, with no content."""

    kind: str
    began: int
    seen: int
    state: ConcernState


class ConcernOutline(Acted):
    """A concern without its passages. `episode`, `event` and `agent` say where it began."""

    id: str  # names it in a review
    kind: str
    basis: Literal["inferred"]
    role: str | None
    team: str | None
    tool: str | None
    seen: Acted  # where it showed
    state: ConcernState
    review: Acted | None  # the review that confirmed or dismissed it
