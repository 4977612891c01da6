"""Reads the spans of Vercel's AI SDK, in which a call's `functionId` names the agent."""

from typing import Any

from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage

_TURNS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def read(span: Span) -> Reading | None:
    """Read an agent's turn, a model call or a tool call; None if there is no `ai.operationId`."""
    if not (operation := span.named("ai.operationId")):
        return None
    reading = Reading(
        agent=span.named("ai.telemetry.functionId"),
        is_known=operation.startswith("ai.embed") or None,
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
        reading.usage = usage(
            span.get("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
            span.get("ai.usage.outputTokens", "ai.usage.completionTokens"),
            cached=span.get("ai.usage.cachedInputTokens"),
        )
    return reading


def _reply(span: Span) -> Any:
    reply = {
        "content": span.get("ai.response.text", "ai.response.object"),
        "reasoning": span.get("ai.response.reasoning"),
        "tool_calls": parsed(span.get("ai.response.toolCalls")),
    }
    present = {key: value for key, value in reply.items() if value}
    return [{"role": "assistant"} | present] if present else None
