"""Reads AutoGen's spans. One run is spread over many traces, which share the team's id."""

import re
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import times
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.reading import Kind, ListedReply, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage

# A team's id is the key of each of its agents and topics: "billing_<id>/<id>", "topic.(<id>)-T".
_TEAM_ID = re.compile(r"[/(]([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:\)-[AT])?$")


def read(span: Span) -> Reading | None:
    """Read the run's id and the replies that its result lists; None for another library's span."""
    if "autogen" not in span.scope and span.get("gen_ai.system") != "autogen":
        return None
    found = _TEAM_ID.search(str(span.get("gen_ai.agent.id", "messaging.destination")))
    team = span.named("team_id")
    reading = Reading(kind=Kind.WORKFLOW if team else None, run=found[1] if found else team)
    match parsed(span.get("output.value")):
        case {"messages": list(messages)} if span.get("openinference.span.kind") != "TOOL":
            reading.replies = [reply for message in messages if (reply := _reply(message))]
    return reading


def _reply(message: Any) -> ListedReply | None:
    """Read a model's reply and its tokens from a run's result, which lists even untraced ones."""
    match message:
        case {"id": id, "source": source, "created_at": created_at, "models_usage": dict(used)}:
            try:
                time = round(times.parse(times.normalise(created_at)).timestamp() * 1e6) * 1000
            except InvalidInput:
                return None
            tokens = usage(used.get("prompt_tokens"), used.get("completion_tokens"))
            if (name := as_name(id)) and (agent := as_name(source)):
                return ListedReply(name, agent, time, message.get("content"), tokens)
    return None
