"""OpenInference, the conventions of Arize Phoenix."""

from typing import Any

from services.formats.names import as_name
from services.formats.payloads import parsed
from services.formats.spans.reading import Kind, Reading, usage
from services.formats.spans.span import Span, unflatten

_KINDS = {
    "LLM": Kind.MODEL,
    "EMBEDDING": Kind.MODEL,
    "TOOL": Kind.TOOL,
    "RETRIEVER": Kind.RETRIEVAL,
    "RERANKER": Kind.RETRIEVAL,
    "GUARDRAIL": Kind.GUARDRAIL,
    "AGENT": Kind.AGENT,
}


def read(span: Span) -> Reading:
    kind = _KINDS.get(str(span.get("openinference.span.kind")).upper())
    is_model = kind is Kind.MODEL
    given = _messages(span, "llm.input_messages") if is_model else None
    result = _messages(span, "llm.output_messages") if is_model else None
    result = result or unflatten(span.attributes, "retrieval.documents")
    return Reading(
        kind=kind,
        name=span.named("tool.name", "llm.model_name", "embedding.model_name"),
        agent=span.named("agent.name", "graph.node.id"),
        likely_agent=as_name(span.name) if kind is Kind.AGENT else None,
        conversation=span.named("session.id"),
        input=given or parsed(span.get("input.value")),
        output=result or parsed(span.get("output.value")),
        usage=usage(
            span.get("llm.token_count.prompt"),
            span.get("llm.token_count.completion"),
            span.get("llm.cost.total"),
        ),
        call=span.named("tool.id", "tool_call.id"),
        comes_from=span.named("graph.node.parent_id"),
    )


def _messages(span: Span, prefix: str) -> list[dict[str, Any]]:
    messages = []
    for flat in unflatten(span.attributes, prefix):
        parts = [it.get("message_content.text") for it in unflatten(flat, "message.contents")]
        message = {
            "role": flat.get("message.role"),
            "content": flat.get("message.content") or [part for part in parts if part],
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
