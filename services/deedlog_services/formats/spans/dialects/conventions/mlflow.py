"""Reads the spans of MLflow's tracing, in which every attribute's value is encoded as JSON."""

from typing import Any

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import decoded
from deedlog_services.formats.spans.dialects.conventions.trackers import observed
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
    stated, model = str(value("spanType")), as_name(value("llm.model"))
    reading = observed(span, _KINDS.get(stated), model, value("spanInputs"), value("spanOutputs"))
    figures = member(value("chat.tokenUsage")) | member(value("llm.cost"))
    reading.usage = usage_in(figures, includes_cache=True, model=model)
    reading.is_known = stated in ("CHAIN", "PARSER", "EVALUATOR", "TASK") or None
    return reading
