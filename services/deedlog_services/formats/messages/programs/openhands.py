"""Reads an OpenHands trajectory: actions, and observations that name an action as their `cause`."""

from typing import Any

from deedlog_services.formats.messages.chats import time_in
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    ToolResult,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import usage_in

_BOOKKEEPING = ("change_agent_state", "agent_state_changed", "recall", "null", "condensation")
_TEXT_KEY_BY_ACTION = {
    "message": "content",
    "finish": "final_thought",
    "think": "thought",
    "system": "content",
}


def is_line(value: Any) -> bool:
    """Whether `value` is an OpenHands action or observation."""
    fields = member(value)
    is_typed = isinstance(fields.get("action", fields.get("observation")), str)
    return is_typed and "id" in fields and fields.get("source") in ("user", "agent", "environment")


def read(value: Any) -> list[Transcript] | None:
    """Read a trajectory as one run; None if `value` is in another format."""
    events = member(value).get("history", value)
    if not any(map(is_line, objects(events))):
        return None
    transcript = plain.transcript(value, events, _message, is_line)
    totals = (member(event, "llm_metrics", "accumulated_token_usage") for event in events[::-1])
    transcript.usage = next(filter(None, map(usage_in, totals)), {})
    return [transcript]


def _message(event: Fields) -> Message | None:
    kind, given = event.get("action") or event.get("observation"), member(event, "args")
    if kind in _BOOKKEEPING or event.get("observation") == "think":
        return None
    speaker = "system" if kind == "system" else event["source"]
    message = Message(speaker, "assistant" if speaker == "agent" else speaker, time=time_in(event))
    if "observation" in event:
        code = (member(event, "extras") | member(event, "extras", "metadata")).get("exit_code")
        # A command that is still running has the code -1.
        failed = True if kind == "error" else None if code in (None, -1) else code != 0
        cause = as_typed_name(event.get("cause"))
        message.results = [ToolResult(cause, as_typed_name(kind), event.get("content"), failed)]
    elif kind in _TEXT_KEY_BY_ACTION:
        message.text = as_text(given.get(_TEXT_KEY_BY_ACTION[kind]) or event.get("message"))
    else:
        message.text = as_text(given.get("thought"))
        arguments = {key: value for key, value in given.items() if key != "thought"}
        message.calls = [ToolCall(as_typed_name(event["id"]), as_typed_name(kind), arguments)]
    return message
