"""Reads the spans that the Langfuse SDK writes for its observations."""

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage, usage_in

_KINDS = dict.fromkeys(("generation", "embedding"), Kind.MODEL)
_KINDS |= {"agent": Kind.AGENT, "tool": Kind.TOOL, "retriever": Kind.RETRIEVAL}
_KINDS |= {"guardrail": Kind.GUARDRAIL}
_PREFIX = "langfuse.observation."


def read(span: Span) -> Reading | None:
    """Read a span's `langfuse.*` attributes; None if it has no observation type."""
    if not (stated := span.named(f"{_PREFIX}type")):
        return None
    kind = _KINDS.get(stated.lower())
    is_root = kind is None and span.parent is None  # the root has the run's input and output
    figures = usage_in(parsed(span.get(f"{_PREFIX}usage_details")))
    cost = usage(None, None, member(parsed(span.get(f"{_PREFIX}cost_details"))).get("total"))
    return Reading(
        kind=Kind.NODE if is_root else kind,
        name=span.named(f"{_PREFIX}model.name") or (as_name(span.name) if kind else None),
        agent=as_name(span.name) if kind is Kind.AGENT else None,
        conversation=span.named("langfuse.session.id"),
        input=parsed(span.get(f"{_PREFIX}input", "langfuse.trace.input")),
        output=parsed(span.get(f"{_PREFIX}output", "langfuse.trace.output")),
        usage=figures | cost,
        failed=span.get(f"{_PREFIX}level") == "ERROR" or None,
        is_known=stated.lower() in ("chain", "evaluator", "event") or None,
    )
