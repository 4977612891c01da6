"""A suspect, and the words in which reasons name steps.

A reason is made from envelopes alone, so it may be shown where content may not, and outlives
erasure. Whatever comes from content goes in `detail`.
"""

from dataclasses import dataclass
from typing import Literal

from deedlog.answers.attribution import StepAt, Suspicion
from deedlog.answers.episodes import Basis
from prov_models.attribution.cone import Cone
from prov_models.episodes.model import Node, acted, basis

_DETAIL_CHARACTERS = 300
_EVIDENCE_RECORDS = 20


@dataclass(frozen=True, slots=True)
class Suspect:
    step: Node
    basis: Basis
    signals: tuple[str, ...]
    reason: str
    evidence: tuple[int, ...] = ()  # besides the step's own record
    detail: str | None = None
    cause: Literal["tool", "caller"] | None = None
    weight: float = 0  # of inferred signals

    @property
    def is_established(self) -> bool:
        return self.basis == "recorded" and "propagated" not in self.signals

    @property
    def stated_basis(self) -> Basis:
        """An error that its publisher only guessed ranks as a recorded one, but is not one."""
        is_guess = self.signals[0] in ("error", "policy") and "status" in self.step.event.inferred
        return "inferred" if is_guess else self.basis

    @property
    def is_weak(self) -> bool:
        """Whether it is named only for its place in the run."""
        return set(self.signals) <= {"last step", "last change"}

    def to_json(self, cone: Cone) -> Suspicion:
        evidence = dict.fromkeys((self.step.index, *self.evidence))
        return {
            **where(self.step),
            "basis": self.stated_basis,
            "signals": list(self.signals),
            "reason": self.reason,
            "detail": self.detail and shorten(self.detail),
            "cause": self.cause,
            "weak": self.is_weak,
            "guessed": list(self.step.event.inferred),
            "path": basis(cone.hop(self.step.place).guessed),
            "evidence": list(evidence)[:_EVIDENCE_RECORDS],
        }


def hint(
    step: Node, signal: str, weight: float, reason: str, *evidence: int, detail: str | None = None
) -> Suspect:
    return Suspect(step, "inferred", (signal,), reason, evidence, detail, weight=weight)


def where(node: Node) -> StepAt:
    type, (_, role, team) = node.event.type, node.party
    tool = node.event.name if type == "tool" else None
    return {**acted(node.record), "type": type, "role": role, "team": team, "tool": tool}


def phrase(node: Node, beside: Node | None = None) -> str:
    """Such as "biller's call to issue_refund (e3)". `beside` is the step that is being told of."""
    event = node.event
    if event.type in ("tool", "model"):
        what = f"call to {event.name or 'a ' + event.type}"
    else:
        kind = {"policy": "policy check", "memory": "memory step"}.get(event.type, event.type)
        what = f"{kind} {event.name}" if event.name else kind
    elsewhere = beside is not None and beside.event.episode != event.episode
    place = f"{event.id} in {event.episode}" if elsewhere else event.id
    return f"{event.agent}'s {what} ({place})" if event.agent else f"the {what} ({place})"


def shorten(text: str, limit: int = _DETAIL_CHARACTERS) -> str:
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
