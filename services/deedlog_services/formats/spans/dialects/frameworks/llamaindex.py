"""Reads LlamaIndex's spans under OpenInference. It names an agent only inside an event's text."""

import re

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_AGENT = re.compile(r"current_agent_name=(['\"])(.{1,256})\1\)$")
# A model's other methods get spans too, but call nothing.
_MODEL_METHODS = re.compile(r"chat|complete|predict|stream|embedding")


def read(span: Span) -> Reading | None:
    """Read a workflow, its current agent or a tool's result; None for any other span."""
    if "llama_index" not in span.scope:
        return None
    owner, _, method = span.name.rpartition(".")
    match span.get("openinference.span.kind"):
        case "LLM" if method.startswith(("_prepare", "_validate")) or not _MODEL_METHODS.search(
            method
        ):
            return Reading(kind=Kind.PLUMBING)
        case "TOOL":
            result = member(parsed(span.get("output.value")))
            output = result.get("raw_output", result.get("content"))
            return Reading(output=output, failed=result.get("is_error") is True or None)
        case "CHAIN" | "AGENT" if method == "run" and owner.endswith(("Agent", "Workflow")):
            return Reading(kind=Kind.WORKFLOW, input="", output="")  # both are truncated reprs
        case "CHAIN" | "AGENT" if "Workflow" in owner or owner.endswith("Agent"):
            event = str(member(parsed(span.get("input.value"))).get("ev"))
            named = _AGENT.search(event[-300:]) if event.startswith(("AgentS", "AgentI")) else None
            return Reading(kind=Kind.PLUMBING, agent=as_name(named and named[2]), agent_lasts=True)
    return None
