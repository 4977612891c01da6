"""What many episodes show: groups of failures, comparisons, and what waits for a person."""

from typing import Literal

from typing_extensions import TypedDict

from deedlog.answers.evaluation import Estimate
from deedlog.answers.log import MayBeBehind, Paged

ClockName = Literal["recorded", "event"]
Dimension = Literal["model", "version", "prompt", "environment", "week"]
Named = Literal["agent", "role", "team", "tool", "task"]
WaitKind = Literal["appeal", "incident", "gate", "uncertain", "stale"]


class TrendPoint(TypedDict):
    since: str
    count: int
    finished: int  # all episodes of that day or week


class FailureGroup(TypedDict):
    id: str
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
    episodes: int
    running: int
    failures: int
    unclear: int  # of the failures, those with no clear suspect


class Failures(Census):
    groups: list[FailureGroup]
    omitted: int  # failures in groups that did not fit
    trend_by: Literal["day", "week"]


class Compared(TypedDict):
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
    by: Dimension
    rows: list[Compared]
    changes: list[Change]
    omitted: int


class Waiting(TypedDict):
    episode: str
    kind: WaitKind
    since: str
    index: int  # the record that asks for a person
    event: str  # its id; a review answers an appeal or incident by naming that


class InboxPage(Paged, MayBeBehind):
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
    notices: list[Notice]


class KnownNames(TypedDict):
    some: list[str]  # the first by their spelling
    equal: list[str]  # to the typed name, but for case and spaces; only itself if it is known
    holding: list[str]  # those that it is a part of


class TeamFigures(TypedDict):
    outcomes: list[tuple[str, str, int]]  # a team or "", an outcome or "running", and episodes
    failures: dict[str, int]  # by the team at fault
    unclear: int
    waiting: dict[str, int]
