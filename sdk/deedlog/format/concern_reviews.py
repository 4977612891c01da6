"""How a `review` event confirms or dismisses a concern.

Its name gives the decision and the concern's kind, as in `concern-dismissed:repeated`, and its
parent is the step at which the concern was seen. Both are in the envelope, so the decision outlasts
an erasure. It has no status, so it judges neither that step nor the outcome.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:  # the command line loads this module, and must start without pydantic
    from deedlog.events import Event

Decision = Literal["confirmed", "dismissed"]
_DECISIONS: dict[str, Decision] = {
    "concern-confirmed": "confirmed",
    "concern-dismissed": "dismissed",
}


class ConcernDecision(NamedTuple):
    """What a review decided, and about which kind of concern."""

    decision: Decision
    kind: str

    @property
    def review_name(self) -> str:
        return f"concern-{self.decision}:{self.kind}"


def decision_in(event: "Event") -> ConcernDecision | None:
    """The decision on a concern that this event records, if it records one."""
    return decision_named(event.name or "") if event.type == "review" else None


def decision_named(name: str) -> ConcernDecision | None:
    """The decision that a review of this name records, if it records one."""
    prefix, _, kind = name.partition(":")
    return ConcernDecision(_DECISIONS[prefix], kind) if prefix in _DECISIONS and kind else None
