"""Reads the spans of LangGraph and LangChain, under any instrumentation."""

import re
from typing import Any

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import decoded, parsed
from deedlog_services.formats.spans.dialects.conventions import openllmetry
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.statuses import error_message
from deedlog_services.formats.tokens import under

# Raised to hand over or to wait for a person. Spans report them as errors.
_HANDS_OVER = re.compile(
    r"(?:[\w.]+\.)?(?:ParentCommand|GraphBubbleUp)\b|Command\((?:graph|update|goto)="
)
_PAUSES = re.compile(r"(?:[\w.]+\.)?(?:Graph|Node)Interrupt\b|[(\[]?Interrupt\(value=")
# The nodes inside an agent's own loop, and the name of a graph that was given none.
_NOT_AGENTS = {"agent", "model", "tools", "tool", "tool_node", "action", "LangGraph"}
_NOT_AGENTS |= {"model_request"}
_TOOL_NODES = ("tools", "tool_node")
_OBSERVATION = "langfuse.observation."
_CHAIN_PARTS = re.compile(r"^Runnable|(?:Parser|PromptTemplate)$")  # the parts of a chain


def read(span: Span) -> Reading:
    """Read a span's graph, node and agent, and tell control-flow exceptions from failures."""
    metadata = _metadata(span)
    failed = False if _raised(span, _HANDS_OVER) else None
    paused = _raised(span, _PAUSES) or None
    if "langchain" not in span.scope.lower() and not metadata:
        reading = Reading(failed=failed, paused=paused)
        if span.get(f"{_OBSERVATION}type", "mlflow.spanType"):
            _read_tool_message(span, reading)
        return reading
    node = as_name(metadata.get("langgraph_node"))
    # "billing:<id>|tools:<id>" is the node `tools` of the graph that runs as the node `billing`.
    path = str(metadata.get("langgraph_checkpoint_ns", node or "")).split("|")
    agents = [name for part in path if (name := _agent(part.partition(":")[0]))]
    reading = Reading(
        agent=_agent(metadata.get("lc_agent_name")),
        likely_agent=agents[-1] if agents else None,
        conversation=as_name(metadata.get("thread_id")),
        call=as_name(metadata.get("lc_tool_call_id")),
        goes_to=span.named("langgraph.command.goto_node"),
        failed=failed,
        paused=paused,
        is_known=span.get("gen_ai.operation.name") == "goto" or None,
    )
    # OpenInference and Langfuse call a chain an agent whenever its name has that word in it.
    observed_as = span.get(f"{_OBSERVATION}type")
    is_chain = span.get("openinference.span.kind") in ("CHAIN", "AGENT")
    is_chain = is_chain or observed_as in ("chain", "agent", "span")
    if is_chain or span.get("traceloop.span.kind") == "task":
        is_graph = is_chain and not node and "ls_integration" in metadata
        is_node = node is not None and node == (span.named("gen_ai.task.name") or span.name)
        if is_graph and not reading.agent:
            reading.kind, reading.workflow = Kind.WORKFLOW, as_name(span.name)
        elif is_graph or is_node:
            reading.kind = Kind.NODE
        elif node or _CHAIN_PARTS.search(span.name):
            reading.kind = Kind.PLUMBING
    elif span.get("gen_ai.workflow.nodes"):  # OpenLLMetry's span for a graph, of agents or not
        reading.kind, reading.workflow = Kind.WORKFLOW, span.named("gen_ai.agent.name")
    if paused:
        reading.question = error_message(span, Reading())[:2000] or None
        reading.asks_approval = "action_requests" in (reading.question or "")
    elif reading.kind in (Kind.WORKFLOW, Kind.NODE) and '"__interrupt__"' in str(
        span.get("output.value")
    ):
        reading.question = member(parsed(span.get("output.value"))).get("__interrupt__")
        reading.paused = bool(reading.question) or None
    has_result = _read_tool_message(span, reading)
    if observed_as == "span" and reading.kind is not Kind.NODE:  # older handlers type no tool
        is_in_tools = node in _TOOL_NODES and not _CHAIN_PARTS.search(span.name)
        if has_result or (is_in_tools and span.is_error):
            reading.kind, reading.name = Kind.TOOL, as_name(span.name)
    if observed_as == "agent" and reading.kind:
        reading.agent = reading.agent or ""
    return reading


def _metadata(span: Span) -> dict[str, Any]:
    given = parsed(span.get("metadata"))
    metadata = dict(given) if isinstance(given, dict) else {}
    for key, value in span.attributes.items():
        if key.startswith(openllmetry.PROPERTIES):
            metadata[key.removeprefix(openllmetry.PROPERTIES)] = value
    if span.get(f"{_OBSERVATION}type"):  # Langfuse's SDK encodes each value as JSON
        metadata |= under(span.attributes, f"{_OBSERVATION}metadata.")
        metadata = {key: decoded(value) for key, value in metadata.items()}
    is_langchain = any(key.startswith(("langgraph_", "lc_", "ls_")) for key in metadata)
    return metadata if is_langchain or "thread_id" in metadata else {}


def _agent(value: object) -> str | None:
    name = as_name(value)
    return None if name is None or name in _NOT_AGENTS or name.startswith("__") else name


def _raised(span: Span, kind: re.Pattern[str]) -> bool:
    raised = [
        attributes.get("exception.type") for name, attributes in span.events if name == "exception"
    ]
    remark = span.get(f"{_OBSERVATION}status_message")  # Langfuse marks no error for control flow
    signs = (span.get("error.type"), span.message, remark, *raised[-1:])
    return any(isinstance(sign, str) and kind.match(sign) for sign in signs)


def _read_tool_message(span: Span, reading: Reading) -> bool:
    """Unwrap a tool's result, or note where it goes next. Return whether it is a `ToolMessage`."""
    output = parsed(span.get("output.value", f"{_OBSERVATION}output", "mlflow.spanOutputs"))
    match output or openllmetry.payload(span, "output"):
        case (
            {"type": "tool", "data": {"content": _} as message}
            | {"kwargs": {"tool_call_id": _, "content": _} as message}
            | {"kwargs": {"type": "tool", "content": _} as message}
            | ({"type": "tool", "tool_call_id": _, "content": _} as message)
        ):
            reading.output = parsed(message["content"])
            reading.call = reading.call or as_name(message.get("tool_call_id"))
            if message.get("status") == "error":  # the tool caught its own exception
                reading.failed = True
            return True
        case {"graph": _, "goto": str(target) | [str(target)]}:
            reading.goes_to = reading.goes_to or as_name(target)
    return False
