"""A ledger's rules, and what came of changing them."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.log import Json


class Enacted(TypedDict, total=False):
    """The record of the act. There is none after a dry run."""

    id: str
    index: int


class KeyChange(Enacted, total=False):
    key: str
    name: str
    agent: str
    service: str
    relay: str


class KnownKey(TypedDict):
    kind: str
    name: str
    key: str
    registered: int
    revoked: int | None


class Keys(TypedDict):
    keys: list[KnownKey]


class ThresholdsInForce(TypedDict):
    thresholds: dict[str, float]
    index: int


class RetentionPeriod(Enacted):
    seconds: int | None
    expired: NotRequired[int]


class ActOnRecord(TypedDict):
    """What comes from the act's content is left out once that is erased."""

    id: str
    index: int
    at: str
    by: str
    reason: NotRequired[str]


class LegalHold(ActOnRecord):
    kind: Literal["episode", "subject", "period"]
    episode: NotRequired[str]
    subjects: NotRequired[list[str]]
    since: NotRequired[str]
    until: NotRequired[str]
    released: NotRequired[int | None]
    known: NotRequired[bool | None]  # whether the log has the episode


class LegalHolds(TypedDict):
    holds: list[LegalHold]


class Released(Enacted):
    hold: str


class Retired(ActOnRecord):
    data: Literal["keep", "erase"]
    successor: NotRequired[str]
    totals: Json
    erased: NotRequired[int]
    held: NotRequired[int]
    pending: NotRequired[list[str]]


class EpisodeErased(TypedDict):
    episode: str
    count: int
    whole: bool


class Withheld(TypedDict):
    hold: str
    count: int
    indexes: list[tuple[int, int]]


class Erased(TypedDict):
    dry_run: bool
    size: int
    count: int
    indexes: list[tuple[int, int]]
    episodes: list[EpisodeErased]
    held: list[Withheld]
    envelopes: list[tuple[int, int]]
    shared_traces: list[str]
    records: NotRequired[list[Json]]
    erasures: NotRequired[list[int]]
    pending: NotRequired[list[str]]  # where the content may still be
