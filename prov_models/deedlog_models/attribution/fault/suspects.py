"""Defines a suspect, which is a step that may be the fault, and how reasons refer to steps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from deedlog.answers.attribution import FailureKind, Quote, StepAt, Suspicion, is_weak
from deedlog.answers.episodes import Basis
from deedlog_models.attribution.cone import Cone
from deedlog_models.episodes.model import EventRef, Node, acted, basis

_DETAIL_CHARACTERS = 300
_EVIDENCE_RECORDS = 20
_MAX_QUOTES = 8
_KIND_OF_SIGNAL: dict[str, FailureKind] = {
    "review": "rejected",
    "policy": "policy",
    "error": "error",
    "ignored error": "error",
    "bad argument": "altered",
    "altered value": "altered",
    "invented argument": "invented",
    "unsourced value": "invented",
    "failed code": "code",
    "citation": "citation",
    "left plan": "departure",
    "left successes": "departure",
    "loop": "loop",
    "asked again": "loop",
    "checked": "rejected",
    "input": "input",
    "failed source": "input",
    "made up": "assumed",
    "altered": "altered",
    "concern": "concern",
}


@dataclass(frozen=True, slots=True)
class Suspect:
    """A step that may be the fault, with the signals, the reason and the evidence for that."""

    step: Node
    basis: Basis
    signals: tuple[str, ...]
    reason: str
    evidence: tuple[int, ...] = ()  # indexes of records, besides the step's own
    detail: str | None = None
    cause: Literal["tool", "caller"] | None = None
    quotes: tuple[Quote, ...] = ()
    features: tuple[str, ...] = ()  # what the ranker weighs
    confidence: float | None = None
    seen: EventRef | None = None  # the harm, or the step with a concern, that it would explain

    @property
    def is_established(self) -> bool:
        """Whether the record shows the step to be a fault, and not a harm that followed one."""
        return self.basis == "recorded" and "propagated" not in self.signals

    @property
    def is_weak(self) -> bool:
        """Whether the step is only a place to read, and nothing singles it out."""
        return is_weak(self.signals, self.confidence)

    @property
    def kind(self) -> FailureKind:
        """The kind of failure, from the first signal that has one. A plain error is narrowed by a
        bad value or by its cause, if either is known."""
        kinds = [_KIND_OF_SIGNAL[signal] for signal in self.signals if signal in _KIND_OF_SIGNAL]
        if kinds[:1] != ["error"]:
            return kinds[0] if kinds else "unclear"
        by_cause: dict[str | None, FailureKind] = {"tool": "tool", "caller": "call"}
        named = (kind for kind in kinds if kind in ("altered", "invented"))
        return next(named, by_cause.get(self.cause, "error"))

    def joined(self, other: "Suspect") -> "Suspect":
        """This suspect, with the signals, reason and evidence of another for the same step."""
        if is_weak(other.signals, None) or set(other.signals) <= set(self.signals):
            return self
        also = other.reason
        if also.startswith(named := phrase(other.step)):
            also = "It" + also.removeprefix(named)
        return replace(
            self,
            signals=tuple(dict.fromkeys(self.signals + other.signals)),
            reason=f"{self.reason} {also}",
            evidence=self.evidence + other.evidence,
            detail=self.detail or other.detail,
            cause=self.cause or other.cause,
            quotes=self.quotes + other.quotes,
            seen=self.seen or other.seen,
        )

    def to_json(self, cone: Cone) -> Suspicion:
        evidence = dict.fromkeys((self.step.index, *self.evidence))
        quotes = {tuple(quote.values()): quote for quote in self.quotes}
        return {
            **where(self.step),
            "basis": self.basis,
            "confidence": self.confidence,
            "kind": self.kind,
            "signals": list(self.signals),
            "reason": self.reason,
            "detail": self.detail and shorten(self.detail),
            "quotes": list(quotes.values())[:_MAX_QUOTES],
            "cause": self.cause,
            "weak": self.is_weak,
            "guessed": list(self.step.event.inferred),
            "path": basis(cone.hop(self.step.place).guessed),
            "evidence": list(evidence)[:_EVIDENCE_RECORDS],
        }


def hint(step: Node, signal: str, reason: str, *evidence: int, is_minor: bool = False) -> Suspect:
    """An inferred suspect with one signal. The ranker weighs a minor one as a separate feature."""
    feature = f"{signal}, minor" if is_minor else signal
    return Suspect(step, "inferred", (signal,), reason, evidence, features=(feature,))


def merged(suspects: Iterable[Suspect]) -> list[Suspect]:
    """One suspect for each step, at its best rank. A guess is never added to a recorded reason."""
    by_step: dict[EventRef, Suspect] = {}
    for suspect in suspects:
        if (first := by_step.setdefault(suspect.step.place, suspect)).basis == suspect.basis:
            by_step[suspect.step.place] = first.joined(suspect)
    return list(by_step.values())


def where(node: Node) -> StepAt:
    """The fields by which an answer identifies a step and its party."""
    type, (_, role, team) = node.event.type, node.party
    tool = node.event.name if type == "tool" else None
    return {**acted(node.record), "type": type, "role": role, "team": team, "tool": tool}


def phrase(node: Node, beside: Node | None = None) -> str:
    """Name a step in words, such as "biller's call to issue_refund (e3)".

    `beside` is the step that the sentence is about. If it is in another episode, the phrase names
    the episode of `node` too.
    """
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
    """The text on one line, cut with an ellipsis if it is longer than `limit` characters."""
    text = " ".join(text[: 4 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
