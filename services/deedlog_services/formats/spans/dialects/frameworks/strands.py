"""Reads the spans of Strands Agents, whose content is in span events that hold Bedrock's parts."""

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.messages.message import objects
from deedlog_services.formats.payloads import as_text, parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_KINDS = dict.fromkeys(("invoke_swarm", "invoke_graph"), Kind.WORKFLOW)
_KINDS["execute_event_loop_cycle"] = Kind.PLUMBING


def read(span: Span) -> Reading | None:
    """Read a span's operation and the content in its events; None for another library's span."""
    if "strands" not in span.scope:
        return None
    operation, events = span.named("gen_ai.operation.name"), dict(span.events)
    reading = Reading(kind=_KINDS.get(operation or ""), without_result=STOPPED)
    reading.halt = STOPPED if span.get("strands.cancellation.type") else None
    if operation == "invoke_agent" and (reason := _finish_reason(span)):
        reading.paused = reading.asks_approval = reason == "interrupt" or None
        reading.halt = STOPPED if reason == "cancelled" else reading.halt
    reply = parsed(events.get("gen_ai.choice", {}).get("message"))
    if operation == "execute_tool":
        reading.input = parsed(events.get("gen_ai.tool.message", {}).get("content"))
        reading.output = parsed(as_text(reply)) if reply else None
        reading.failed = span.get("gen_ai.tool.status") == "error" or None
    elif reply:
        reply = reply.strip() if isinstance(reply, str) else reply
        reading.output = [{"role": "assistant", "content": reply}]
    return reading


def _finish_reason(span: Span) -> object:
    """Why an agent's turn ended, under the older conventions or the newer."""
    for fields in (span.attributes, *(fields for _, fields in span.events)):
        for reply in (fields, *objects(parsed(fields.get("gen_ai.output.messages")))):
            if reason := reply.get("finish_reason"):
                return reason
    return None
