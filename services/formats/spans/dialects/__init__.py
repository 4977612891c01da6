"""One module for each convention or framework, holding all that is known about its spans."""

from services.formats.spans.dialects import (
    autogen,
    genai,
    langgraph,
    openai_agents,
    openinference,
    openllmetry,
    pydantic_ai,
)
from services.formats.spans.reading import Kind, Reading
from services.formats.spans.span import Span

# A framework's quirks come before the conventions that it departs from.
_DIALECTS = (langgraph, autogen, openai_agents, pydantic_ai, openllmetry, genai, openinference)


def read(span: Span) -> Reading:
    reading = Reading()
    for dialect in _DIALECTS:
        if said := dialect.read(span):
            reading.fill(said)
    if reading.kind is Kind.WORKFLOW:
        reading.agent = None  # some conventions call a whole graph an agent
    if agent := span.named("deedlog.agent"):
        reading.agent = agent
        reading.kind = reading.kind or Kind.AGENT
    reading.kind = reading.kind or Kind.PLUMBING
    if reading.kind is not Kind.TOOL:
        reading.call = None  # a framework may hand it down to all that runs inside the tool
    if reading.failed is None:
        reading.failed = span.is_error and not reading.paused
    return reading
