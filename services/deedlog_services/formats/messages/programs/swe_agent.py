"""Reads runs of SWE-agent and mini-swe-agent, which give a command's output as a user message."""

import re
from typing import Any

from deedlog_services.formats.messages.chats import read_message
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

_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d{1,9})</returncode>")
_BLOCK = re.compile(r"```\w*\n(.*?)\n```", re.DOTALL)


def read(value: Any) -> list[Transcript] | None:
    """Read a trajectory of either program as one run; None if `value` is in another format."""
    given = plain.messages_in(value) or []
    if {"trajectory", "history"} <= member(value).keys() and given:
        return [_read_swe_agent(value, given)]
    if any(_RETURN_CODE.match(as_text(message.get("content"))) for message in objects(given)):
        return [_read_mini_swe_agent(value, given)]
    return None


def _read_swe_agent(value: Fields, given: list[Any]) -> Transcript:
    asked: list[str] = []
    is_waiting = False

    def message_in(fields: Fields) -> Message | None:
        nonlocal is_waiting
        if fields.get("is_demo") or fields.get("role") == "system":
            return None
        if fields.get("role") != "assistant":
            text = read_message({"role": "user", "content": fields.get("content")}).text
            if not is_waiting:
                asked.append(text)
                return None
            is_waiting = False
            return Message("tool", "tool", results=[ToolResult(None, None, text)])
        message = read_message(fields)
        if not message.calls and (action := as_text(fields.get("action")).strip()):
            message.calls = [ToolCall(None, as_typed_name(action.split()[0]), action)]
        is_waiting = bool(message.calls)
        return message

    transcript = plain.transcript(value, given, message_in)
    transcript.goal = next(iter(asked), None)
    transcript.usage = usage_in(member(value, "info", "model_stats"))
    return transcript


def _read_mini_swe_agent(value: Any, given: list[Any]) -> Transcript:
    transcript = plain.transcript(value, given)
    last: Message | None = None
    for number, message in enumerate(transcript.messages):
        if message is None:
            continue
        outputs = [as_text(tool_result.output) for tool_result in message.results] or [message.text]
        if message.role == "system":
            transcript.instructions, transcript.messages[number] = message.text, None
        elif message.role == "assistant":
            last = message
            usage = member(given[number], "extra", "response", "usage")
            message.usage = message.usage or usage_in(usage)
        elif code := _RETURN_CODE.match(outputs[0]):
            if last and not last.calls:
                last.calls = [ToolCall(None, "bash", "\n".join(_BLOCK.findall(last.text)))]
            id = message.results[0].id if message.results else None
            result = ToolResult(id, "bash", outputs[0], int(code[1]) != 0)
            transcript.messages[number] = Message(
                "tool", "tool", results=[result], time=message.time
            )
    return transcript
