"""Explanations, and the precedents that they rest on."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.episodes import Basis, Outcome
from deedlog.answers.evaluation import Estimate, Metrics
from deedlog.answers.log import Paged

Recall = Literal["ready", "unavailable", "no_goal"]  # whether memory could be searched
Template = Literal["success", "drift", "recovery", "uncertain"]


class Similar(Metrics):
    episode: str
    similarity: float | None
    outcome: Outcome
    certified: bool
    head: int
    index: int
    certified_at: str | None
    trace: str


class WayOut(TypedDict):
    failure_type: str
    event: str
    tools: list[str]
    basis: Basis


class Precedent(Similar):
    recovery: WayOut | None
    age_seconds: NotRequired[float]  # as of the answer, so no record holds it


class Precedents(TypedDict):
    precedents: list[Precedent]
    memory: Recall
    reason: NotRequired[str]


class Strategy(TypedDict):
    tools: list[str]
    actions: int
    certified: int
    success_rate: Estimate
    episodes: list[Similar]


class Strategies(TypedDict):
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
    episode: str | None
    text: str | None  # null once erased
    precedents: list[Precedent]
    index: int | None


class Explanations(Paged):
    explanations: list[Explanation]


class UnnamedWayOut(TypedDict):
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
    """What `Advice` is made from."""

    episode: str
    head: int
    pei: float | None
    mode: Literal["strategic", "tactical"]
    failure_type: str | None
    recovery: list[str] | None
    precedent: Precedent | UnnamedPrecedent | None
    memory: Recall
