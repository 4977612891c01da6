"""What one span says, in the same words whichever convention it follows."""

import math
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, NamedTuple


class Kind(Enum):
    MODEL = "model"
    TOOL = "tool"
    RETRIEVAL = "retrieval"
    GUARDRAIL = "policy"
    HANDOFF = "delegation"
    AGENT = "agent"  # one turn of an agent
    WORKFLOW = "workflow"
    NODE = "node"  # a part of a graph, which may or may not be an agent
    PLUMBING = "plumbing"


STEP_KINDS = (Kind.MODEL, Kind.TOOL, Kind.RETRIEVAL, Kind.GUARDRAIL, Kind.HANDOFF)
FRAME_KINDS = (Kind.AGENT, Kind.WORKFLOW, Kind.NODE)


class ListedReply(NamedTuple):
    """A model call that has no span of its own, but is listed in another's output."""

    id: str
    agent: str
    time: int
    output: Any
    usage: dict[str, Any]


@dataclass
class Reading:
    """Every field is None, or empty, where the span does not say."""

    kind: Kind | None = None
    name: str | None = None  # of the tool, model or guardrail
    agent: str | None = None
    likely_agent: str | None = None  # a guess, for when no span above names one
    creates: str | None = None  # the agent that this span only sets up
    workflow: str | None = None
    conversation: str | None = None
    run: str | None = None  # an id that is unique to one run, across its traces
    input: Any = None
    output: Any = None
    usage: dict[str, Any] = field(default_factory=dict)
    call: str | None = None  # the id that the model gave this tool call
    comes_from: str | None = None  # the agent that handed over to this one
    goes_to: str | None = None  # the agent or node that is to run next
    failed: bool | None = None  # where that is not what the span's status says
    paused: bool | None = None  # it stopped for a person or another process, and did not fail
    tripped: str | None = None  # the guardrail that stopped this span
    replies: list[ListedReply] = field(default_factory=list)

    def fill(self, other: "Reading") -> None:
        """Take from `other` what this one lacks."""
        for name in _FIELDS:
            if getattr(self, name) in (None, {}, []) and getattr(other, name) is not None:
                setattr(self, name, getattr(other, name))


_FIELDS = [each.name for each in fields(Reading)]


def usage(input_tokens: Any, output_tokens: Any, cost_usd: Any = None) -> dict[str, Any]:
    figures = {"input_tokens": count(input_tokens), "output_tokens": count(output_tokens)}
    known: dict[str, Any] = {name: n for name, n in figures.items() if n is not None}
    if type(cost_usd) in (int, float) and 0 <= cost_usd < math.inf:
        known["cost_usd"] = cost_usd
    return known


def count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**62 else None
