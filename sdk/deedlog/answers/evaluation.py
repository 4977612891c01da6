"""The answers that say how well episodes went."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.concerns import ConcernFacts
from deedlog.answers.episodes import Decided, Outcome, State
from deedlog.answers.log import MayBeBehind


class Estimate(TypedDict):
    """A figure with its 95% interval. The bounds are null if samples are too few, or all alike."""

    value: float | None
    low: float | None
    high: float | None
    n: int


class Metrics(TypedDict):
    """An episode's three metrics: PEI, FRR and TI."""

    pei: float | None
    frr: float | None
    ti: float


class Assessment(Metrics):
    """The facts of an `evaluation` record."""

    method: int
    head: int
    as_of: int  # the last record that bears on it: the head, or a later one of another episode
    outcome: Outcome
    pei_basis: Literal["declared", "history", "plan"] | None
    certified: bool
    reasons: list[str]  # why it is not certified: codes in a record, words in an answer
    flags: list[str]
    concerns: NotRequired[list[ConcernFacts]]  # absent if its method ran no checks
    actions: int
    optimal: int | None
    fewest: int | None  # actions in the task's shortest earlier success
    failures: int
    recovered: int
    recovered_by_inference: int
    transparency: dict[str, float]
    thresholds: dict[str, float]


class PartyMetrics(TypedDict):
    """The metrics of one agent, role or team within an episode."""

    name: str | None
    steps: int
    actions: int
    failures: int
    pei: float | None
    frr: float | None
    ti: float | None


class Evaluation(Assessment, Decided):
    """An episode's evaluation, as a whole and by agent, role and team."""

    episode: str
    state: State
    index: int | None  # null while the figures are provisional
    agents: list[PartyMetrics]
    roles: list[PartyMetrics]
    teams: list[PartyMetrics]


class PassK(Estimate):
    """An estimate of pass^k: the chance that `k` runs of a task all succeed."""

    k: int


class ReliabilityRow(TypedDict):
    """How reliably one task, agent, role or team succeeds over many episodes."""

    name: str
    episodes: int
    certified: int
    success_rate: Estimate
    pass_k: list[PassK]
    pei: Estimate
    pei_deviation: Estimate


class Reliability(MayBeBehind):
    """One page of reliability figures."""

    level: str
    rows: list[ReliabilityRow]
    next: str | None
