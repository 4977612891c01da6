"""The answers that give figures over a period, and say what each agent records."""

from typing_extensions import TypedDict

from deedlog.answers.episodes import Acted, Located
from deedlog.answers.evaluation import Estimate
from deedlog.answers.log import Json, MayBeBehind
from deedlog.answers.packets import BadRead

Counts = dict[str, int]
Row = dict[str, int | str]  # a name, and counts


class Volume(TypedDict):
    """How many episodes, records and steps a period holds."""

    episodes: int
    finished: int  # by an end, or by a review's verdict
    ended: int
    records: int
    signed: int
    steps: int
    dropped: int
    outcomes: Counts
    days: list[Row]


class Gates(TypedDict):
    """How the release gate decided over a period."""

    passed: int
    failed: int
    released: int
    refused: int
    checks: list[Json]
    policies: Counts
    listed: list[Json]


class CohortRate(Estimate):
    """The success rate of one cohort."""

    name: str
    ok: int


class Fairness(TypedDict):
    """The success rates of cohorts, and the gap between them."""

    gap: float | None
    cohorts: list[CohortRate]
    too_few: int


class Consumed(TypedDict):
    """How much of one resource was reported or estimated over a period."""

    reported: float | None
    estimated: float | None
    episodes: Counts


class Oversight(TypedDict):
    """How many reviews a period holds, and how many people gave."""

    reviews: Counts
    by_people: int
    episodes_reviewed: int


class Filing(Located):
    """One appeal or incident, and whether it is still open."""

    recorded_at: str
    open: bool


class Filings(TypedDict):
    """The appeals, or the incidents, of a period."""

    filed: int
    open: int
    listed: list[Filing]
    omitted: int


class Erasures(TypedDict):
    """How much was erased in a period, and why."""

    erasures: int
    records: int
    causes: list[Row]


class PeriodFigures(TypedDict):
    """All the figures that a report gives for a period."""

    scope: dict[str, int | str | None]
    volume: Volume
    gates: Gates
    parity: Fairness
    resources: dict[str, Consumed]
    oversight: Oversight
    appeals: Filings
    incidents: Filings
    erasures: Erasures
    keeping: dict[str, int | None]


class Requirement(TypedDict):
    """A topic that regulations and standards cover, and the ledger's evidence on it."""

    topic: str
    eu_ai_act: str
    nist_ai_rmf: str
    iso_42001: str
    evidence: str
    missing: list[str]
    outside_the_ledger: str


class Surveyed(PeriodFigures, MayBeBehind):
    """A period's figures, with the checkpoint at which they were taken."""

    checkpoint: str


class Report(Surveyed):
    """A period's figures, set against the requirements of regulations and standards."""

    origin: str
    size: int
    as_of: str
    requirements: list[Requirement]
    caveat: str


class Undeclared(TypedDict):
    """Something that an agent used but never declared."""

    kind: str
    name: str | None
    uses: int
    example: Acted


class AgentReadiness(TypedDict):
    """What one agent records, and what it used without declaring it."""

    name: str
    declaration: int | None
    episodes: int
    records: dict[str, bool]
    counts: dict[str, Counts]
    undeclared: list[Undeclared]
    bad_reads: list[BadRead]
    omitted: int


class Readiness(MayBeBehind):
    """What each agent records in the latest episodes."""

    size: int
    episodes: int
    complete: bool
    agents: list[AgentReadiness]
