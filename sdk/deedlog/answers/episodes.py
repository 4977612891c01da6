"""The answers that describe episodes, and where their events came from and went."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.log import Json, MayBeBehind, Paged
from deedlog.receipts import Receipt

Outcome = Literal["ok", "error", "unknown"]
State = Literal["open", "stale", "ended"]
Basis = Literal["recorded", "inferred"]
OutcomeBasis = Literal["declared", "raised", "score", "rule", "review"]


class Located(TypedDict):
    """An event's episode, id and index in the log."""

    episode: str
    event: str
    index: int


class Acted(Located):
    """An event's place in the log, and its agent."""

    agent: str | None


class Decided(TypedDict):
    """What decided an episode's outcome."""

    outcome_basis: OutcomeBasis | None
    outcome_by: str | None  # the score, the rule or the reviewer


class Summary(Decided):
    """An episode's outcome, participants, counts and times."""

    episode: str
    outcome: Outcome
    state: State
    certified: bool | None  # null while the evaluator has yet to record an evaluation that is due
    concerns: list[str]  # the kinds of its open and confirmed concerns, as last evaluated
    task: str | None
    task_basis: Basis | None
    agents: list[str]
    roles: list[str]
    teams: list[str]
    steps: int
    failures: int
    usage: dict[str, float]
    first: int
    head: int
    first_recorded_at: str
    last_recorded_at: str
    began: str  # by its sender's clock, or else when it was first recorded
    seconds: float | None


class Blamed(Acted):
    """The step at which an episode's failure is held to have begun."""

    role: str | None
    team: str | None
    tool: str | None
    kind: str
    basis: Basis


class Listed(Summary):
    """An episode's summary as a list shows it, with its labels, fault and cost."""

    labels: dict[str, list[str]]
    fault: Blamed | None  # of a failure with a clear suspect
    failure: str | None  # its group in `GET /v1/failures`, if it counts as a failure
    cost_usd: float | None
    cost_basis: Literal["reported", "estimated", "unknown"]


class Summaries(Paged, MayBeBehind):
    """One page of a list of episodes."""

    episodes: list[Listed]
    total: NotRequired[int]


class Oddity(TypedDict):
    """An irregularity that was found among an episode's events."""

    kind: str
    event: str
    other: dict[str, str]


class Unread(TypedDict):
    """Something in a trace or a file that looked like agents' work, and was not understood."""

    where: str
    what: str


class Detail(Summary):
    """An episode's summary, with its events and the conclusions about it."""

    events: list[Json]
    conclusions: list[Json]
    inferences: list[Json]  # links to other episodes, and a judge's opinions
    findings: list[Oddity]
    unread: list[Unread]
    inferred_agents: list[str]  # whose name is a guess in every step, such as a service's
    labels: dict[str, list[str]]  # by model, version, prompt and environment


class Match(TypedDict):
    """An episode that holds a sought text, and the records that hold it."""

    episode: str
    matches: int
    first: int
    recorded_at: str
    records: list[int]
    events: list[str]


class Matches(Paged):
    """One page of the episodes that hold a sought text."""

    episodes: list[Match]


class Spans(Paged):
    """One page of recorded spans."""

    spans: list[Json]


class Placed(TypedDict):
    """The episode in which each trace was placed."""

    episodes: dict[str, str | None]  # by trace
    requests: dict[str, list[str]]  # by trace, the further episodes of a job with several requests
    unread: dict[str, int]  # by episode, how many of its spans were not understood


class Reread(TypedDict):
    """The result of reading recorded spans again."""

    traces: int  # how many were read
    corrected: dict[str, int]  # by episode, the events that were recorded
    erased: list[str]  # the episodes that stay as they are, since some of their spans are erased
    next: str | None


class Reached(TypedDict):
    """A node that a lineage reached: an event, a version of an artifact, or a gap."""

    iri: str
    kind: Literal["event", "artifact", "gap"]
    episode: str | None
    event: str | None
    index: NotRequired[int | None]
    artifact: NotRequired[str]
    sha256: NotRequired[str | None]
    type: NotRequired[str]
    name: NotRequired[str | None]
    status: NotRequired[str | None]
    error_type: NotRequired[str | None]
    agent: NotRequired[str | None]
    role: NotRequired[str | None]
    team: NotRequired[str | None]
    on_behalf_of: NotRequired[str | None]
    inferred: NotRequired[list[str]]
    depth: int
    basis: Basis


class Lineage(TypedDict):
    """What an artifact came from, or what it went on to reach."""

    artifact: str
    direction: Literal["forward", "backward"]
    agents: list[str]
    teams: list[str]
    episodes: list[str]
    artifacts: list[str]
    events: list[Reached]
    versions: list[Reached]
    gaps: list[Reached]
    links: list[dict[str, str]]
    truncated: bool


class Reviewed(TypedDict):
    """The receipt for a recorded review."""

    episode: str
    id: str
    status: Literal["recorded", "duplicate"]
    index: int
    leaf_hash: str
    reason: None
    code: None
    checkpoint: str
    for_customer: NotRequired[
        str
    ]  # of an answer to an appeal: its reason, as the customer reads it


class SparqlResults(TypedDict):
    """The results of a SELECT or ASK query, as SPARQL JSON."""

    head: dict[str, list[str]]
    results: NotRequired[dict[Literal["bindings"], list[dict[str, dict[str, str]]]]]
    boolean: NotRequired[bool]


class NamedQueries(Paged):
    """One page of the named SPARQL queries that the ledger offers."""

    queries: list[
        dict[str, str | list[str]]
    ]  # each with its name, description, parameters and query
    prefixes: dict[str, str]


class ReceiptList(TypedDict):
    """The receipts for a list of events."""

    receipts: list[Receipt]
