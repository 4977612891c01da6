"""Reads OpenTelemetry's GenAI conventions: current attributes, and older events and flat lists."""

from typing import Any

from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span, unflatten
from deedlog_services.formats.tokens import under, usage_in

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
    "rerank": Kind.RETRIEVAL,
    "plan": Kind.PLAN,
    **{
        f"{verb}_memory": Kind.MEMORY for verb in ("search", "create", "update", "upsert", "delete")
    },
    **dict.fromkeys(("create_memory_store", "delete_memory_store"), Kind.PLUMBING),
}
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def read(span: Span) -> Reading:
    """Read a span's `gen_ai.*` attributes and events. The reading is empty if it has none."""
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
        Kind.MEMORY: operation,
        Kind.GUARDRAIL: span.named("gen_ai.guardrail.name", "gen_ai.guardian.name"),
    }
    queries = ("gen_ai.retrieval.query.text", "gen_ai.memory.query.text")
    given = parsed(span.get("gen_ai.tool.call.arguments", *queries))
    result_keys = ("gen_ai.retrieval.documents", "gen_ai.memory.records")
    result = parsed(span.get("gen_ai.tool.call.result", *result_keys))
    given, result = (
        _input(span) if given is None else given,
        _output(span) if result is None else result,
    )
    if kind is Kind.TOOL and given and isinstance(given, list):
        # Some give a call as a message, with an id that would make equal calls differ.
        given = next((call.input for call in chat.calls(given)), given)
        result = next((answer.output for answer in chat.latest_results(result)[1]), result)
    return Reading(
        kind=kind,
        name=(names.get(kind) or subject) if kind else None,
        agent=span.named("gen_ai.agent.name", "gen_ai.handoff.from_agent")
        or (subject if kind is Kind.AGENT else None),
        creates=span.named("gen_ai.agent.name") if operation == "create_agent" else None,
        workflow=span.named("gen_ai.workflow.name") or (subject if kind is Kind.WORKFLOW else None),
        conversation=span.named("gen_ai.conversation.id"),
        instructions=parsed(span.get("gen_ai.system_instructions")),
        input=given,
        output=result,
        usage={} if kind in (Kind.PLAN, Kind.MEMORY) else _usage(span, model),
        call=span.named("gen_ai.tool.call.id"),
        goes_to=span.named("gen_ai.handoff.to_agent"),
        failed=True if span.get("gen_ai.guardrail.triggered") is True else None,
    )


def _usage(span: Span, model: str | None) -> dict[str, Any]:
    others = {
        "total_tokens": span.get("llm.usage.total_tokens"),
        "reasoning_tokens": span.get("llm.usage.reasoning_tokens"),
        "cost": span.get("operation.cost", "gen_ai.cost.total_cost"),  # Logfire's and LiteLLM's
    }
    stated = others | under(span.attributes, "gen_ai.usage.")
    return usage_in(stated, includes_cache=True, model=model)


def _input(span: Span) -> Any:
    from_events = [
        {"role": _MESSAGE_EVENTS[name]} | _body(attributes)
        for name, attributes in span.events
        if name in _MESSAGE_EVENTS
    ]
    return _messages(span, "gen_ai.input.messages", "gen_ai.prompt") or from_events or None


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
            for flat in [key for key in message if key.startswith("tool_calls.")]:
                del message[flat]
            message["tool_calls"] = calls
    return messages


def _body(attributes: Any) -> dict[str, Any]:
    body = parsed(attributes.get("gen_ai.event.content"))
    if isinstance(body, dict):
        return body
    return {key: parsed(value) for key, value in attributes.items() if "." not in key}
