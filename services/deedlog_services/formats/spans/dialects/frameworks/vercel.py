"""Reads the spans of Vercel's AI SDK, in which a call's `functionId` names the agent."""

from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import under, usage_in

_TURNS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def read(span: Span) -> Reading | None:
    """Read an agent's turn, a model call or a tool call; None for another library's span."""
    if not (operation := span.named("ai.operationId")):
        # Its newer telemetry follows the GenAI conventions, under this scope.
        return Reading(without_result=STOPPED) if span.scope == "gen_ai" else None
    reading = Reading(
        agent=span.named("ai.telemetry.functionId"),
        is_known=operation.startswith("ai.embed") or None,
        without_result=STOPPED,
    )
    if operation == "ai.toolCall":
        reading.kind, reading.name = Kind.TOOL, span.named("ai.toolCall.name")
        reading.call = span.named("ai.toolCall.id")
        reading.input = parsed(span.get("ai.toolCall.args", "ai.toolCall.input"))
        reading.output = decoded(span.get("ai.toolCall.result", "ai.toolCall.output"))
    elif operation in _TURNS or ".do" in operation:
        reading.kind = Kind.AGENT if operation in _TURNS else Kind.MODEL
        reading.name = span.named("ai.response.model", "ai.model.id")
        reading.input = parsed(span.get("ai.prompt.messages", "ai.prompt"))
        reading.output = _reply(span)
        reading.usage = _usage(span, reading.name)
    return reading


def _usage(span: Span, model: str | None) -> dict[str, Any]:
    providers = member(parsed(span.get("ai.response.providerMetadata")))
    cost = member(providers, "gateway").get("cost")
    cost = member(providers, "openrouter", "usage").get("cost", cost)
    stated = {"input": span.get("ai.usage.tokens"), "cost": cost}
    return usage_in(stated | under(span.attributes, "ai.usage."), model=model)


def _reply(span: Span) -> Any:
    reply = {
        "content": span.get("ai.response.text", "ai.response.object"),
        "reasoning": span.get("ai.response.reasoning"),
        "tool_calls": parsed(span.get("ai.response.toolCalls")),
    }
    present = {key: value for key, value in reply.items() if value}
    return [{"role": "assistant"} | present] if present else None
