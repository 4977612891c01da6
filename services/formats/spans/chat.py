"""Finds the question, the answer and the ids of tool calls in a model's or an agent's messages."""

from collections.abc import Iterator
from typing import Any

from services.formats.names import as_name

_ASKERS = ("user", "human")
_ANSWERERS = ("assistant", "ai", "model")
_HOLDERS = ("messages", "inputs", "outputs", "input", "output", "choices", "message")
_QUESTIONS = ("task", "question", "query", "prompt", "goal", "input", "inputs")


def question(value: Any) -> str | None:
    """The first thing that a user said; never a system prompt."""
    asked = (text for role, text in _turns(value) if role in _ASKERS and text)
    return next(asked, None) or _plain(value, _QUESTIONS)


def answer(value: Any) -> str | None:
    """The last thing that a model said."""
    said = [text for role, text in _turns(value) if role in _ANSWERERS and text]
    return said[-1] if said else _plain(value, ("output", "outputs", "answer", "result"))


def call_ids(value: Any) -> set[str]:
    """The tool calls that these messages make or answer."""
    found, waiting = set(), [value]
    while waiting:
        match waiting.pop():
            case list(members):
                waiting += members
            case dict(fields):
                is_call = "arguments" in fields or "function" in fields
                is_call = is_call or fields.get("type") in ("tool_call", "tool_call_response")
                id = fields.get("tool_call_id") or fields.get("call_id")
                found.add(as_name(id or (fields.get("id") if is_call else None)))
                waiting += [fields.get(key) for key in ("parts", "tool_calls", *_HOLDERS)]
    return {id for id in found if id}


def _plain(value: Any, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, dict):
        return next(filter(None, (_plain(value.get(key), keys) for key in keys)), None)
    return value if isinstance(value, str) and value.strip() else None


def _turns(value: Any) -> Iterator[tuple[Any, str]]:
    match value:
        case [str(role), str(text)] if role in (*_ASKERS, *_ANSWERERS, "system"):
            yield role, text
        case list():
            for member in value:
                yield from _turns(member)
        case {"type": str(), "data": dict(inner)} | {"lc": _, "kwargs": dict(inner)}:  # LangChain
            yield inner.get("type", value.get("type")), _text(inner.get("content"))
        case {"role": role} | {"type": "human" | "ai" as role}:
            yield role, _text(value.get("parts", value.get("content")))
        case {"source": source, "content": content}:  # AutoGen
            yield "user" if source == "user" else "assistant", _text(content)
        case {"messages": str(text)}:
            yield "user", text
        case dict():
            for key in _HOLDERS:
                yield from _turns(value.get(key))


def _text(content: Any) -> str:
    match content:
        case str(text) | {"text": str(text)} | {"type": "text", "content": str(text)}:
            return text
        case list():
            return "\n".join(filter(None, map(_text, content)))
    return ""
