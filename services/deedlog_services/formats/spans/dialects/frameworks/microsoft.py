"""Reads the spans of Microsoft Agent Framework."""

import re

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.spans.reading import Reading
from deedlog_services.formats.spans.span import Span

# What a workflow is called if it was given no name.
_UNNAMED = re.compile(r"Sequential|Concurrent|Handoff|GroupChat|Magentic|Workflow(?:Builder.*)?")


def read(span: Span) -> Reading | None:
    """Recognise default workflow names and internal spans; None for another library's span."""
    if span.scope != "agent_framework":
        return None
    is_unnamed = _UNNAMED.fullmatch(span.named("gen_ai.workflow.name") or "")
    is_wiring = span.name.startswith(("workflow.", "executor.", "edge_group.", "message."))
    return Reading(
        workflow="" if is_unnamed else None, is_known=is_wiring or None, without_result=STOPPED
    )
