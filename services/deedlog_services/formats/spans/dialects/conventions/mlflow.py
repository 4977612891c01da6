"""Reads the spans of MLflow's tracing, in which every attribute's value is encoded as JSON."""

from typing import Any

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import decoded
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage_in

_KINDS = dict.fromkeys(("LLM", "CHAT_MODEL", "EMBEDDING"), Kind.MODEL)
_KINDS |= dict.fromkeys(("RETRIEVER", "RERANKER"), Kind.RETRIEVAL)
_KINDS |= {"AGENT": Kind.AGENT, "TOOL": Kind.TOOL, "MEMORY": Kind.MEMORY}
_KINDS |= {"GUARDRAIL": Kind.GUARDRAIL, "WORKFLOW": Kind.WORKFLOW}


def read(span: Span) -> Reading | None:
    """Read a span's `mlflow.*` attributes; None if MLflow did not write the span."""

    def value(name: str) -> Any:
        return decoded(span.get(f"mlflow.{name}"))

    if span.get("mlflow.spanType", "mlflow.traceRequestId") is None:
        return None
    kind, name = _KINDS.get(stated := str(value("spanType"))), as_name(span.name)
    model = as_name(value("llm.model"))
    figures = member(value("chat.tokenUsage")) | member(value("llm.cost"))
    return Reading(
        kind=Kind.NODE if kind is None and span.parent is None else kind,
        name=model or (name if kind else None),
        agent=name if kind is Kind.AGENT else None,
        workflow=name if kind is Kind.WORKFLOW else None,
        input=value("spanInputs"),
        output=value("spanOutputs"),
        usage=usage_in(figures, includes_cache=True, model=model),
        is_known=stated in ("CHAIN", "PARSER", "EVALUATOR", "TASK") or None,
    )
