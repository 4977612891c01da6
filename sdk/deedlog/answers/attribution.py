"""The answers that say who contributed to a result, who answers for it, and who was at fault."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.concerns import ConcernOutline
from deedlog.answers.episodes import Acted, Basis, Located, Outcome
from deedlog.answers.evaluation import Estimate
from deedlog.answers.trends import Census

How = Literal["given", "observed", "copied", "computed", "altered", "unsourced"]
FailureKind = Literal[
    "altered", "invented", "call", "tool", "code", "error", "rejected", "policy", "citation",
    "departure", "loop", "input", "concern", "assumed", "unclear",
]  # fmt: skip
Trouble = Literal["target", "outcome", "failure", "died", "assumed", "open"]
NOTHING_SINGLED_OUT = "Nothing in the record singles out a step."
# The signals that say only where a step stands in the run, and not that anything is wrong with it.
_POSITIONS = frozenset({"last step", "position", "gave the result", "not found"})
_LEAST_CONFIDENCE = 0.25


def is_weak(signals: Sequence[str], confidence: float | None) -> bool:
    """Whether a suspect is only a place to read: it has no sign, or one that seldom tells."""
    is_long_shot = confidence is not None and confidence < _LEAST_CONFIDENCE
    return _POSITIONS.issuperset(signals) or (
        is_long_shot and not {"judge", "concern"} & {*signals}
    )


class StepAt(Acted):
    """A step, with its place in the log and who took it."""

    type: str
    role: str | None
    team: str | None
    tool: str | None


class Quote(TypedDict):
    """A passage quoted from an event. `at` is a JSON pointer into the event's `data`."""

    episode: str
    event: str
    at: str
    text: str
    value: NotRequired[str]  # the value in it that is at issue, as written


class ReportedConcern(ConcernOutline):
    """A sign that a run went wrong, with the passages that show it, unless those are erased."""

    reason: str
    quotes: list[Quote]


class Suspicion(StepAt):
    """A step that is suspected of causing a failure, with the evidence against it."""

    basis: Basis
    confidence: float | None  # of an inferred one, the chance that it is the step at fault
    kind: FailureKind
    quotes: list[Quote]
    signals: list[str]
    reason: str
    detail: str | None
    cause: Literal["tool", "caller"] | None
    weak: bool
    guessed: list[str]
    path: Basis
    evidence: list[int]


class Likelihood(TypedDict):
    """The chance that one agent, role or team is at fault."""

    name: str | None
    confidence: float


class Odds(TypedDict):
    """The chance that each agent, role and team is at fault, over all steps, listed or not."""

    agents: list[Likelihood]
    roles: list[Likelihood]
    teams: list[Likelihood]


class _Held(StepAt):
    """The members of `ValueHop` whose names Python allows in a class."""

    value: str  # as this step wrote it
    how: How
    note: str | None  # the calculation, or the kind of slip
    quotes: list[Quote]


_From = TypedDict("_From", {"from": str | None})


class ValueHop(_Held, _From):
    """A step that held a value. How it came by it is always inferred."""


class ValueLineage(TypedDict):
    """Where a value came from, and the steps that held or altered it."""

    value: str
    source: ValueHop
    hops: list[ValueHop]
    became: list[ValueHop]  # where a step altered it into another value
    omitted: dict[str, int]


class Harmed(StepAt):
    """A step that failed, and how it was recovered from if it was."""

    kind: str
    error_type: str | None
    how: NotRequired[str]
    basis: NotRequired[Basis]
    by: NotRequired[Acted]


class Measured(StepAt):
    """A counterfactual's result. The members before `effect` are as its publisher wrote them."""

    kind: Any
    action: Any
    method: Any
    low: Any
    high: Any
    replays: Any
    effect: float
    by: str | None
    record: int


class Portion(TypedDict):
    """The figures that measure a contribution to a result."""

    steps: int
    share: float
    dependence: float


class Share(Portion):
    """The contribution of one agent, role or team to a result."""

    name: str | None


class PartyShare(Portion):
    """The contribution of an agent in one role and team."""

    agent: str | None
    role: str | None
    team: str | None


class ToolShare(TypedDict):
    """The contribution of one tool to a result."""

    name: str | None
    steps: int
    failures: int
    share: float


class Contribution(TypedDict):
    """The contributions to a result, by agent, role, team and tool."""

    agents: list[Share]
    roles: list[Share]
    teams: list[Share]
    parties: list[PartyShare]
    tools: list[ToolShare]


class Authored(Located):
    """An event, with what its signature shows about its author."""

    signed: bool  # by the agent's own registered key
    authorship: str


class Declared(TypedDict):
    """What an agent's declaration says about it."""

    kind: str | None
    owner: str | None
    version: str | None
    declaration: int | None


