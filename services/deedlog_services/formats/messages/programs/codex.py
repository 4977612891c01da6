"""A session of Codex: JSON Lines, each around one item of OpenAI's Responses or around a notice."""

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
_ITS_OWN = ("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>")


def is_line(value: Any) -> bool:
    return {"timestamp", "type", "payload"} <= member(value).keys() and "episode" not in value


def read(value: Any) -> list[Transcript] | None:
    lines = list(filter(is_line, objects(value)))
    if not any(line["type"] == "response_item" for line in lines):
        return None
    found = plain.transcript(value, value, _message, is_line)
    totals = (
        usage_in(member(line, "payload", "info", "total_token_usage")) for line in lines[::-1]
    )
    found.usage = next(filter(None, totals), {})
    found.unread = [
        (number, f"the item {str(member(line, 'payload').get('type'))[:80]!r}")
        for number, line in enumerate(value)
        if is_line(line) and line["type"] == "response_item" and not is_message(line["payload"])
        if member(line, "payload").get("type") not in ("ghost_snapshot", "compaction")
    ]
    return [found]


def _message(line: Fields) -> Message | None:
    if line["type"] != "response_item" or not is_message(line["payload"]):
        return None  # the notices repeat the items
    message = read_message({"timestamp": line["timestamp"]} | line["payload"])
    message.results = list(map(_with_exit_code, message.results))
    if message.role == "user" and message.text.lstrip().startswith(_ITS_OWN):
        message.speaker = message.role = "system"
    return message


def _with_exit_code(result: ToolResult) -> ToolResult:
    code = member(parsed(result.output), "metadata").get("exit_code")
    if found := _EXIT_CODE.search(as_text(result.output).partition("Output:")[0][:500]):
        code = int(found[1])
    return result if code is None else replace(result, failed=code != 0)
