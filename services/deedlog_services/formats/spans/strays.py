"""Finds the spans that look like agents' work but that no dialect or mapping understood."""

import re

from deedlog.answers.episodes import Unread
from deedlog_services.formats.spans.reading import STEP_KINDS, Kind
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.spans.tree import SpanNode

_ATTRIBUTE = re.compile(
    r"(?:^|[._])(?:tool[._]?(?:name|call|args|arguments|input|result)|toolCall"
    r"|(?:input|output|prompt|completion|total)[._]?tokens|token_count|model[._]?(?:name|id))(?:$|[._])"
    r"|^gen_ai\.operation\.name$|[._](?:prompt|completion|tool|model)$",
    re.IGNORECASE,
)
_KIND_ATTRIBUTE = re.compile(r".span[._]?(?:kind|type)$|^span_?(?:kind|type)$|^span\.type$", re.I)
_NAME = re.compile(r"(?<![a-z])(?:tool|llm|agent|handoff|completion)(?![a-z])", re.IGNORECASE)
_VALUES = ("tool", "llm", "agent", "model", "generation", "tool_call")
_OTHER_WORK = ("http.", "db.", "messaging.", "rpc.", "url.", "asgi.", "celery.")
_TRANSPORT_SCOPE = re.compile(
    r"^a2a-|instrumentation[.-](?:fastapi|starlette|asgi|wsgi|flask|django|express|https?|httpx"
    r"|requests|urllib3?|aiohttp|undici|grpc|celery|kafka|pika|amqplib|redis|sqlalchemy)"
)


def is_transport(span: Span) -> bool:
    """Whether a span is that of an HTTP request, a database or a queue."""
    scope = span.named("otel.scope.name", "otel.library.name") or span.scope
    if span.role in ("producer", "consumer") or _TRANSPORT_SCOPE.search(scope):
        return True
    return any(key.startswith(_OTHER_WORK) for key in span.attributes)


def looks_like_work(span: Span) -> bool:
    """Whether a span's name or attributes suggest an agent, a model call or a tool call."""
    if span.get(LOGGED) or any(map(_ATTRIBUTE.search, span.attributes)):
        return True
    if is_transport(span):
        return False
    if any(map(_KIND_ATTRIBUTE.search, span.attributes)):
        return True
    texts = (
        value.lower()
        for value in span.attributes.values()
        if type(value) is str and len(value) < 12
    )
    return bool(_NAME.search(span.name)) or any(text in _VALUES for text in texts)


def unread_spans(forest: list[SpanNode]) -> list[tuple[SpanNode, Unread]]:
    """List the unrecognised spans that look like work, each with its entry for `data.unread`.

    A span inside a call is part of that call, and a span around steps only groups them, so neither
    is listed.
    """
    in_calls: set[SpanNode | None] = set()
    for node in forest:
        is_call = node.kind in STEP_KINDS or (
            node.parent in in_calls and node.kind is Kind.PLUMBING
        )
        in_calls.update([node] if is_call else [])
    frames: set[SpanNode | None] = set()
    for node in reversed(forest):
        frames.update([node.parent] if node in frames or node.kind is not Kind.PLUMBING else [])
    return [
        (node, Unread(where=f"span {node.span.id}", what=node.said.lacks or describe(node.span)))
        for node in forest
        if node.said.hides_work
        or (
            not (
                node.said.is_known
                or node.kind is not Kind.PLUMBING
                or node in in_calls
                or node in frames
            )
            and (
                looks_like_work(node.span) or (node.said.is_untyped and not is_transport(node.span))
            )
        )
    ]


def describe(span: Span) -> str:
    """Describe a span for the user, by its name and its first few attribute keys."""
    what = "log event" if span.get(LOGGED) else "span"
    keys = [key[:60] for key in span.attributes if not key.startswith("deedlog.")][:4]
    return f"the {what} {span.name[:80]!r}" + f" with {', '.join(keys)}" * bool(keys)
