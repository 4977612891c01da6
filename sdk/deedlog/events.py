"""The event: what one agent did, as a frozen value.

`parse_event` is strict, for ingest. `read_event` is lenient, for readers, which
pass over fields and types that they do not know.
"""

import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from functools import cache
from operator import add
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic_core import ErrorDetails
from typing_extensions import TypedDict

from deedlog.errors import InvalidInput, TooLarge
from deedlog.format import times

MAX_EVENT_BYTES = 4 << 20
MAX_ENVELOPE_BYTES = 32 << 10
MAX_NAME_LENGTH = 256

STEP_TYPES = frozenset(
    {"plan", "tool", "model", "retrieval", "memory", "belief", "message", "delegation"}
    | {"policy", "decision"}
)
PUBLIC_TYPES = STEP_TYPES | {"episode.started", "episode.ended", "review", "agent.declared"}
CONCLUSION_TYPES = frozenset({"evaluation", "explanation", "packet"})
REQUESTS = ("appeal", "incident")  # the names of reviews that ask for a verdict, and give none
COUNTERFACTUAL = "counterfactual"  # the name of a review that gives the result of a replay
RESERVED_PREFIX = "deedlog:"

# With them go line and paragraph separators, and the two that XML cannot carry.
_CONTROLS = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
UNPRINTABLE = re.compile(rf"[{_CONTROLS}\ud800-\udfff]")


# The `error_type` of a call that was not allowed to run, and of one that was stopped from outside.
DECLINED, STOPPED = "call_declined", "call_stopped"


def is_step(type: str) -> bool:
    return type in STEP_TYPES or (type.startswith("x.") and len(type) > 2)


def is_reserved(type: str) -> bool:
    """Whether only Deedlog's own services may write this type."""
    return type in CONCLUSION_TYPES or type == "span" or type.startswith("ledger.")


def check_name(value: object) -> str:
    """A name or id: printable text of 1 to 256 characters, or an integer, read as its digits."""
    name = str(value) if type(value) is int else value
    if not isinstance(name, str):
        raise InvalidInput("must be text or an integer")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInput(f"must have 1 to {MAX_NAME_LENGTH} characters, not {len(name)}")
    if not name.isprintable() and (found := UNPRINTABLE.search(name)):
        raise InvalidInput(f"must be printable text, but holds U+{ord(found[0]):04X}")
    if name in (".", ".."):
        raise InvalidInput("cannot be '.' or '..', which no URL can carry")
    return name


def _require_list(value: Any) -> Any:
    if not isinstance(value, (list, tuple)):
        raise InvalidInput("must be a list")
    return value


def _by_id(value: Any) -> Any:
    return {"id": value} if isinstance(value, (str, int)) else value


_FAIL_FAST = Field(fail_fast=True)  # else each bad member of a long list makes an error
Name = Annotated[str, BeforeValidator(check_name)]
Names = Annotated[tuple[Name, ...], _FAIL_FAST, BeforeValidator(_require_list)]
Time = Annotated[str, BeforeValidator(times.normalise)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, le=1)]
Digest = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]


class Value(BaseModel):
    """The base of Deedlog's frozen, validated values."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Ref(Value):
    """A reference to an event.

    Without `episode`, that event is in the referring event's episode.
    """

    episode: Name | None = None
    id: Name


class Artifact(Value):
    """A file, document or memory that a step used, generated or cited."""

    id: Name
    sha256: Digest | None = None
    uri: str | None = None


class Usage(Value):
    """What a step consumed. A missing figure is unknown, not zero."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: Amount | None = None
    energy_wh: Amount | None = None
    carbon_g: Amount | None = None


class Head(Value):
    """A citation of every record of an episode up to and including the index `head`."""

    episode: Name
    head: Count


Refs = Annotated[
    tuple[Annotated[Ref, BeforeValidator(_by_id)], ...], _FAIL_FAST, BeforeValidator(_require_list)
]
Artifacts = Annotated[
    tuple[Annotated[Artifact, BeforeValidator(_by_id)], ...],
    _FAIL_FAST,
    BeforeValidator(_require_list),
]
# The first and last index of a range of records, or an episode's head.
Citation = tuple[Count, Count] | Head


