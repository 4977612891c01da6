"""Reads OpenInference, the conventions of Arize Phoenix."""

from typing import Any

from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span, unflatten
from deedlog_services.formats.tokens import under, usage_in

_KINDS = {
    "LLM": Kind.MODEL,
    "EMBEDDING": Kind.MODEL,
    "DECISION": Kind.MODEL,
    "TOOL": Kind.TOOL,
    "RETRIEVER": Kind.RETRIEVAL,
    "RERANKER": Kind.RETRIEVAL,
    "GUARDRAIL": Kind.GUARDRAIL,
    "AGENT": Kind.AGENT,
}
_NAMES = (
    "tool.name",
    *(f"{kind}.model_name" for kind in ("llm", "llm.response", "llm.request", "decision")),
    *(f"{kind}.model_name" for kind in ("embedding", "reranker")),
)
_KIND_BY_KEY_PREFIX = (
    ("llm.", Kind.MODEL),
    ("tool.name", Kind.TOOL),
    ("retrieval.", Kind.RETRIEVAL),
)


def read(span: Span) -> Reading:
    """Read a span's OpenInference attributes. The reading is empty if it has none."""
    kind = _KINDS.get(stated := str(span.get("openinference.span.kind")).upper())
    if stated == "NONE" and span.dropped:  # a span with too many attributes loses its first ones
        signs = (
            kind
            for key in span.attributes
            for start, kind in _KIND_BY_KEY_PREFIX
            if key.startswith(start)
        )
        kind = next(signs, None)
    is_model = kind is Kind.MODEL
    given = _messages(span, "llm.input_messages") if is_model else None
    result = _messages(span, "llm.output_messages") if is_model else None
    result = result or unflatten(span.attributes, "retrieval.documents")
    result = result or unflatten(span.attributes, "reranker.output_documents")
    name = span.named(*_NAMES)
    return Reading(
        kind=kind,
        name=name,
        agent=span.named("agent.name", "graph.node.id"),
        likely_agent=as_name(span.name) if kind is Kind.AGENT else None,
        conversation=span.named("session.id"),
        input=given or parsed(span.get("input.value", "reranker.query")),
        output=result or parsed(span.get("output.value")),
        usage=_usage(span, name),
        call=span.named("tool.id", "tool_call.id"),
        comes_from=span.named("graph.node.parent_id"),
        is_known=stated in ("CHAIN", "PROMPT", "EVALUATOR") or None,
        is_untyped=(stated == "CHAIN" and "langsmith" in span.scope) or None,  # its default type
    )


def _usage(span: Span, model: str | None) -> dict[str, Any]:
    stated = under(span.attributes, "llm.token_count.")
    stated = stated or under(span.attributes, "decision.token_count.")
    return usage_in(stated | {"cost": under(span.attributes, "llm.cost.")}, model=model)


def _messages(span: Span, prefix: str) -> list[dict[str, Any]]:
    messages = []
    for flat in unflatten(span.attributes, prefix):
        parts: dict[bool, list[Any]] = {True: [], False: []}
        for part in unflatten(flat, "message.contents"):
            if text := part.get("message_content.text"):
                parts[part.get("message_content.type") == "reasoning"].append(text)
        message = {
            "role": flat.get("message.role"),
            "content": flat.get("message.content") or parts[False],
            "reasoning": "\n".join(map(str, parts[True])),
            "tool_call_id": flat.get("message.tool_call_id"),
            "tool_calls": [
                {
                    "id": call.get("tool_call.id"),
                    "name": call.get("tool_call.function.name"),
                    "arguments": parsed(call.get("tool_call.function.arguments")),
                }
                for call in unflatten(flat, "message.tool_calls")
            ],
        }
        messages.append({key: value for key, value in message.items() if value})
    return messages
