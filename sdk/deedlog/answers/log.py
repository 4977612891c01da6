"""The log and the ledger that keeps it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.receipts import Code

Json = dict[str, Any]  # what a publisher wrote, such as an event or its content


BEHIND_HEADER = "Deedlog-Behind"


class MayBeBehind(TypedDict):
    """An answer across episodes. `behind` names the followers whose latest work it may lack."""

    behind: NotRequired[list[str]]


class Paged(TypedDict):
    next: int | None  # give it as `after` to read on


class Problem(TypedDict):
    """An error, as RFC 9457 has it."""

    type: str
    title: str
    status: int
    detail: str


class RecordBytes(TypedDict):
    """`leaf`, `salt` and `content` are in base64. The last two are null once erased."""

    index: int
    event: NotRequired[Json]
    leaf: str
    salt: str | None
    content: str | None


class Records(Paged):
    records: list[RecordBytes]


class ProvenRecord(RecordBytes):
    proof: list[str]


class Bundle(TypedDict):
    v: int
    episode: str
    checkpoint: str
    head: str
    witnessed: list[Json]
    records: list[ProvenRecord]


class Consistency(TypedDict):
    old: int
    new: int
    proof: list[str]


class Rejection(TypedDict):
    number: int
    at: str
    source: str
    episode: str | None
    id: str | None
    reason: str
    code: Code | None  # null if release 1 refused the event


class Rejections(Paged):
    rejections: list[Rejection]


class Standing(TypedDict):
    """How far a witness has come."""

    name: str
    key: str
    size: int
    time: str | None
    age_seconds: float | None
    lag_seconds: float
    error: str | None


class Cosigned(TypedDict):
    witnesses: list[Standing]
    checkpoints: list[str]


class Instance(TypedDict):
    """One process of a service."""

    service: str
    name: str  # it ends in the process's id
    state: Literal["active", "standby", "silent"]
    position: int | None


class Status(TypedDict):
    origin: str
    access: Literal["open", "locked"]
    size: int
    followers: dict[str, int]
    down: list[str]
    stalled: dict[str, int]  # for how many seconds each has had work and made no progress
    failures: dict[str, list[int]]
    witnesses: list[Standing]
    instances: list[Instance]


class LogKey(TypedDict):
    key: str
    origin: str
    handovers: list[dict[str, str]]


class Health(TypedDict):
    status: Literal["ok"]


class Whoami(TypedDict):
    name: str | None
    source: str
    role: str | None
    expires: str | None
    rights: list[str]
