"""Reads a session of Claude Code: JSON Lines, in which one reply may take several lines."""

import re
from typing import Any

from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import Fields, Message, Transcript, member, objects
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.names import as_typed_name

_SESSION_KEYS = {"sessionId", "session_id", "leafUuid", "snapshot", "parentUuid"}
# What the program itself writes in the user's name.
_GENERATED_PREFIXES = ("<command-", "<local-command-", "<system-reminder>", "<task-notification>")
_ADDED_CONTEXT = re.compile(
    r"\s*<(ide_\w+|system-reminder)>.*?</\1>\s*", re.DOTALL
)  # before a request
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)<")


def is_line(value: Any) -> bool:
    """Whether `value` is a line of a Claude Code session."""
    fields = member(value)
    is_typed = isinstance(fields.get("type"), str) and "episode" not in fields
    return is_typed and not _SESSION_KEYS.isdisjoint(fields)


def read(value: Any) -> list[Transcript] | None:
    """Read a list of session lines as one run; None if it holds no Claude Code message."""
    lines = objects(value)
    if not any(is_line(line) and "role" in member(line, "message") for line in lines):
        return None
    seen: set[str] = set()
    counted: dict[str, Message] = {}

    def message_in(line: Fields) -> Message | None:
        if not (inner := member(line, "message")) or str(line.get("uuid", id(line))) in seen:
            return None
        seen.add(str(line.get("uuid", id(line))))  # a session that is resumed may repeat lines
        message = read_message(
            {"role": line.get("type"), "timestamp": line.get("timestamp")} | inner
        )
        if reply := as_typed_name(
            inner.get("id")
        ):  # each of its lines has the whole reply's tokens
            if reply in counted and message.usage:
                counted[reply].usage = {}
            counted[reply] = message
        is_generated = line.get("isMeta") or line.get("isCompactSummary")
        message.failed = line.get("isApiErrorMessage") is True
        if not message.results and (
            is_generated or _request(message.text).startswith(_GENERATED_PREFIXES)
        ):
            message.speaker = message.role = "system"
        elif line.get("isSidechain") or line.get("parent_tool_use_id"):
            helper = as_typed_name(line.get("agentId") or line.get("parent_tool_use_id"), 64)
            name, is_asked = f"subagent-{helper}" if helper else "subagent", message.role == "user"
            message.speaker, message.to = ("assistant", name) if is_asked else (name, None)
            message.is_named = True
        return message

    transcript = plain.transcript(
        value, value, message_in, lambda line: is_line(line) or plain.is_line(line)
    )
    transcript.unread = [
        (number, f"the line {str(line.get('type'))[:80]!r}")
        for number, line in enumerate(map(member, value))
        if line.get("type") in ("user", "assistant") and not member(line, "message")
    ]
    transcript.goal = _goal(transcript)
    return [transcript]


def _request(text: str) -> str:
    """The text without the context that the program put before the user's request."""
    offset = 0
    while added := _ADDED_CONTEXT.match(text, offset):
        offset = added.end()
    return text[offset:] or text


def _goal(transcript: Transcript) -> str | None:
    """The first thing that the person typed, or the command (`/review 12`) that began the work."""
    command = None
    for message in filter(None, transcript.messages):
        if message.role == "user" and message.text.strip():
            return _request(message.text)
        if message.role == "assistant" and command:
            return command
        command = " ".join(_COMMAND.findall(message.text)).strip() or command
    return None
