"""Defines `Reading`: what one span says, in the same terms whichever convention it follows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar, cast

_T = TypeVar("_T")
_UNSET: tuple[object, ...] = (None, {}, [])


class Kind(Enum):
    """What a span stands for: a step, a frame around steps, or plumbing that makes no event.

    The value of a step's kind is the type of its event.
    """

    MODEL = "model"
    TOOL = "tool"
    RETRIEVAL = "retrieval"
    GUARDRAIL = "policy"
    HANDOFF = "delegation"
    MESSAGE = "message"
    PLAN = "plan"
    MEMORY = "memory"
    AGENT = "agent"  # one turn of an agent
    WORKFLOW = "workflow"
    NODE = "node"  # a part of a graph, which may or may not be an agent
    PLUMBING = "plumbing"


FRAME_KINDS = (Kind.AGENT, Kind.WORKFLOW, Kind.NODE)
STEP_KINDS = tuple(kind for kind in Kind if kind not in (*FRAME_KINDS, Kind.PLUMBING))


class ListedReply(NamedTuple):
    """A model call that has no span of its own, but is listed in another's output."""

    id: str
    agent: str
    time: int
    output: Any
    usage: dict[str, Any]


@dataclass
class Reading:
    """What the dialects have read from one span.

    A field is None, or an empty list or dictionary, where the span does not say. An empty string as
    a name says that there is none, and so stops a later dialect from supplying one.
    """

    kind: Kind | None = None
    name: str | None = None  # of the tool, model or guardrail
    agent: str | None = None
    likely_agent: str | None = None  # a guess, for when no span above names one
    agent_below: str | None = None  # the agent that works inside it without a span
    agent_lasts: bool | None = None  # its later siblings are this agent's too
    may_be_workflow: bool | None = None  # its framework calls a mere group of agents an agent
    members: list[str] = field(default_factory=list)  # the agents of its workflow
    alias: str | None = None  # the id by which a lead delegates to this agent
    adopts: bool | None = None  # the agents that it delegates to are reported beside it
    team: str | None = None
    creates: str | None = None  # the agent that this span only sets up
    workflow: str | None = None
    conversation: str | None = None
    run: str | None = None  # an id that is unique to one run, across its traces
    goal: str | None = None  # set if the goal is not the question in `input`
    instructions: Any = None
    input: Any = None
    output: Any = None
    usage: dict[str, Any] = field(default_factory=dict)
    is_local: bool | None = None  # the model ran on its user's own machines
    call: str | None = None  # the id that the model gave this tool call
    comes_from: str | None = None  # the agent that handed over to this one
    goes_to: str | None = None  # the agent or node that is to run next
    failed: bool | None = None  # if set, it overrides the span's status
    is_failure_guessed: bool | None = None  # its result only reads like an error
    paused: bool | None = None  # it stopped for a person or another process, and did not fail
    asks_approval: bool | None = None  # a call that it holds back runs only if it is approved
    question: Any = None  # what it asks of the person that it waits for
    declines: list[str] = field(default_factory=list)  # the ids of calls that a person refused
    without_result: str | None = None  # STOPPED or WAITING: what a missing result means here
    halt: str | None = None  # DECLINED or STOPPED, which is then why it `failed`
    is_housekeeping: bool | None = None  # its program made the call, for a title or a summary
    is_person: bool | None = None  # a person, and no agent, said it
    is_in_session: bool | None = None  # its program states each delegation, so order implies none
    tripped: str | None = None  # the guardrail that stopped this span
    is_known: bool | None = None  # a convention recognises the span, even if it is no step
    hides_work: bool | None = None  # it holds steps that cannot be read, so it is listed as unread
    lacks: str | None = None  # what is to be listed then, if not the span itself
    replies: list[ListedReply] = field(default_factory=list)
    # `surroundings.py` completes a reading that has one of these.
    is_untyped: bool | None = None  # it may be any function of the user's, such as a tool
    is_named_by_caller: bool | None = None  # its framework gives an agent no name
    aliases: dict[str, str] = field(default_factory=dict)  # the agents inside it, by their `alias`
    inner_calls: list["Reading"] = field(default_factory=list)  # those that its output lists

    def __post_init__(self) -> None:
        self._derived: dict[object, tuple[Any, Any]] = {}  # its copies share this

    def of_input(self, read: Callable[[Any], _T]) -> _T:
        """Apply `read` to the input, and cache the result."""
        return self._cached(read, self.input)

    def of_output(self, read: Callable[[Any], _T]) -> _T:
        """Apply `read` to the output, and cache the result."""
        return self._cached(read, self.output)

    def _cached(self, read: Callable[[Any], _T], value: Any) -> _T:
        """Cache `read(value)`, since a run's events are rebuilt whenever more spans arrive."""
        if (known := self._derived.get(read)) is None or known[0] is not value:
            known = self._derived[read] = value, read(value)
        return cast(_T, known[1])

    def fill(self, other: "Reading") -> None:
        """Copy from `other` each field that this reading lacks."""
        own = vars(self)
        own |= {
            name: value
            for name, value in vars(other).items()
            if value is not None and own[name] in _UNSET
        }