@dataclass(frozen=True)
class Event:
    """An event's envelope: all of it but `data`. It is permanent once recorded.

    The annotations are its rules, which `read_event` applies and the constructor does not.
    """

    episode: Name
    id: Name
    type: Name
    agent: Name | None = None
    role: Name | None = None
    team: Name | None = None
    on_behalf_of: Name | None = None
    time: Time | None = None
    started: Time | None = None
    name: Name | None = None
    status: Literal["ok", "error"] | None = None
    error_type: Name | None = None
    parents: Refs | None = None
    recovers: Refs = ()
    supersedes: Name | None = None
    used: Artifacts = ()
    generated: Artifacts = ()
    cites: Artifacts = ()
    usage: Usage | None = None
    inferred: Names = ()  # the fields of this event that its publisher guessed
    dropped: Count | None = None  # how many pieces of evidence its publisher cut or lost

    task: Name | None = None
    optimal_steps: Count | None = None
    steps: Names | None = None
    parent_episode: Name | None = None
    score: float | None = None
    mode: Literal["strategic", "tactical"] | None = None
    expected: dict[Name, Probability] | None = None
    confidence: Probability | None = None
    to: Names = ()
    kind: Literal["software", "person"] | None = None
    owner: Name | None = None
    version: Name | None = None
    model: Name | None = None
    tools: Names | None = None
    policies: Names | None = None

    # Only in events that one of the ledger's service keys has signed.
    facts: dict[str, Any] | None = None
    evidence: Annotated[tuple[Citation, ...], _FAIL_FAST] = ()
    quotes: Annotated[tuple[Citation, ...], _FAIL_FAST] = ()

    redacted: Names = ()  # the kinds of value that stand-ins replaced before it was sent

    def fields(self) -> dict[str, Any]:
        """The envelope as JSON values, in one spelling for all that mean the same."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        for name in _COMPOUND.intersection(fields):
            if (value := fields[name]) == FIELDS[name].default:
                del fields[name]
            elif name in ("parents", "recovers"):
                here = (None, self.episode)
                fields[name] = [ref.id if ref.episode in here else _plain(ref) for ref in value]
            else:
                fields[name] = _plain(value)
        return fields


FIELDS = Event.__dataclass_fields__
_COMPOUND = frozenset(
    {name for name, field in FIELDS.items() if field.default == ()} | {"parents", "usage"}
)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if hasattr(value, "__pydantic_fields__"):
        return {name: member for name, member in vars(value).items() if member is not None}
    return value


def _validator(top_name: Any) -> Any:
    """Validates only the fields that are given, which is far quicker than filling in the rest."""
    types = {}
    for name, field in FIELDS.items():
        kind: Any = top_name if field.type in (Name, Name | None) else field.type
        types[name] = kind if field.default is MISSING else NotRequired[kind]
    envelope = with_config(allow_inf_nan=False)(TypedDict("Envelope", types))  # type: ignore[operator]
    return TypeAdapter(envelope).validator.validate_python


# It takes some of what `check_name` takes, with no call into Python, and refuses in other words.
_UsualName = Annotated[
    str, Field(strict=True, max_length=MAX_NAME_LENGTH, pattern=f"^[^.{_CONTROLS}][^{_CONTROLS}]*$")
]
_validate_usual, _validate = _validator(_UsualName), _validator(Name)


def read_event(fields: dict[str, Any], unknown: Literal["ignore", "forbid"] = "ignore") -> Event:
    """An envelope as an event, in which null means absent. Raises `ValidationError`."""
    try:
        given = _validate_usual(fields, extra=unknown)
    except ValidationError:
        given = _validate(
            {name: value for name, value in fields.items() if value is not None}, extra=unknown
        )
    event = object.__new__(Event)
    object.__setattr__(event, "__dict__", given)  # the class holds the defaults
    return event


_CONTAINER_TYPES = frozenset({dict, list, tuple})
_TYPES = tuple(sorted(PUBLIC_TYPES))
_KNOWN_FIELDS = (*FIELDS, "data")
_NESTED_FIELDS = (*Usage.model_fields, *Artifact.model_fields, *Ref.model_fields)


def parse_event(fields: object) -> tuple[Event, dict[str, Any] | None]:
    """Check an event as ingest does, and return its envelope and its `data`.

    The error names each bad field, and never repeats anything from `data`.
    """
    if not isinstance(fields, (dict, Mapping)):
        raise InvalidInput("an event must be a JSON object")
    envelope = dict(fields)
    data = envelope.pop("data", None)
    if data is not None and not isinstance(data, dict):
        raise InvalidInput("'data' must be a JSON object")
    _count_members(envelope)
    try:
        event = read_event(envelope, "forbid")
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None
    if not (event.type in PUBLIC_TYPES or is_step(event.type) or is_reserved(event.type)):
        hint = _nearest(event.type, _TYPES)
        raise InvalidInput(f"unknown type {event.type!r}{hint}; your own types begin with 'x.'")
    if event.agent is None and not (event.type.startswith("episode.") or is_reserved(event.type)):
        raise InvalidInput(f"'agent' is required on an event of type {event.type!r}")
    if event.supersedes == event.id:
        raise InvalidInput("an event cannot supersede itself; give the correction a new id")
    return event, data


def _count_members(envelope: dict[str, Any]) -> None:
    """Validation works on each member, so what is surely too large is refused before it."""
    room = MAX_ENVELOPE_BYTES
    found: list[Any] = [envelope]
    for container in found:
        if (room := room - len(container)) < 0:
            raise TooLarge(
                f"the envelope has over {MAX_ENVELOPE_BYTES:,} members, so it is past the limit "
                "of 32 KiB; large values belong in 'data'"
            )
        members = container.values() if type(container) is dict else container
        found += [member for member in members if type(member) in _CONTAINER_TYPES]


def describe(error: ValidationError) -> str:
    """Pydantic's findings in a sentence that names the fields and leaves out their values."""
    found = error.errors(include_url=False, include_input=False)
    more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
    return "; ".join(map(_describe_one, found[:3])) + more


def _describe_one(problem: ErrorDetails) -> str:
    path = problem["loc"]
    where = repr(".".join(str(part)[:64] for part in path))
    if problem["type"] == "missing":
        return f"{where} is required"
    if problem["type"] == "extra_forbidden":
        hint = _nearest(str(path[-1]), _KNOWN_FIELDS if len(path) == 1 else _NESTED_FIELDS)
        return f"unknown field {where}{hint}; your own fields belong in 'data'"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{where} {message}" if path else message


def _nearest(word: str, known: tuple[str, ...]) -> str:
    """A hint that names the known word most like `word`.

    Words are compared by shared letters and pairs, since difflib costs as much as ten good events.
    """
    word_pieces = _pieces(word[:64].lower())
    _, match = max(
        (len(word_pieces & name_pieces) / (len(word_pieces) + len(name_pieces)), name)
        for name, name_pieces in _known_pieces(known)
    )
    return f" (the nearest known is {match!r})"


def _pieces(word: str) -> set[str]:
    return {*word, *map(add, f" {word}", f"{word} ")}


@cache
def _known_pieces(known: tuple[str, ...]) -> list[tuple[str, set[str]]]:
    return [(name, _pieces(name)) for name in known]
