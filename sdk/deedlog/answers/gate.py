"""The facts of a `packet` record: references, figures and gate results, and never content."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.attribution import Share
from deedlog.answers.concerns import ConcernFacts
from deedlog.answers.episodes import Acted, Basis, Outcome
from deedlog.answers.evaluation import Metrics

Mode = Literal["block", "warn"]


class CheckResult(TypedDict):
    """Whether one of the gate's checks passed."""

    name: str
    mode: Mode
    passed: bool | None  # null where it does not apply, or there are too few to tell


class Check(CheckResult):
    """The result of one of the gate's checks, with its figures and evidence."""

    value: float | None
    threshold: float | None
    code: str
    figures: dict[str, int | str | list[str]]
    evidence: list[int]  # the first few records at fault
    detail: NotRequired[str]  # the code in words, which no record holds


class Gate(TypedDict):
    """The gate's decision, with the policy and the checks behind it."""

    passed: bool  # no check that blocks has failed
    policy: str  # the SHA-256 of the policy file
    checks: list[Check]
    recorded: NotRequired[bool]  # in a view


class Factors(TypedDict):
    """What the operator configured for estimates. Without a factor there is no estimate."""

    wh_per_1k_tokens: float | None
    carbon_g_per_kwh: float | None


class Amount(TypedDict):
    """How much of one resource was used, and whether that was reported or estimated."""

    value: int | float | None
    basis: Literal["reported", "estimated", "unknown"]
    partial: bool  # some calls to models did not report it


class Resources(TypedDict):
    """The steps, tokens, money, energy and carbon that an episode used."""

    steps: int
    actions: int
    input_tokens: Amount
    output_tokens: Amount
    cost_usd: Amount
    energy_wh: Amount
    carbon_g: Amount
    factors: Factors


class Scores(Metrics):
    """The metrics of the evaluation that a packet cites."""

    index: int  # of the evaluation's record
    certified: bool


class Fault(Acted):
    """The step that a packet names as being at fault."""

    tool: str | None
    basis: Basis
    path: Basis
    signals: list[str]
    confidence: NotRequired[float | None]
    guessed: list[str]  # of the agent and the status, what the step's publisher guessed
    evidence: list[int]


class Attribution(TypedDict):
    """A packet's summary of who contributed and who was at fault."""

    agents: list[Share]  # those with the most steps
    other_agents: int
    fault: Fault | None


class Facts(TypedDict):
    """The permanent facts of one `packet` record."""

    method: int
    kind: Literal["outcome", "release"]  # of a finished episode, or of a result put to the gate
    head: int
    as_of: int  # the last record that bears on it, as in an evaluation
    outcome: Outcome
    gate: Gate
    resources: Resources
    evaluation: Scores | None
    attribution: Attribution | None
    concerns: NotRequired[list[ConcernFacts]]  # absent if no check for them was run


class GateAnswer(TypedDict):
    """The gate's answer on a result, from which the SDK makes a `Verdict`."""

    episode: str
    head: int
    index: int | None
    passed: bool
    gate: Gate


class PacketFound(TypedDict):
    """The record that holds a packet's facts or, while there is none, the facts themselves."""

    index: int | None
    facts: Facts | None  # only while no record holds them
