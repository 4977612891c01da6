"""Reads CrewAI's spans under OpenInference.

A coworker has no span of its own, and is named only in an argument of the delegating call.
"""

import re

from deedlog_services.formats.messages.message import member, objects
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tools import passes_on, receiver_of

_UNNAMED = re.compile(r"(?:crew|flow)(?:_[0-9a-f-]{36})?", re.IGNORECASE)


def read(span: Span) -> Reading | None:
    """Read a crew, a task's goal or a delegation; None for a span of another library."""
    if "crewai" not in span.scope:
        return None
    result = member(parsed(span.get("output.value")))
    reading = Reading(output=result.get("raw"))
    name, _, method = span.name.rpartition(".")
    match span.get("openinference.span.kind"):
        case "TOOL" if passes_on(tool := span.named("tool.name")) is not None:
            receiver = receiver_of(tool, parsed(span.get("input.value")), ())
            reading.agent_below = receiver.agent if receiver else None
        case "AGENT":
            goal = result.get("description")
            reading.goal = goal if isinstance(goal, str) else None
        case "CHAIN" if "kickoff" in method:
            crew = objects(parsed(span.get("crew_agents")))
            reading.members = list(filter(None, (as_name(agent.get("role")) for agent in crew)))
            reading.kind = Kind.WORKFLOW
            reading.workflow = "" if _UNNAMED.fullmatch(name) else as_name(name)
    return reading
