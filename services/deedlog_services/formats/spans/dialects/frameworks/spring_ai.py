"""Reads the observations of Spring AI, as Micrometer turns them into spans."""

from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_MODEL_OPERATIONS = ("chat", "embedding", "image")
_MISSING = "none"  # Micrometer's value for a tag that has none


def read(span: Span) -> Reading | None:
    """Read a chat client's turn or a call of a model, tool or vector store; None for any other."""
    match span.get("spring.ai.kind"):
        case "chat_client":
            return Reading(
                kind=Kind.AGENT,
                is_named_by_caller=True,
                conversation=span.named("spring.ai.chat.client.conversation.id"),
                input=span.get("spring.ai.chat.client.user.text"),
            )
        case "tool_call":
            return Reading(
                kind=Kind.TOOL,
                name=span.named("spring.ai.tool.definition.name"),
                call=span.named("spring.ai.tool.call.id"),
                input=parsed(span.get("spring.ai.tool.call.arguments")),
                output=decoded(span.get("spring.ai.tool.call.result")),
            )
        case "vector_store":
            operation = span.named("db.operation.name")
            return Reading(
                kind=Kind.RETRIEVAL if operation == "query" else Kind.MEMORY,
                name=span.named("db.collection.name", "db.system")
                if operation == "query"
                else operation,
                input=span.get("db.vector.query.content"),
                output=parsed(span.get("db.vector.query.response.documents")),
            )
        case "advisor":
            return Reading(kind=Kind.PLUMBING)
    is_spring = span.scope.startswith(("org.springframework", "io.micrometer"))
    if not (is_spring and span.get("gen_ai.operation.name") in _MODEL_OPERATIONS):
        return None
    models = map(span.named, ("gen_ai.response.model", "gen_ai.request.model"))
    return Reading(
        kind=Kind.MODEL, name=next((name for name in models if name and name != _MISSING), None)
    )