class Principal(Declared):
    """An agent or person for whom another acts."""

    name: str | None
    role: str | None
    team: str | None


class Mandate(Authored):
    """One link in the chain of authority from an agent to its principal."""

    agent: str
    principal: Principal
    via: str
    basis: Basis


class Approval(Authored):
    """A recorded approval of a step."""

    by: str | None
    name: str | None
    of: str


class Choice(StepAt):
    """A step that chose among alternatives, with those that it rejected."""

    chosen: str | None
    rationale: str | None
    rejected: list[str]
    path: Basis


class Accountability(StepAt, Authored, Declared):
    """Who answers for a step: its author, their principals, and who approved it."""

    source: str
    relayed_for: str | None
    key: str | None
    chain: list[Mandate]
    chain_cut: bool
    asked_by: Principal | None
    approvals: list[Approval]
    alternatives: list[Choice]


class Interplay(TypedDict):
    """A kind of interaction, and the agents that took part in it."""

    kind: str
    agents: list[str | None]
    settled_by: NotRequired[str | None]


class Pattern(Interplay):
    """An interaction between agents that was found in one episode."""

    episode: str
    event: str
    evidence: list[int]
    handoffs: NotRequired[int]
    to: NotRequired[str]


class Aim(TypedDict):
    """The event or artifact that an attribution is about."""

    episode: str
    event: str | None
    index: int | None
    artifact: str | None


class Coverage(TypedDict):
    """How much of the target's history an attribution examined."""

    steps: int
    episodes: list[str]
    depth: int
    cut: bool
    beyond: list[str]
    erased: int
    linked: NotRequired[bool]  # false while links between episodes are still being inferred


class PathStep(Located):
    """One step on the path between a fault and the target."""

    inferred: bool


class Opinion(TypedDict):
    """A judge model's opinion on which step was at fault."""

    model: str
    used: bool
    note: str
    episode: NotRequired[str]
    event: NotRequired[str]
    opinion: NotRequired[str]
    choices: NotRequired[list[dict[str, str]]]  # each with `episode`, `event` and `opinion`
    index: NotRequired[int]  # of its record


class EpisodeAttribution(Contribution):
    """The contributions to one episode's result, who answers for it, and any fault."""

    episode: str
    outcome: Outcome
    head: int
    verdict: int | None
    target: Aim
    cone: Coverage
    accountability: Accountability | None
    concerns: list[ReportedConcern]
    trouble: Trouble | None
    fault: Suspicion | None
    seen: Suspicion | None
    note: str | None
    suspects: list[Suspicion]
    odds: Odds
    altered: list[ValueHop]
    fault_path: list[PathStep]
    recovered: list[Harmed]
    unrecovered: list[Harmed]
    counterfactuals: list[Measured]
    patterns: list[Pattern]
    missing: list[dict[str, str]]
    omitted: dict[str, int]
    judge: NotRequired[Opinion]


class ConcernReviews(TypedDict):
    """What reviewers made of the concerns of one kind."""

    kind: str
    confirmed: int
    dismissed: int
    confirmed_rate: Estimate


class ReviewerAgreement(TypedDict):
    """How often attribution, made just before a reviewer rejected a step, had named that step."""

    episodes: int
    step: Estimate
    step_in_three: Estimate
    agent: Estimate
    confidence: float | None  # the mean that was stated for the first suspect
    missed: list[str]  # episodes in which the step was not among the first three
    concerns: list[ConcernReviews]
    complete: bool


class Conduct(TypedDict):
    """The figures of one agent, role, team or tool over many episodes."""

    name: str | None
    episodes: int
    steps: int
    errors: int
    failures_originated: int
    originated_recorded: int
    originated_inferred: int
    named_by_judge: int
    fault_rate: Estimate
    repair_rate: Estimate
    harm_rate: Estimate
    recoveries: int
    recoveries_inferred: int
    tokens: float | None
    tokens_per_episode: Estimate
    cost_usd: float | None
    cost_usd_per_episode: Estimate
    cost_usd_estimated: float | None  # beside `cost_usd`, for calls that reported none


Handoffs = TypedDict(
    "Handoffs", {"from": str | None, "to": str | None, "delegations": int, "messages": int}
)


class Recurring(Interplay):
    """An interaction between agents, counted over many episodes."""

    count: int
    examples: list[dict[str, str]]


class AttributionAcross(Census):
    """Attribution over many episodes, by agent, role, team or tool."""

    level: str
    elsewhere: int  # failures that began at a step with no row: by tool, at one that is no call
    outcomes: dict[str, int]
    rows: list[Conduct]
    handoffs: list[Handoffs]
    patterns: list[Recurring]
    omitted: dict[str, int]
    complete: bool
    oldest: str | None
