"""Reads OpenLLMetry, Traceloop's additions to the GenAI conventions."""

from typing import Any

from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

PROPERTIES = "traceloop.association.properties."
_KINDS = {"workflow": Kind.WORKFLOW, "agent": Kind.AGENT, "tool": Kind.TOOL}
_REQUESTS = ("chat", "completion", "embedding")


def read(span: Span) -> Reading:
    """Read a span's OpenLLMetry attributes. The reading is empty if it has none."""
    kind = _KINDS.get(span.named("traceloop.span.kind") or "")
    entity = span.named("traceloop.entity.name")
    operation = span.get("gen_ai.operation.name")
    if span.get("llm.request.type") in _REQUESTS:
        kind = Kind.MODEL
    elif operation == "vector_db_retrieve":
        kind = Kind.RETRIEVAL
    is_task = span.get("traceloop.span.kind") == "task" or operation == "execute_task"
    return Reading(
        kind=kind,
        name=entity if kind is Kind.TOOL else None,
        agent=entity if kind is Kind.AGENT else None,
        workflow=span.named("traceloop.workflow.name"),
        conversation=span.named(f"{PROPERTIES}session_id"),
        input=payload(span, "input"),
        output=payload(span, "output"),
        is_known=is_task or None,
    )


def payload(span: Span, side: str) -> Any:
    """An entity's input or output, without the wrapping that differs from one call to the next."""
    match value := parsed(span.get(f"traceloop.entity.{side}")):
        case {"input_str": text}:
            return value.get("inputs") or text
        case {"kwargs": _, "inputs": inner} | {"kwargs": _, "outputs": inner}:
            return inner
        case {"kwargs": _, "output": inner}:
            return inner
    return value
