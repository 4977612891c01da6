"""One message of a chat transcript, in one form whichever program wrote it."""

import re
from dataclasses import dataclass
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson, times
from services.formats.names import as_typed_name
from services.formats.payloads import as_list, parsed

PEOPLE = ("user", "human")
INSTRUCTIONS = ("system", "developer")
_SPEAKER_KEYS = ("name", "source", "speaker", "sender", "agent", "role", "from")
_TEXT_KEYS = ("content", "text", "message", "value")
# "Orchestrator (-> WebSurfer)", "Orchestrator (thought)"
_ASIDE = re.compile(r"([^(]+)\(\s*((?:->|→|to )?)([^()]*)\)")


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str | None
    input: Any


@dataclass(frozen=True)
class ToolResult:
    id: str | None
    name: str | None
    output: Any
    failed: bool | None  # None where the transcript does not say


@dataclass(frozen=True)
class Message:
    speaker: str
    role: str | None  # in the chat: user, assistant, system or tool
    is_named: bool  # whether the speaker is more than that role
    to: str | None
    aside: str | None
    text: str
    attachments: list[Any]  # the parts that are not text, calls or results
    calls: list[ToolCall]
    results: list[ToolResult]
    time: str | None
    usage: dict[str, int]


def is_message(value: object) -> bool:
    if not isinstance(value, dict) or "episode" in value:
        return False
    if value.get("type") in ("function_call", "function_call_output"):
        return True
    has_body = any(key in value for key in (*_TEXT_KEYS, "tool_calls", "function_call"))
    return has_body and any(isinstance(value.get(key), str) for key in _SPEAKER_KEYS)


def read_message(fields: dict[str, Any]) -> Message:
    content = next((fields[key] for key in _TEXT_KEYS if fields.get(key) is not None), None)
    role, to, aside = _split_aside(fields.get("role") or fields.get("from"))
    chat_role = role and role.lower()
    is_result = chat_role in ("tool", "function") and not fields.get("tool_responses")

    texts, attachments = [], []
    calls = [_call(each) for each in _objects(fields.get("tool_calls"))]
    calls += [_call(each) for each in _objects([fields.get("function_call")])]
    results = [_result(each) for each in _objects(fields.get("tool_responses"))]
    if fields.get("type") == "function_call":
        return _of_parts(fields, [_call(fields)], [])
    if is_result or fields.get("type") == "function_call_output":
        return _of_parts(fields, [], [_result(fields)])
    for part in as_list(content):
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"type": "tool_use"} | {"name": _, "arguments": _}:
                calls.append(_call(part))
            case {"type": "tool_result"} | {"call_id": _, "content": _}:
                results.append(_result(part))
            case _:
                attachments.append(part)

    name = _first_name(fields, *_SPEAKER_KEYS[:5])
    return Message(
        speaker=name or role or "unknown",
        role=chat_role if chat_role in (*PEOPLE, *INSTRUCTIONS, "assistant", "tool") else None,
        is_named=name is not None,
        to=to or _first_name(fields, "target", "recipient"),
        aside=aside,
        text="\n".join(texts),
        attachments=attachments,
        calls=calls,
        results=results,
        time=_time(fields),
        usage=_usage(fields),
    )


def _first_name(fields: dict[str, Any], *keys: str) -> str | None:
    return next(filter(None, (as_typed_name(fields.get(key)) for key in keys)), None)


def _of_parts(fields: dict[str, Any], calls: list[ToolCall], results: list[ToolResult]) -> Message:
    role = "tool" if results else "assistant"
    return Message(role, role, False, None, None, "", [], calls, results, _time(fields), {})


def _split_aside(role: object) -> tuple[str | None, str | None, str | None]:
    """The speaker, whom it addresses, and any other remark in its bracket."""
    if isinstance(role, str) and (found := _ASIDE.fullmatch(role.strip())):
        speaker, arrow, rest = map(as_typed_name, found.groups())
        return (speaker, rest, None) if arrow else (speaker, None, rest)
    return as_typed_name(role), None, None


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _call(fields: dict[str, Any]) -> ToolCall:
    inner = next(iter(_objects([fields.get("function"), fields.get("custom")])), fields)
    given = next((inner[key] for key in ("arguments", "input", "args") if key in inner), None)
    id = as_typed_name(fields.get("call_id") or fields.get("id"))
    return ToolCall(id, as_typed_name(inner.get("name")), parsed(given))


def _result(fields: dict[str, Any]) -> ToolResult:
    id = fields.get("tool_call_id") or fields.get("tool_use_id") or fields.get("call_id")
    output = fields.get("content", fields.get("output"))
    failed = fields.get("is_error")
    if fields.get("status") in ("error", "success"):
        failed = fields["status"] == "error"
    stated = failed if isinstance(failed, bool) else None
    return ToolResult(as_typed_name(id), as_typed_name(fields.get("name")), output, stated)


def _time(fields: dict[str, Any]) -> str | None:
    try:
        return times.normalise(fields.get("created_at") or fields.get("timestamp"))
    except InvalidInput:
        return None


def _usage(fields: dict[str, Any]) -> dict[str, int]:
    given = next(iter(_objects([fields.get("usage"), fields.get("models_usage")])), {})
    figures = {
        "input_tokens": given.get("input_tokens", given.get("prompt_tokens")),
        "output_tokens": given.get("output_tokens", given.get("completion_tokens")),
    }
    return {name: n for name, n in figures.items() if type(n) is int and 0 <= n < 2**63}


def as_text(output: Any) -> str:
    match output:
        case None:
            return ""
        case str():
            return output
        case [{"text": str(text)}]:
            return text
    return strictjson.dumps(output).decode()
