"""Reads a session of pi, or what it prints in its JSON mode: a header, and then typed entries."""

from dataclasses import replace
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    ToolResult,
    Transcript,
    first_of,
    member,
    objects,
)
from deedlog_services.formats.messages.parts import add_parts
from deedlog_services.formats.messages.programs import sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import usage_in

_BOOKKEEPING = ("session", "thinking_level_change", "label", "session_info", "custom")
# The JSON mode reports these around each `message_end`.
_PROGRESS = (
    *("agent_", "turn_", "message_start", "message_update", "tool_execution_"),
    *("queue_update", "compaction_", "auto_", "session_info_", "thinking_level_"),
)


def is_line(value: Any) -> bool:
    """Whether `value` is the header of a session."""
    return sessions.is_typed(value) and value["type"] == "session" and {"id", "cwd"} <= value.keys()


def read(value: Any) -> list[Transcript] | None:
    """Read a session's lines as one run; None if `value` is in another format."""
    if not (header := next(filter(is_line, objects(value)[:1]), None)):
        return None
    # Each run of the JSON mode repeats the header of the session that it continues.
    is_stream = any(line.get("type") == "agent_start" for line in objects(value))
    beginning = None if is_stream else [header["id"], header.get("timestamp")]
    return [_PiReader().transcript(value, value, sessions.is_typed, beginning)]


class _PiReader(sessions.SessionReader):
    def message_in(self, line: Fields) -> Message | None:
        match line["type"]:
            case "message" | "message_end" if "role" in member(line, "message"):
                return self._chat_message(line["message"])
            case "compaction" | "branch_summary" | "custom_message":
                return _note(line)
            case "model_change":
                self.model = as_typed_name(line.get("modelId"))
            case kind if kind not in _BOOKKEEPING and not kind.startswith(_PROGRESS):
                self.note_unread("the line", kind)
        return None

    def _chat_message(self, given: Fields) -> Message | None:
        if given["role"] == "bashExecution":  # the person ran it
            halt = STOPPED if given.get("cancelled") else None
            call = ToolCall(None, "bash", {"command": given.get("command")})
            result = ToolResult(None, "bash", given.get("output"), bool(given.get("exitCode")))
            return Message("user", "user", calls=[call], results=[replace(result, halt=halt)])
        if given["role"] not in ("user", "assistant", "toolResult"):
            return _note(given)
        message = read_message(given | {"timestamp": None})
        if message.role == "assistant":
            message.model = as_typed_name(given.get("model"))
            self.provider = as_typed_name(given.get("provider")) or self.provider
            message.usage = _usage(member(given, "usage"))
            message.is_stopped = given.get("stopReason") == "aborted"
            message.failed = given.get("stopReason") == "error"
            if message.failed:
                message.text = as_text(given.get("errorMessage")) or message.text
        return message


def _usage(stated: Fields) -> Fields:
    """Cached tokens are counted apart from the input. A model with no known price costs 0."""
    apart = {"cacheRead": "cache_read_input_tokens", "cacheWrite": "cache_creation_input_tokens"}
    figures = usage_in({apart.get(key, key): value for key, value in stated.items()})
    return {name: figure for name, figure in figures.items() if figure or name != "cost_usd"}


def _note(entry: Fields) -> Message:
    add_parts(note := Message("system", "system"), first_of(entry, "summary", "content"))
    return note
