"""Reads the handoffs, approvals and tripped guardrails of the OpenAI Agents SDK."""

import re

from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_HANDOFF = "handoff to "
# A guardrail that trips marks the span around it, and not its own.
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered.{0,40}?guardrail['\"]: ['\"]([^'\"]+)")


def read(span: Span) -> Reading | None:
    """Read a handoff's target, a tool call or a tripped guardrail's name; else None."""
    if span.name.startswith(_HANDOFF):
        target = as_name(span.name.removeprefix(_HANDOFF))
        return Reading(kind=Kind.HANDOFF, goes_to=target)
    if (
        "openai_agents" in span.scope
        and not span.is_error
        and span.get("tool.name", "gen_ai.tool.name")
    ):
        # A call that needs approval gets a span with no result, and another if it is approved.
        return Reading(without_result=WAITING, asks_approval=True)
    found = _TRIPWIRE.search(span.message)
    return Reading(tripped=as_name(found[1])) if found else None
