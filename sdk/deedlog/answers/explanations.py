"""The answers that give explanations, and the precedents that they rest on."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.episodes import Basis, Outcome
from deedlog.answers.evaluation import Estimate, Metrics
from deedlog.answers.log import Paged

Recall = Literal["ready", "unavailable", "no_goal"]  # whether memory could be searched
Template = Literal["success", "drift", "recovery", "uncertain"]


class Similar(Metrics):
    """A past episode that resembles the one asked about, with its metrics."""

    episode: str
    similarity: float | None
    outcome: Outcome
    certified: bool
    head: int
    index: int
    certified_at: str | None
    trace: str


class WayOut(TypedDict):
    """The tools with which a precedent recovered from a failure."""

    failure_type: str
    event: str
    tools: list[str]
    basis: Basis


class Precedent(Similar):
    """A similar past episode, with its recovery from a failure if it has one."""

    recovery: WayOut | None
    age_seconds: NotRequired[float]  # as of the answer, so no record holds it


class Precedents(TypedDict):
    """The precedents that were found, and whether memory could be searched."""

    precedents: list[Precedent]
    memory: Recall
    reason: NotRequired[str]


class Strategy(TypedDict):
    """A sequence of tools that was tried on similar tasks, and how often it succeeded."""

    tools: list[str]
    actions: int
    certified: int
    success_rate: Estimate
    episodes: list[Similar]


class Strategies(TypedDict):
    """The sequences of tools that were tried on similar tasks."""

    strategies: list[Strategy]
    more: bool


class Occasion(TypedDict):
    """The facts of an `explanation` record."""

    method: int
    trigger: str
    event: str | None
    head: int | None
    template: Template
    wording: str
    memory: Recall
    failure_type: str | None
    pei_from: float | None
    pei_to: float | None
    agreement: Literal["same", "so far", "different"] | None
    oversight: NotRequired[bool]  # whether it is recommended; method 1 did not record that


class Explanation(Occasion):
    """An explanation's text, with its facts and its precedents."""

    episode: str | None
    text: str | None  # null once erased
    precedents: list[Precedent]
    index: int | None


class Explanations(Paged):
    """One page of recorded explanations."""

    explanations: list[Explanation]


class UnnamedWayOut(TypedDict):
    """A recovery in another publisher's episode, without the id of its event."""

    failure_type: str
    event: None
    tools: list[str]
    basis: Basis


class UnnamedPrecedent(Metrics):
    """Another publisher's episode: how it went, without anything by which to find it."""

    episode: None
    similarity: float | None
    outcome: Outcome
    certified: bool
    head: None
    index: None
    certified_at: None
    trace: None
    recovery: UnnamedWayOut | None


class AdviceAnswer(TypedDict):
    """The ledger's advice on a running episode, from which the SDK makes an `Advice`."""

    episode: str
    head: int
    pei: float | None
    mode: Literal["strategic", "tactical"]
    failure_type: str | None
    recovery: list[str] | None
    precedent: Precedent | UnnamedPrecedent | None
    memory: Recall
