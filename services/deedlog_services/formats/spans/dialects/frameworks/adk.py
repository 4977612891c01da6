"""Reads the spans of Google's Agent Development Kit, including those of its earlier versions."""

import re
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_PREFIX = "gcp.vertex.agent"
_OLD_TURN = re.compile(r"agent_run \[(.+)\]")


def read(span: Span) -> Reading | None:
    """Read ADK's own span names and attributes; None for a span of another library."""
    if not (span.scope.startswith(_PREFIX) or "google_adk" in span.scope):
        return None
    if span.get("gen_ai.tool.name") == "(merged tools)":  # it only gathers parallel calls' results
        return Reading(kind=Kind.PLUMBING)
    turn = _OLD_TURN.fullmatch(span.name)
    return Reading(
        kind=Kind.AGENT if turn else None,
        agent=as_name(turn[1]) if turn else None,
        may_be_workflow=True,
        without_result=STOPPED,
        input=_content(span, "tool_call_args", "llm_request"),
        output=_content(span, "tool_response", "llm_response"),
    )


def _content(span: Span, *names: str) -> Any:
    """The first of these attributes with content. With capture off, ADK writes an empty object."""
    found = (parsed(span.get(f"{_PREFIX}.{name}")) for name in names)
    return next((value for value in found if value and value != "N/A"), None)
