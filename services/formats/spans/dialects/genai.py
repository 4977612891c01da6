"""OpenTelemetry's GenAI conventions: today's attributes, and the older events and flat lists."""

from typing import Any

from services.formats.names import as_name
from services.formats.payloads import parsed
from services.formats.spans.reading import Kind, Reading, usage
from services.formats.spans.span import Span, unflatten

_KINDS = {
    "chat": Kind.MODEL,
    "text_completion": Kind.MODEL,
    "generate_content": Kind.MODEL,
    "embeddings": Kind.MODEL,
    "execute_tool": Kind.TOOL,
    "retrieval": Kind.RETRIEVAL,
    "invoke_agent": Kind.AGENT,
    "invoke_workflow": Kind.WORKFLOW,
    "create_agent": Kind.PLUMBING,
    "apply_guardrail": Kind.GUARDRAIL,
    "guardrail_check": Kind.GUARDRAIL,
    "agent_handoff": Kind.HANDOFF,
}
_MESSAGE_EVENTS = {f"gen_ai.{it}.message": it for it in ("system", "user", "assistant", "tool")}


def read(span: Span) -> Reading:
    operation = span.named("gen_ai.operation.name")
    kind = _KINDS.get(operation or "")
    model = span.named("gen_ai.response.model", "gen_ai.request.model")
    if operation is None and not span.get("openinference.span.kind"):
        kind = Kind.TOOL if span.get("gen_ai.tool.name") else Kind.MODEL if model else None
    # A span is named "{operation} {subject}".
    is_usual = span.name.startswith(f"{operation} ")
    subject = as_name(span.name.partition(" ")[2]) if is_usual else None
    names = {
        Kind.MODEL: model,
        Kind.TOOL: span.named("gen_ai.tool.name"),
        Kind.RETRIEVAL: span.named("gen_ai.data_source.id"),
        Kind.GUARDRAIL: span.named("gen_ai.guardrail.name", "gen_ai.guardian.name"),
    }
    given = span.get("gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text")
    result = span.get("gen_ai.tool.call.result", "gen_ai.retrieval.documents")
    return Reading(
        kind=kind,
        name=(names.get(kind) or subject) if kind else None,
        agent=span.named("gen_ai.agent.name", "gen_ai.handoff.from_agent")
        or (subject if kind is Kind.AGENT else None),
        creates=span.named("gen_ai.agent.name") if operation == "create_agent" else None,
        workflow=span.named("gen_ai.workflow.name") or (subject if kind is Kind.WORKFLOW else None),
        conversation=span.named("gen_ai.conversation.id"),
        input=_input(span) if given is None else parsed(given),
        output=_output(span) if result is None else parsed(result),
        usage=usage(
            span.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
            span.get("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
            span.get("gen_ai.usage.cost", "operation.cost"),
        ),
        call=span.named("gen_ai.tool.call.id"),
        goes_to=span.named("gen_ai.handoff.to_agent"),
        failed=True if span.get("gen_ai.guardrail.triggered") is True else None,
    )


def _input(span: Span) -> Any:
    told = [
        {"role": _MESSAGE_EVENTS[name]} | _body(attributes)
        for name, attributes in span.events
        if name in _MESSAGE_EVENTS
    ]
    return _messages(span, "gen_ai.input.messages", "gen_ai.prompt") or told or None


def _output(span: Span) -> Any:
    choices = [_body(attributes) for name, attributes in span.events if name == "gen_ai.choice"]
    return _messages(span, "gen_ai.output.messages", "gen_ai.completion") or choices or None


def _messages(span: Span, key: str, old_key: str) -> Any:
    for attributes in (span.attributes, *(attributes for _, attributes in span.events)):
        if whole := attributes.get(key) or attributes.get(old_key):
            return parsed(whole)
    messages = unflatten(span.attributes, old_key)
    for message in messages:
        if calls := unflatten(message, "tool_calls"):
            for flat in [each for each in message if each.startswith("tool_calls.")]:
                del message[flat]
            message["tool_calls"] = calls
    return messages


def _body(attributes: Any) -> dict[str, Any]:
    body = parsed(attributes.get("gen_ai.event.content"))
    if isinstance(body, dict):
        return body
    return {key: parsed(value) for key, value in attributes.items() if "." not in key}
