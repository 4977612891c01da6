"""Works out what a span means, with one module for each convention or framework.

Each module's `read` returns a `Reading` of what it can tell about a span, or None. The readings are
merged field by field, and the first to give a value wins. The user's mapping comes first.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

from deedlog_services.formats.spans import hosting, mapping
from deedlog_services.formats.spans.dialects import coding_agents
from deedlog_services.formats.spans.dialects.conventions import (
    genai,
    langfuse,
    mcp,
    mlflow,
    openinference,
    openllmetry,
)
from deedlog_services.formats.spans.dialects.frameworks import (
    adk,
    agno,
    autogen,
    crewai,
    haystack,
    langgraph,
    llamaindex,
    microsoft,
    openai_agents,
    pydantic_ai,
    smolagents,
    spring_ai,
    strands,
    vercel,
)
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.statuses import settle_status
from deedlog_services.formats.tools import FINISHING, final_answer

# A framework's quirks come before the conventions that it departs from.
_DIALECTS = (
    coding_agents,
    *(langgraph, autogen, openai_agents, pydantic_ai, crewai, adk, strands, smolagents, microsoft),
    *(llamaindex, vercel, agno, haystack, spring_ai),
    *(mcp, langfuse, mlflow, openllmetry, genai, openinference),
)


def read(span: Span, rules: Sequence[mapping.SpanRule] = ()) -> Reading:
    """Return what the span says under the user's `rules`, as a copy that the caller may change."""
    rules = list(rules)
    if not (
        reading := next(
            (cached for used_rules, cached in span.readings if used_rules == rules), None
        )
    ):
        span.readings[1:] = [(rules, reading := _read(span, rules))]
    return copy(reading)


def _read(span: Span, rules: Sequence[mapping.SpanRule]) -> Reading:
    reading = mapping.read(span, rules) or Reading()
    for dialect in _DIALECTS:
        if partial := dialect.read(span):
            reading.fill(partial)
    if reading.kind is Kind.WORKFLOW:
        reading.agent = None  # some conventions call a whole graph an agent
    if agent := span.named("deedlog.agent"):
        reading.agent = agent
        reading.kind = reading.kind or Kind.AGENT
    reading.is_known = reading.is_known or reading.kind is not None
    reading.kind = reading.kind or Kind.PLUMBING
    if reading.kind is Kind.MODEL:
        reading.is_local = hosting.is_local(span, reading.name) or None
    else:
        reading.input = _arguments(reading.input)
    if reading.kind is not Kind.TOOL:
        reading.call = None  # a framework may hand it down to all that runs inside the tool
    settle_status(span, reading)
    if reading.kind is Kind.TOOL and reading.name in FINISHING and not reading.failed:
        reading.kind, reading.output = Kind.MESSAGE, final_answer(reading.input) or reading.output
    return reading


def _arguments(given: Any) -> Any:
    """A call's arguments, without the `args` and `kwargs` wrapper that a decorator adds."""
    wrapping = {"args", "kwargs", "sanitize_inputs_outputs"}
    match given:
        case {"kwargs": dict(named)} if given.keys() <= wrapping:
            match given.get("args"):
                case None | []:
                    return named
                case [only] if not named:
                    return only
            return {"args": given["args"]} | named
    return given
