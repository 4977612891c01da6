"""Reads the spans of smolagents under OpenInference."""

from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span


def read(span: Span) -> Reading | None:
    """Read an agent's run or one step of its loop; None for any other span."""
    if "smolagents" not in span.scope:
        return None
    match span.get("openinference.span.kind"):
        case "AGENT":
            return Reading(agent=as_name(span.name.removesuffix(".run")))
        case "CHAIN":  # one step, which fails by itself if the model's code does
            return Reading(kind=Kind.NODE, input="", output="")
    return None
