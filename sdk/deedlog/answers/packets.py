"""The answers that give the five views of a packet. A list of integers names records."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypedDict

from deedlog.answers.attribution import Opinion, Quote
from deedlog.answers.concerns import ConcernOutline
from deedlog.answers.episodes import Acted, Basis, Outcome
from deedlog.answers.gate import Attribution, Check, CheckResult, Gate, Resources, Scores
from deedlog.answers.log import Bundle, Json


class Derived(TypedDict):
    """What the episode implies about an event, beyond what the event's record holds."""

    role: str | None
    team: str | None
    person: bool
    after: list[dict[str, str | bool]]
    recovery: dict[str, int | str | bool] | None
    undeclared: bool


class Claim(TypedDict, total=False):
    """An event's fields as its record holds them. Those that it lacks are left out."""

    record: Required[int]
    id: Required[str]
    type: Required[str]
    derived: Required[Derived]
    status: Literal["ok", "error"]
    agent: str
    on_behalf_of: str
    name: str
    error_type: str
    time: str
    task: str
    kind: str
    owner: str
    version: str
    model: str
    confidence: float
    score: float
    steps: list[str]
    to: list[str]
    tools: list[str]
    policies: list[str]
    inferred: list[str]
    used: list[dict[str, str]]
    generated: list[dict[str, str]]
    cites: list[dict[str, str]]
    usage: dict[str, float]
    data: Json
    erased: bool


class ArtifactUse(TypedDict):
    """An artifact, and the records that used, generated or cited it."""

    id: str
    sha256: str | None
    used: NotRequired[list[int]]
    generated: NotRequired[list[int]]
    cites: NotRequired[list[int]]


class BadRead(TypedDict):
    """A read of a memory whose writing step or episode a review rejected."""

    artifact: str
    read: Acted
    written: Acted
    review: int
    judged: Literal["step", "episode"]
    basis: Basis


class MemoryUse(TypedDict):
    """The records that read or wrote memory, and the reads that were unsound."""

    reads: list[int]
    writes: list[int]
    bad_reads: list[BadRead]


class Ending(TypedDict):
    """How an episode ended, with its evaluation and attribution."""

    status: Outcome
    verdict: int | None
    end: Claim | None
    confidence: dict[str, float] | None
    evaluation: Scores | None
    attribution: Attribution | None
    opinion: NotRequired[Opinion | None]  # a judge's, which has a record of its own


class Links(TypedDict):
    """The links from a packet to those of its team, its agents and upstream episodes."""

    team: str
    agents: list[dict[str, str | list[str]]]
    upstream: list[dict[str, str | list[int]]]


class PacketConcern(ConcernOutline):
    """A concern that a packet records. Only the developer's view has its reason and passages."""

    reason: NotRequired[str]
    quotes: NotRequired[list[Quote]]


class Packet(TypedDict):
    """The packet of a team, or of one agent."""

    v: int
    episode: str
    agent: str | None
    head: int
    signature: dict[str, int | str | None] | None
    intent: Claim | None
    plan: dict[Literal["plans", "decisions"], list[int]]
    evidence: list[ArtifactUse]
    memory: MemoryUse
    tools: dict[Literal["calls", "errors"], list[int]]
    policies: list[int]
    fairness: Check | None
    outcome: Ending
    concerns: NotRequired[list[PacketConcern]]
    resources: Resources
    reviews: list[Claim]
    open_requests: list[int]
    releases: list[dict[str, int | bool]]
    declarations: list[Json]
    trace: list[Claim]
    links: Links
    custody: NotRequired[dict[str, int | str | bool | None]]


class Saying(TypedDict):
    """A statement in plain words, with the records that support it."""

    text: str
    records: list[int]


class Plain(TypedDict):
    """A packet in plain words, for the person whom the episode affects."""

    episode: str
    agent: str | None
    outcome: Outcome
    summary: Saying
    why: list[Saying]
    how: list[Saying]
    meaning: list[Saying]
    appeal: list[Saying]


class Public(TypedDict):
    """Counts over the latest finished episodes. Null means suppressed."""

    smallest_group: int
    episodes: int | None
    outcomes: dict[str, int | None]
    gates: dict[str, int | None]
    cohorts: list[dict[str, int | str | None]]


class OpenGate(TypedDict):
    """The gate's decision without its figures, as users and the public see it."""

    passed: bool
    recorded: bool
    checks: list[CheckResult]


class UserView(TypedDict):
    """A packet as the affected person sees it."""

    view: Literal["user"]
    packet: Plain
    gate: OpenGate


class PublicView(TypedDict):
    """A packet as the public sees it: counts alone."""

    view: Literal["public"]
    packet: Public
    gate: OpenGate


class WholeView(TypedDict):
    """A whole packet, as a developer or a regulator sees it."""

    view: Literal["developer", "regulator"]
    packet: Packet
    gate: Gate


class AuditorView(Bundle):
    """A whole packet with the bundle that proves it."""

    view: Literal["auditor"]
    packet: Packet
    gate: Gate


PacketView = UserView | PublicView | WholeView | AuditorView
