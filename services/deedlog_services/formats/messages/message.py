"""The common form of a transcript and its messages, and helpers for reading untyped JSON."""

from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]
PEOPLE = ("user", "human")
INSTRUCTIONS = ("system", "developer")
REFUSAL = "refusal"  # the `error_type` of a reply that the model's provider refused to give


@dataclass(frozen=True)
class ToolCall:
    """A request to run a tool. The transcript may omit its id or its name."""

    id: str | None
    name: str | None
    input: Any


@dataclass(frozen=True)
class ToolResult:
    """What a tool returned. `id` and `name` are those of its call, if the transcript gives them."""

    id: str | None
    name: str | None
    output: Any
    failed: bool | None = None  # None where the transcript does not say
    in_order: bool = False  # its format answers calls in the order that they were made
    halt: str | None = None  # DECLINED, STOPPED or WAITING, where a field of the transcript says so
    approval: str | None = None  # the id of the request for approval that its call waits on


@dataclass
class Message:
    """One chat message: who spoke, the text, and any tool calls and results."""

    speaker: str
    role: str | None = None  # in the chat: user, assistant, system or tool
    is_named: bool = False  # whether the speaker is more than that role
    to: str | None = None
    aside: str | None = None
    text: str = ""
    reasoning: str = ""
    attachments: list[Any] = field(default_factory=list)  # neither text, nor calls, nor results
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    failed: bool = False  # its text is the error of the model's API
    error_type: str | None = None  # of that error, if the transcript names one
    is_waiting: bool = False  # the run was paused for a person
    is_stopped: bool = False  # the reply was cancelled from outside
    is_chunk: bool = False  # its API saves a streamed reply as several messages
    time: str | None = None
    model: str | None = None
    usage: Fields = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # what in it was not understood

    @property
    def is_instruction(self) -> bool:
        return self.role in INSTRUCTIONS or self.speaker.lower() in INSTRUCTIONS


@dataclass
class Transcript:
    """The messages of one run, with what the file says about the run as a whole.

    A message that is None is bookkeeping or unreadable. It keeps its number and makes no step.
    """

    source: Any  # the run's JSON, as the file has it
    messages: list[Message | None]
    goal: str | None = None  # set if the goal is not the first thing that a person says
    instructions: Any = None
    task: str | None = None
    reference: list[str | None] | None = None  # the tools of a benchmark's own solution
    succeeded: bool | None = None
    score: float | None = None
    usage: Fields = field(default_factory=dict)  # of the whole run
    beginning: Any = None  # what tells a session from all others, however much it grows
    unreadable: list[int] = field(default_factory=list)  # the positions of non-messages
    unread: list[tuple[int, str]] = field(default_factory=list)


def objects(value: object) -> list[Fields]:
    """The dictionaries in a list; empty if `value` is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def first_of(fields: Fields, *keys: str) -> Any:
    """The value of the first of these keys that is present and not None."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def member(value: object, *keys: str) -> Fields:
    """The object at the end of a path of keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
