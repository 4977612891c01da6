"""Finds the question, the answer and the tool calls in a model's or an agent's messages."""

import re
from collections.abc import Iterator
from typing import Any

from deedlog_services.formats.messages.chats import is_message, read_message
from deedlog_services.formats.messages.message import Message, ToolCall, ToolResult

_HOLDERS = ("messages", "inputs", "outputs", "input", "output", "choices", "message", "contents")
_HOLDERS_OF_REPLIES = ("content", "candidates", "generations")
_QUESTIONS = ("task", "question", "query", "prompt", "goal", "input", "inputs", "user_input")
_ROLES = ("user", "human", "assistant", "ai", "model", "system")
# What CrewAI, smolagents and Strands put before a request, and after it.
_TEMPLATES = (
    (re.compile(r"\s*Current Task: "), "\n\nThis is the expected criteria"),
    (re.compile(r"New task:\n"), None),
    (re.compile(r"Context:\nUser Request: "), "\n\nOther agents available"),
)


def question(value: Any) -> str | None:
    """The first thing that a user said; never a system prompt."""
    asked = (each.text for each in _turns(value) if each.role == "user" and each.text)
    text = next(asked, None) or _plain(value, _QUESTIONS)
    for before, after in _TEMPLATES:
        if text and (found := before.match(text)):
            return text[found.end() :].partition(after)[0] if after else text[found.end() :]
    return text


def answer(value: Any) -> str | None:
    """The last thing that a model said, without its reasoning."""
    said = (
        it.text for it in _turns(value, newest_first=True) if it.role == "assistant" and it.text
    )
    return next(said, None) or _plain(value, ("output", "outputs", "answer", "result"))


def reasoning(value: Any) -> str | None:
    return "\n".join(each.reasoning for each in _turns(value) if each.reasoning) or None


def calls(value: Any) -> list[ToolCall]:
    return [call for each in _turns(value) for call in each.calls]


def latest_results(value: Any) -> tuple[list[ToolCall], list[ToolResult]]:
    """The results that a prompt ends with, and the calls just before them."""
    results: list[ToolResult] = []
    made: list[ToolCall] = []
    for each in _turns(value, newest_first=True):
        if each.calls:
            made[:0] = each.calls
        elif made or not each.results:
            break
        results[:0] = each.results
    return made, results


def _plain(value: Any, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, dict):
        return next(filter(None, (_plain(value.get(key), keys) for key in keys)), None)
    return value if isinstance(value, str) and value.strip() else None


def as_message(value: Any) -> Message | None:
    """None for what is no message, though it may hold some."""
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
        case {"finish_reason": _, "message": dict(reply)}:  # which may leave its role unsaid
            return read_message({"role": "assistant"} | reply)
    return None


def holds_messages(value: Any) -> bool:
    return any(_turns(value))


def _turns(value: Any, newest_first: bool = False) -> Iterator[Message]:
    if message := as_message(value):
        yield message
    elif isinstance(value, list):
        for each in reversed(value) if newest_first else value:
            yield from _turns(each, newest_first)
    elif isinstance(value, dict):
        for key in (*_HOLDERS, *_HOLDERS_OF_REPLIES):
            yield from _turns(value.get(key), newest_first)
