"""Reads the spans that the Langfuse SDK writes for its observations."""

from typing import Any

from deedlog_models.episodes.model import total
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.dialects.conventions.trackers import observed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import amount, count, usage_in

_KINDS = dict.fromkeys(("generation", "embedding"), Kind.MODEL)
_KINDS |= {"agent": Kind.AGENT, "tool": Kind.TOOL, "retriever": Kind.RETRIEVAL}
_KINDS |= {"guardrail": Kind.GUARDRAIL}
_PREFIX = "langfuse.observation."


def read(span: Span) -> Reading | None:
    """Read a span's `langfuse.*` attributes; None if it has no observation type."""
    if not (stated := span.named(f"{_PREFIX}type")):
        return None
    reading = observed(
        span,
        _KINDS.get(stated.lower()),
        span.named(f"{_PREFIX}model.name"),
        parsed(span.get(f"{_PREFIX}input", "langfuse.trace.input")),
        parsed(span.get(f"{_PREFIX}output", "langfuse.trace.output")),
    )
    reading.conversation, reading.usage = span.named("langfuse.session.id"), _usage(span)
    reading.failed = span.get(f"{_PREFIX}level") == "ERROR" or None
    reading.is_untyped = reading.is_untyped or reading.failed
    reading.is_known = stated.lower() in ("chain", "evaluator", "event") or None
    return reading


def _usage(span: Span) -> dict[str, Any]:
    """Langfuse counts each token in one bucket, such as `input`, `input_audio` or `output`."""
    stated = dict(member(parsed(span.get(f"{_PREFIX}usage_details"))))

    def take(*starts: str) -> int | None:
        # The buckets of a service tier repeat the others.
        keys = [key for key in stated if key.startswith(starts) and "priority" not in key]
        return sum(count(stated.pop(key)) or 0 for key in keys) or None

    if "input" in stated or "output" in stated:
        read = take("input_cache_read", "input_cached", "cache_read", "cached_modality_")
        other_input, other_output = take("input_", "cache_creation"), take("output_")
        stated |= {"input_cache_read": read, "input_cache_creation": other_input}
        stated |= {"output_reasoning": other_output}
    costs = member(parsed(span.get(f"{_PREFIX}cost_details")))
    cost = costs.get("total", total(map(amount, costs.values())))
    stated |= {} if cost is None else {"cost_usd": cost}
    return usage_in(stated, model=span.named(f"{_PREFIX}model.name"))
