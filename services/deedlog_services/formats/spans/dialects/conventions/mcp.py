"""Reads spans of the Model Context Protocol, as a client or a server reports them."""

from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span


def read(span: Span) -> Reading | None:
    """Read a tool call, a retrieval or a wait; None if the span names no MCP method."""
    match method := span.named("mcp.method.name"):
        case None:
            return None
        case "tools/call":
            name = span.named("gen_ai.tool.name") or as_name(span.name.partition(f"{method} ")[2])
            return Reading(kind=Kind.TOOL, name=name)
        case "elicitation/create":  # a server asks the person for something
            return Reading(kind=Kind.TOOL, name=method, paused=True)
        case "resources/read" | "prompts/get":
            given = span.get("mcp.resource.uri", "gen_ai.prompt.name")
            return Reading(kind=Kind.RETRIEVAL, name=method, input=given)
    return Reading(is_known=True)
