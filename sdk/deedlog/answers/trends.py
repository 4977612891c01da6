"""The answers about many episodes: groups of failures, comparisons, and what waits for a person."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.evaluation import Estimate
from deedlog.answers.log import MayBeBehind, Paged

ClockName = Literal["recorded", "event"]
Dimension = Literal["model", "version", "prompt", "environment", "week"]
Named = Literal["agent", "role", "team", "tool", "task"]
WaitKind = Literal["appeal", "incident", "gate", "uncertain", "stale", "concern"]


class TrendPoint(TypedDict):
    """How many failures of one group a day or week holds."""

    since: str
    count: int
    finished: int  # all episodes of that day or week


class FailureGroup(TypedDict):
    """A group of like failures, or of runs with like concerns, with its trend."""

    id: str
    concern: bool  # true for a group of concerns, whose `kind` is theirs
    agent: str | None
    role: str | None
    team: str | None
    tool: str | None
    kind: str
    clear: bool  # false for the failures that have no clear suspect
    message: str | None  # the latest one's
    count: int
    recorded: int  # those whose fault is; the rest of a clear group are inferred
    first: str
    last: str
    new: bool
    direction: Literal["up", "down"] | None  # only where chance does not explain it
    trend: list[TrendPoint]
    episodes: list[str]  # the latest; `GET /v1/episodes?failure=ID` has all


class Census(MayBeBehind):
    """How many episodes an answer covers, and how many of them run or have failed."""

    episodes: int
    running: int
    failures: int
    unclear: int  # of the failures, those with no clear suspect
    concerned: int  # episodes with an open or confirmed concern, whether or not they failed


class Failures(Census):
    """The failures of many episodes, in groups."""

    groups: list[FailureGroup]  # those of failures, and then those of concerns
    omitted: int  # failures in groups that did not fit
    omitted_concern_groups: int
    trend_by: Literal["day", "week"]


class Compared(TypedDict):
    """One row of a comparison: the figures of one model, version, prompt, environment or week."""

    name: str | None
    first: str
    last: str
    episodes: int
    running: int  # the figures below leave these out
    successes: int
    failures: int
    success_rate: Estimate  # among known outcomes
    failure_rate: Estimate
    tokens: float | None
    tokens_per_episode: Estimate
    cost_usd: float | None  # in all
    cost_basis: Literal["reported", "estimated", "unknown"]
    unpriced: int  # episodes with tokens that have no price
    cost_usd_per_episode: Estimate
    seconds: float | None  # the mean
    seconds_per_episode: Estimate


Measure = Literal["failure_rate", "tokens", "cost_usd", "seconds"]
Change = TypedDict(
    "Change",
    {
        "measure": Measure,
        "from": str,
        "to": str,
        "at": str,
        "direction": Literal["up", "down"],
        "before": Estimate,
        "after": Estimate,
        "p": float,  # corrected for the number of comparisons
    },
)


class Comparison(MayBeBehind):
    """The rows of a comparison, and the changes between them that chance does not explain."""

    by: Dimension
    rows: list[Compared]
    changes: list[Change]
    omitted: int


class OpenConcern(TypedDict):
    """The kind of a concern that waits for a reviewer, and the agent with whom it began."""

    kind: str
    agent: str | None


class Waiting(TypedDict):
    """Something in an episode that waits for a person."""

    episode: str
    kind: WaitKind
    since: str
    index: int  # the record that asks for a person
    event: str  # its id; a review answers an appeal or incident by naming that
    concerns: NotRequired[list[OpenConcern]]  # of the kind `concern`


class InboxPage(Paged, MayBeBehind):
    """One page of what waits for a person."""

    waiting: list[Waiting]
    counts: dict[str, int]


class Notice(TypedDict):
    """Something that a person should hear of. It holds no content."""

    id: str
    topic: str  # `failure`, `change`, or a kind of the inbox
    text: str
    path: str  # of its page
    covers: list[str]  # the ids of notices that would say the same


class Notices(MayBeBehind):
    """The notices that a person should hear of."""

    notices: list[Notice]


class KnownNames(TypedDict):
    """The names that the ledger knows, as they compare with a typed name."""

    some: list[str]  # the first by their spelling
    equal: list[str]  # to the typed name, but for case and spaces; only itself if it is known
    holding: list[str]  # those that it is a part of


class TeamFigures(TypedDict):
    """The outcomes, failures and waiting items of each team."""

    outcomes: list[tuple[str, str, int]]  # a team or "", an outcome or "running", and episodes
    failures: dict[str, int]  # by the team at fault
    unclear: int
    waiting: dict[str, int]
