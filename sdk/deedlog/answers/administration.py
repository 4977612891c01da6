"""The answers that give a ledger's rules, and the results of changing them."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deedlog.answers.log import Json


class Enacted(TypedDict, total=False):
    """The record that an administrative act wrote. There is none after a dry run."""

    id: str
    index: int


class KeyChange(Enacted, total=False):
    """The result of registering, revoking or rotating a key."""

    key: str
    name: str
    agent: str
    service: str
    relay: str


class KnownKey(TypedDict):
    """A key that the ledger has known, with its registration and any revocation."""

    kind: str
    name: str
    key: str
    registered: int
    revoked: int | None


class Keys(TypedDict):
    """Every key that the ledger has known."""

    keys: list[KnownKey]


class ThresholdsInForce(TypedDict):
    """The ledger's current thresholds, and the record that set them."""

    thresholds: dict[str, float]
    index: int


class RetentionPeriod(Enacted):
    """How long the ledger keeps content before it erases it."""

    seconds: int | None
    expired: NotRequired[int]


class ActOnRecord(TypedDict):
    """A recorded administrative act.

    What comes from its content is left out once that is erased.
    """

    id: str
    index: int
    at: str
    by: str
    reason: NotRequired[str]


class LegalHold(ActOnRecord):
    """A legal hold, which stops the erasure of an episode, a subject or a period."""

    kind: Literal["episode", "subject", "period"]
    episode: NotRequired[str]
    subjects: NotRequired[list[str]]
    since: NotRequired[str]
    until: NotRequired[str]
    released: NotRequired[int | None]
    known: NotRequired[bool | None]  # whether the log has the episode


class LegalHolds(TypedDict):
    """A list of the ledger's legal holds."""

    holds: list[LegalHold]


class Released(Enacted):
    """The result of releasing a legal hold."""

    hold: str


class Retired(ActOnRecord):
    """The result of retiring a ledger."""

    data: Literal["keep", "erase"]
    successor: NotRequired[str]
    totals: Json
    erased: NotRequired[int]
    held: NotRequired[int]
    pending: NotRequired[list[str]]


class EpisodeErased(TypedDict):
    """How much of one episode an erasure covers."""

    episode: str
    count: int
    whole: bool


class Withheld(TypedDict):
    """The records that one legal hold keeps from an erasure."""

    hold: str
    count: int
    indexes: list[tuple[int, int]]


class Erased(TypedDict):
    """What an erasure removed or, after a dry run, would remove."""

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
