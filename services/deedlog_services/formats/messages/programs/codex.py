"""Reads a session of Codex: JSON Lines that each wrap a notice or an item of OpenAI's Responses."""

import re
from dataclasses import replace
from typing import Any

from deedlog_services.formats.messages.chats import is_message, read_message
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolResult,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.payloads import as_text, parsed
from deedlog_services.formats.tokens import usage_in

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
# What the program itself writes in the user's name.
_GENERATED_PREFIXES = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md",
    "<turn_aborted>",
)


def is_line(value: Any) -> bool:
    """Whether `value` is a line of a Codex session."""
    return {"timestamp", "type", "payload"} <= member(value).keys() and "episode" not in value


def read(value: Any) -> list[Transcript] | None:
    """Read a list of session lines as one run; None if it holds no Codex response item."""
    lines = list(filter(is_line, objects(value)))
    if not any(line["type"] == "response_item" for line in lines):
        return None
    transcript = plain.transcript(value, value, _message, is_line)
    totals = (
        usage_in(member(line, "payload", "info", "total_token_usage")) for line in lines[::-1]
    )
    transcript.usage = next(filter(None, totals), {})
    transcript.unread = [
        (number, f"the item {str(member(line, 'payload').get('type'))[:80]!r}")
        for number, line in enumerate(value)
        if is_line(line) and line["type"] == "response_item" and not is_message(line["payload"])
        if member(line, "payload").get("type") not in ("ghost_snapshot", "compaction")
    ]
    return [transcript]


def _message(line: Fields) -> Message | None:
    if line["type"] != "response_item" or not is_message(line["payload"]):
        return None  # the notices repeat the items
    message = read_message({"timestamp": line["timestamp"]} | line["payload"])
    message.results = list(map(_with_exit_code, message.results))
    if message.role == "user" and message.text.lstrip().startswith(_GENERATED_PREFIXES):
        message.speaker = message.role = "system"
    return message


def _with_exit_code(result: ToolResult) -> ToolResult:
    code = member(parsed(result.output), "metadata").get("exit_code")
    if found := _EXIT_CODE.search(as_text(result.output).partition("Output:")[0][:500]):
        code = int(found[1])
    return result if code is None else replace(result, failed=code != 0)
