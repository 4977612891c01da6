"""Figures over a period, and what each agent records."""

from typing_extensions import TypedDict

from deedlog.answers.episodes import Acted, Located
from deedlog.answers.evaluation import Estimate
from deedlog.answers.log import Json, MayBeBehind
from deedlog.answers.packets import BadRead

Counts = dict[str, int]
Row = dict[str, int | str]  # a name, and counts


class Volume(TypedDict):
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
    passed: int
    failed: int
    released: int
    refused: int
    checks: list[Json]
    policies: Counts
    listed: list[Json]


class CohortRate(Estimate):
    name: str
    ok: int


class Fairness(TypedDict):
    gap: float | None
    cohorts: list[CohortRate]
    too_few: int


class Consumed(TypedDict):
    reported: float | None
    estimated: float | None
    episodes: Counts


class Oversight(TypedDict):
    reviews: Counts
    by_people: int
    episodes_reviewed: int


class Filing(Located):
    recorded_at: str
    open: bool


class Filings(TypedDict):
    filed: int
    open: int
    listed: list[Filing]
    omitted: int


class Erasures(TypedDict):
    erasures: int
    records: int
    causes: list[Row]


class PeriodFigures(TypedDict):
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
    topic: str
    eu_ai_act: str
    nist_ai_rmf: str
    iso_42001: str
    evidence: str
    missing: list[str]
    outside_the_ledger: str


class Surveyed(PeriodFigures, MayBeBehind):
    checkpoint: str


class Report(Surveyed):
    origin: str
    size: int
    as_of: str
    requirements: list[Requirement]
    caveat: str


class Undeclared(TypedDict):
    kind: str
    name: str | None
    uses: int
    example: Acted


class AgentReadiness(TypedDict):
    name: str
    declaration: int | None
    episodes: int
    records: dict[str, bool]
    counts: dict[str, Counts]
    undeclared: list[Undeclared]
    bad_reads: list[BadRead]
    omitted: int


class Readiness(MayBeBehind):
    size: int
    episodes: int
    complete: bool
    agents: list[AgentReadiness]
