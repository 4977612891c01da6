"""Reads the log events of Claude Code, Codex and Gemini CLI."""

from collections.abc import Mapping
from typing import Any

from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.tokens import count, usage

_PROGRAMS = ("claude_code", "codex", "gemini_cli")
_KINDS = dict.fromkeys(("tool_result", "tool_call"), Kind.TOOL)
_KINDS |= {"user_prompt": Kind.MESSAGE, "api_error": Kind.MODEL}
_REPLIES = ("claude_code.api_request", "gemini_cli.api_response", "codex.sse_event")


def kind_of(event: str, attributes: Mapping[str, Any]) -> Kind | None:
    """The kind of step that a log event of this name stands for, or None if it is no step."""
    program, _, name = event.partition(".")
    if event in _REPLIES and attributes.get("event.kind") in (None, "response.completed"):
        return Kind.MODEL
    return _KINDS.get(name) if program in _PROGRAMS else None


def read(span: Span) -> Reading | None:
    """Read a prompt, model call or tool call; None if the span is not such a log event."""
    if not (kind := span.get(LOGGED) and kind_of(span.name, span.attributes)):
        return None
    if kind is Kind.MESSAGE:
        prompt = span.get("prompt") if isinstance(span.get("prompt"), str) else None
        return Reading(kind=kind, agent="user", goal=prompt, output=prompt)
    input_tokens, cache_read, cache_written = map(
        count, map(span.get, ("input_tokens", "cache_read_tokens", "cache_creation_tokens"))
    )
    return Reading(
        kind=kind,
        name=span.named("tool_name", "function_name") if kind is Kind.TOOL else span.named("model"),
        input=parsed(span.get("tool_input", "tool_parameters", "arguments", "function_args")),
        output=span.get("output", "error", "response_text"),
        usage=usage(
            span.get("input_token_count")
            if input_tokens is None
            else input_tokens + (cache_read or 0) + (cache_written or 0),
            span.get("output_tokens", "output_token_count"),
            span.get("cost_usd"),
            cache_read or span.get("cached_token_count", "cached_content_token_count"),
        ),
        failed=str(span.get("success")).lower() == "false" or span.name.endswith("api_error"),
    )
