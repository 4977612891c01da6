"""The answers that describe the log and the ledger that keeps it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.receipts import Code

Json = dict[str, Any]  # what a publisher wrote, such as an event or its content


BEHIND_HEADER = "Deedlog-Behind"


class MayBeBehind(TypedDict):
    """An answer across episodes. `behind` names the followers whose latest work it may lack."""

    behind: NotRequired[list[str]]


class Paged(TypedDict):
    """An answer that is one page of a longer list."""

    next: int | None  # give it as `after` to read on


class Problem(TypedDict):
    """An error, as a problem document of RFC 9457."""

    type: str
    title: str
    status: int
    detail: str


class RecordBytes(TypedDict):
    """A record. `leaf`, `salt` and `content` are in base64; the last two are null once erased."""

    index: int
    event: NotRequired[Json]
    leaf: str
    salt: str | None
    content: str | None


class Records(Paged):
    """One page of the log's records."""

    records: list[RecordBytes]


class ProvenRecord(RecordBytes):
    """A record with the proof that it is in the log."""

    proof: list[str]


class Bundle(TypedDict):
    """An episode's records with their proofs, which can be verified offline."""

    v: int
    episode: str
    checkpoint: str
    head: str
    witnessed: list[Json]
    records: list[ProvenRecord]


class Consistency(TypedDict):
    """The proof that the log at one size extends the log at an earlier size."""

    old: int
    new: int
    proof: list[str]


class Rejection(TypedDict):
    """An event that the ledger refused, and the reason."""

    number: int
    at: str
    source: str
    episode: str | None
    id: str | None
    reason: str
    code: Code | None  # null if release 1 refused the event


class Rejections(Paged):
    """One page of the events that the ledger refused."""

    rejections: list[Rejection]


class Standing(TypedDict):
    """How much of the log a witness has cosigned, and when."""

    name: str
    key: str
    size: int
    time: str | None
    age_seconds: float | None
    lag_seconds: float
    error: str | None


class Cosigned(TypedDict):
    """The ledger's witnesses, and the checkpoints that they cosigned."""

    witnesses: list[Standing]
    checkpoints: list[str]


class Instance(TypedDict):
    """One process of a service."""

    service: str
    name: str  # it ends in the process's id
    state: Literal["active", "standby", "silent"]
    position: int | None


class Unplaced(TypedDict):
    """The traces whose spans are recorded but made no episode, for one reason."""

    reason: str
    looks_like_work: bool  # whether agents' work is likely to be among them
    traces: int
    trace: str  # the latest of them
    record: int  # one of its spans


class UndecidedScores(TypedDict):
    """The scores from which no outcome follows, since their scale or meaning is not known."""

    scores: int
    trace: str  # the trace of the latest
    record: int  # the span that holds it


class Status(TypedDict):
    """The state of a ledger, its followers, its witnesses and its processes."""

    origin: str
    access: Literal["open", "locked"]
    size: int
    followers: dict[str, int]
    down: list[str]
    stalled: dict[str, int]  # for how many seconds each has had work and made no progress
    failures: dict[str, list[int]]
    unplaced: list[Unplaced]
    undecided: UndecidedScores | None
    witnesses: list[Standing]
    instances: list[Instance]


class LogKey(TypedDict):
    """The log's current verifier key, and the handovers that led to it."""

    key: str
    origin: str
    handovers: list[dict[str, str]]


class Health(TypedDict):
    """The answer to a health check."""

    status: Literal["ok"]


class Whoami(TypedDict):
    """Who the ledger takes the caller to be, and what the caller may do."""

    name: str | None
    source: str
    role: str | None
    expires: str | None
    rights: list[str]
