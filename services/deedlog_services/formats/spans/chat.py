"""Finds the question, the answer and the tool calls in a model's or an agent's messages."""

import re
from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.chats import is_message, read_message
from deedlog_services.formats.messages.message import Message, ToolCall, ToolResult

_CONTAINER_KEYS = (
    "messages",
    "inputs",
    "outputs",
    "input",
    "output",
    "choices",
    "message",
    "contents",
)
_REPLY_CONTAINER_KEYS = ("content", "candidates", "generations")
_QUESTIONS = ("task", "question", "query", "prompt", "goal", "input", "inputs", "user_input")
_ROLES = ("user", "human", "assistant", "ai", "model", "system")
# What CrewAI, smolagents and Strands put before a request, and after it.
_TEMPLATES = (
    (re.compile(r"\s*Current Task: "), "\n\nThis is the expected criteria"),
    (re.compile(r"New task:\n"), None),
    (re.compile(r"Context:\nUser Request: "), "\n\nOther agents available"),
)


def question(value: Any) -> str | None:
    """The first thing that a user said, without any framework's template; never a system prompt."""
    asked = (
        message.text for message in _messages_in(value) if message.role == "user" and message.text
    )
    text = next(asked, None) or _plain_text(value, _QUESTIONS)
    for before, after in _TEMPLATES:
        if text and (found := before.match(text)):
            return text[found.end() :].partition(after)[0] if after else text[found.end() :]
    return text


def answer(value: Any) -> str | None:
    """The last thing that a model said, without its reasoning."""
    replies = (
        message.text
        for message in _messages_in(value, newest_first=True)
        if message.role == "assistant" and message.text
    )
    return next(replies, None) or _plain_text(value, ("output", "outputs", "answer", "result"))


def reasoning(value: Any) -> str | None:
    """All the reasoning in the messages, joined by line feeds, or None if there is none."""
    return (
        "\n".join(message.reasoning for message in _messages_in(value) if message.reasoning) or None
    )


def calls(value: Any) -> list[ToolCall]:
    """All the tool calls in the messages, in order."""
    return [call for message in _messages_in(value) for call in message.calls]


def latest_results(value: Any) -> tuple[list[ToolCall], list[ToolResult]]:
    """The calls just before the tool results that end a prompt, and those results."""
    results: list[ToolResult] = []
    preceding_calls: list[ToolCall] = []
    for message in _messages_in(value, newest_first=True):
        if message.calls:
            preceding_calls[:0] = message.calls
        elif preceding_calls or (message.text and not message.results):
            break
        results[:0] = message.results
    return preceding_calls, results


def awaits_approval(value: Any) -> bool:
    """Whether the last of the messages asks a person to approve a call."""
    last = next(_messages_in(value, newest_first=True), None)
    return bool(last and any(result.halt == WAITING for result in last.results))


def _plain_text(value: Any, keys: tuple[str, ...]) -> str | None:
    """The value if it is text, or else the first text found under one of `keys`."""
    if isinstance(value, dict):
        return next(filter(None, (_plain_text(value.get(key), keys) for key in keys)), None)
    return value if isinstance(value, str) and value.strip() else None


def as_message(value: Any) -> Message | None:
    """Read `value` as one message; None if it is not one, though it may hold some."""
    match value:
        case [str(role), str(text)] if role in _ROLES:
            return read_message({"role": role, "content": text})
        case {"source": source, "content": content} if "role" not in value:  # AutoGen
            role = "user" if source == "user" else "assistant"
            return read_message({"role": role, "content": content})
        case {"messages": str(text)}:
            return Message("user", "user", text=text)
        case {"role": _}:
            return read_message(value)
        case dict() if is_message(value) and (message := read_message(value)).role:
            return message
        case {"finish_reason": _, "message": dict(reply)}:  # a choice's message may omit its role
            return read_message({"role": "assistant"} | reply)
    return None


def holds_messages(value: Any) -> bool:
    """Whether `value` is a chat message or contains one."""
    return any(_messages_in(value))


def _messages_in(value: Any, newest_first: bool = False) -> Iterator[Message]:
    if message := as_message(value):
        yield message
    elif isinstance(value, list):
        for item in reversed(value) if newest_first else value:
            yield from _messages_in(item, newest_first)
    elif isinstance(value, dict):
        for key in (*_CONTAINER_KEYS, *_REPLY_CONTAINER_KEYS):
            yield from _messages_in(value.get(key), newest_first)
