"""Reads Pydantic AI's built-in instrumentation, including the names in its earlier data formats."""

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

# Raised to wait for a person or for another process. Older spans report them as errors.
_CONTROL_FLOW = ("CallDeferred", "ApprovalRequired")


def read(span: Span) -> Reading | None:
    """Read an agent's run, a tool's content or a deferral; None for another library's span."""
    if not span.scope.startswith("pydantic"):
        return None
    is_agent = span.get("agent_name") is not None
    raised = [
        str(attributes.get("exception.type"))
        for name, attributes in span.events
        if name == "exception"
    ]
    deferred = span.named("pydantic_ai.tool.deferral.name") or "".join(raised[-1:])
    result = member(parsed(span.get("final_result")))
    decisions = (fields for name, fields in span.events if name == "pydantic_ai.approval.decision")
    return Reading(
        kind=Kind.AGENT if is_agent else None,
        agent=span.named("agent_name"),
        conversation=span.named("pydantic_ai.root_conversation_id"),
        input=parsed(span.get("tool_arguments", "pydantic_ai.all_messages", "all_messages_events")),
        output=span.get("final_result") or parsed(span.get("tool_response")),
        paused=deferred.endswith(_CONTROL_FLOW) or result.keys() >= {"calls", "approvals"} or None,
        declines=[
            str(decision.get("gen_ai.tool.call.id"))
            for decision in decisions
            if decision.get("pydantic_ai.approval.approved") is False
        ],
    )
