"""The facts of a `packet` record: references, figures and gate results, and never content."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.attribution import Share
from deedlog.answers.episodes import Acted, Basis, Outcome
from deedlog.answers.evaluation import Metrics

Mode = Literal["block", "warn"]


class CheckResult(TypedDict):
    name: str
    mode: Mode
    passed: bool | None  # null where it does not apply, or there are too few to tell


class Check(CheckResult):
    value: float | None
    threshold: float | None
    code: str
    figures: dict[str, int | str | list[str]]
    evidence: list[int]  # the first few records at fault
    detail: NotRequired[str]  # the code in words, which no record holds


class Gate(TypedDict):
    passed: bool  # no check that blocks has failed
    policy: str  # the SHA-256 of the policy file
    checks: list[Check]
    recorded: NotRequired[bool]  # in a view


class Factors(TypedDict):
    """What the operator configured for estimates. Without a factor there is no estimate."""

    wh_per_1k_tokens: float | None
    carbon_g_per_kwh: float | None


class Amount(TypedDict):
    value: int | float | None
    basis: Literal["reported", "estimated", "unknown"]
    partial: bool  # some calls to models did not report it


class Resources(TypedDict):
    steps: int
    actions: int
    input_tokens: Amount
    output_tokens: Amount
    cost_usd: Amount
    energy_wh: Amount
    carbon_g: Amount
    factors: Factors


class Scores(Metrics):
    index: int  # of the evaluation's record
    certified: bool


class Fault(Acted):
    tool: str | None
    basis: Basis
    path: Basis
    signals: list[str]
    confidence: NotRequired[float | None]
    guessed: list[str]  # of the agent and the status, what the step's publisher guessed
    evidence: list[int]


class Attribution(TypedDict):
    agents: list[Share]  # those with the most steps
    other_agents: int
    fault: Fault | None


class Facts(TypedDict):
    method: int
    kind: Literal["outcome", "release"]  # of a finished episode, or of a result put to the gate
    head: int
    as_of: int  # the last record that bears on it, as in an evaluation
    outcome: Outcome
    gate: Gate
    resources: Resources
    evaluation: Scores | None
    attribution: Attribution | None


class GateAnswer(TypedDict):
    """What a `Verdict` is made from."""

    episode: str
    head: int
    index: int | None
    passed: bool
    gate: Gate


class PacketFound(TypedDict):
    index: int | None
    facts: Facts | None  # only while no record holds them
