"""The acts that `deedlog:ledger` holds, and the permanent facts of each.

Facts hold figures, keys and names, never free text or a data subject: those are an act's content.
"""

import secrets
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, cast

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from deedlog.errors import InvalidInput
from deedlog.events import Count, Event, Name, Probability, Value, describe
from deedlog.format import b64, times
from deedlog.keys import KEY_BYTES
from deedlog.log import LEDGER_EPISODE

_V = TypeVar("_V")

# The raw public key in base64, in one spelling.
PublicKey = Annotated[
    str, AfterValidator(lambda text: b64.encode(b64.decode(text, "the key", KEY_BYTES)))
]
Stamp = Annotated[str, AfterValidator(times.bound)]
Seconds = Annotated[int, Field(gt=0, le=1000 * 365 * 86400)]


class Thresholds(Value):
    """The figures by which a ledger certifies episodes, finds precedents and gives advice."""

    pei: Probability = 0.8  # certification needs at least this PEI
    ti: Annotated[float, Field(ge=1, le=5)] = 4.0  # and at least this TI
    similarity: Probability = 0.87  # a precedent needs at least this cosine
    drift: Probability = 0.2  # running PEI has drifted when it falls more than this from its peak
    tactical: Probability = 0.7  # advice turns tactical below this running PEI
    unlikely: Probability = 0.05  # an action expected with less than this is a surprise
    confidence: Probability = 0.5  # a decision with less than this is unsure
    stale_after: Annotated[float, Field(gt=0)] = 3600.0  # seconds of silence in an open episode


class Act(Value):
    """An administrative act, as the facts of its record. Those also name who asked, in `by`."""

    type: ClassVar[str]

    def event(self, by: str, data: dict[str, Any] | None = None) -> dict[str, Any]:
        """This act as an event with a new id, ready to be signed."""
        return {
            "episode": LEDGER_EPISODE,
            "id": f"{self.type.removeprefix('ledger.')}-{secrets.token_hex(8)}",
            "type": self.type,
            "facts": self.model_dump(mode="json", exclude_none=True) | {"by": by},
            "data": {name: value for name, value in (data or {}).items() if value is not None}
            or None,
        }


class ServiceKey(Act):
    """The act that registers a service's key, and the types of event that it may write."""

    type = "ledger.service_key"

    name: Name
    key: PublicKey
    types: tuple[Name, ...]  # what it may write; `ledger.*` stands for all that begin so

    def may_write(self, type: str) -> bool:
        return type in self.types or f"{type.partition('.')[0]}.*" in self.types


class Creation(Act):
    """The act that creates a ledger. It is the log's first record."""

    type = "ledger.created"

    name: Name
    origin: Name
    log_key: str
    keys: tuple[ServiceKey, ...]
    thresholds: Thresholds


class ThresholdsChange(Act):
    """The act that replaces the ledger's thresholds."""

    type = "ledger.thresholds"

    thresholds: Thresholds


class AgentKey(Act):
    """The act that registers an agent's key, after which the agent's events must be signed."""

    type = "ledger.agent_key"

    agent: Name
    key: PublicKey


class Revocation(Act):
    """The act that revokes an agent's or a service's key for good."""

    type = "ledger.revocation"

    key: PublicKey
    allow_unsigned: bool = False  # an agent left with no key may then write unsigned again


class Handover(Act):
    """The act that names the log's next key, which signs every checkpoint that covers it."""

    type = "ledger.log_key"

    log_key: str
    signature: str  # of `handover_message`, by the key before, in base64


class Continuation(Act):
    """The act that gives a restored ledger a new origin, which no earlier key vouches for."""

    type = "ledger.continued"

    log_key: str  # its name is the new origin
    previous: Name
    published: Count  # the size that the previous origin had reached, as far as is known


class Hold(Act):
    """A legal hold, known by its event's id. A subject is named in the record's content."""

    type = "ledger.hold"

    kind: Literal["episode", "subject", "period"]
    episode: Name | None = None
    since: Stamp | None = None
    until: Stamp | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.kind == "episode") != (self.episode is not None):
            raise InvalidInput("a hold names an episode if, and only if, that is its kind")
        if (self.kind == "period") != bool(self.since or self.until):
            raise InvalidInput("a hold has 'since' or 'until' if, and only if, it is on a period")
        if self.since and self.until and self.since >= self.until:
            raise InvalidInput("a period must begin before it ends")
        return self


class Release(Act):
    """The act that ends a legal hold."""

    type = "ledger.release"

    hold: Name


class Retention(Act):
    """The act that sets how long content is kept."""

    type = "ledger.retention"

    seconds: Seconds | None = None  # None: for ever


class Retirement(Act):
    """The act that closes a ledger to new events."""

    type = "ledger.retired"

    data: Literal["keep", "erase"]
    successor: Name | None = None
    totals: dict[str, Any]


class Erasure(Act):
    """The act that erases the content of records."""

    type = "ledger.erasure"

    indexes: tuple[tuple[Count, Count], ...]  # ranges, each with its first and last index
    episodes: tuple[Name, ...] = ()  # whose later content is erased on arrival
    cause: Name = "request"  # or retention, retirement, consequence, restore


def handover_message(log_key: str) -> bytes:
    return f"deedlog/handover/v1\n{log_key}\n".encode()


_ACTS = {kind.type: kind for kind in Act.__subclasses__()}


def act_of(event: Event) -> Act | None:
    """The event's facts, or None if it is an act that this version does not know."""
    return facts_of(event, _ACTS[event.type]) if event.type in _ACTS else None


_adapter = cache(TypeAdapter)


def facts_of(event: Event, kind: type[_V]) -> _V:
    try:
        return cast(_V, _adapter(cast(Any, kind)).validate_python(event.facts or {}))
    except ValidationError as error:
        raise InvalidInput(f"the facts of {event.type!r}: {describe(error)}") from None
