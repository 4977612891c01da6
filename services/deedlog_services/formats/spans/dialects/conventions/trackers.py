"""Holds what Langfuse and MLflow share: both wrap any function, and any other convention's span."""

from typing import Any

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_AGENT_NAMES = ("gen_ai.agent.name", "agent.name", "traceloop.entity.name")
_MODEL_NAMES = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind")


def observed(span: Span, kind: Kind | None, model: str | None, given: Any, result: Any) -> Reading:
    """Read a span of a tracker, which says that it is of this `kind`, or gives it none.

    The names and the kind in the attributes of another convention come before the span's own name.
    """
    name = as_name(span.name)
    has_other_kind = span.get(*_KIND_KEYS) not in (None, "CHAIN", "UNKNOWN", "task")
    is_untyped = kind is None and not has_other_kind
    is_root = span.parent is None or span.has_remote_parent  # it has the run's input and output
    stated = model or span.named(*_MODEL_NAMES) if kind is Kind.MODEL else span.named(*_TOOL_NAMES)
    if kind is Kind.MODEL and not stated:  # a wrapped client's reply or request names its model
        stated = as_name(member(result).get("model")) or as_name(member(given).get("model"))
    return Reading(
        kind=Kind.NODE if is_untyped and is_root else kind,
        name=(stated or name) if kind else None,
        agent=(span.named(*_AGENT_NAMES) or name) if kind is Kind.AGENT else None,
        workflow=name if kind is Kind.WORKFLOW else None,
        input=given,
        output=result,
        is_untyped=is_untyped and (span.is_error or None not in (given, result)),
    )
