"""Reads one chat message, in any of the shapes that model APIs and frameworks give it."""

import re

from deedlog.errors import InvalidInput
from deedlog.format import times
from deedlog_models.episodes.model import DECLINED
from deedlog_models.summaries.prices import LOCAL_RUNTIME
from deedlog_services.formats.addresses import is_self_hosted
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.message import (
    INSTRUCTIONS,
    PEOPLE,
    Fields,
    Message,
    ToolCall,
    ToolResult,
    first_of,
    member,
    objects,
)
from deedlog_services.formats.messages.parts import add_parts, call_in, kind_of, result_in
from deedlog_services.formats.messages.strays import strays, strays_of_part
from deedlog_services.formats.names import as_typed_name, name_key
from deedlog_services.formats.payloads import as_list, parsed
from deedlog_services.formats.tokens import usage_in

NAME_KEYS = ("name", "source", "speaker", "sender", "agent")
TEXT_KEYS = ("content", "text", "message", "value")
_CALL_KEYS = ("tool_calls", "toolCalls", "invalid_tool_calls", "function_call")
_USAGE_KEYS = ("usage", "models_usage", "usage_metadata", "usageMetadata")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_ROLES |= {"request": "user", "response": "assistant", "toolresult": "tool", "ipython": "tool"}
_LANGCHAIN = {"human": "human", "ai": "ai", "AIMessageChunk": "ai", "system": "system"}
_LANGCHAIN |= {"tool": "tool", "function": "tool"}
_KNOWN_KEYS = {*TEXT_KEYS, *_CALL_KEYS, *_USAGE_KEYS, "parts", "tool_responses", "toolInvocations"}
_HOSTED_TOOLS = ("mcp", "web_search", "file_search", "code_interpreter", "image_generation")
_OTHER_ITEMS = ("reasoning", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
# "Orchestrator (-> WebSurfer)", "Orchestrator (thought)"
_ASIDE = re.compile(r"([^(]+)\(\s*((?:->|→|to )?)([^()]*)\)")


def is_message(value: object) -> bool:
    """Whether the value looks like a chat message or an item of OpenAI's Responses API."""
    if not isinstance(value, dict) or "episode" in value:
        return False
    if _is_responses_item(fields := _unwrapped(value)):
        return True
    has_body = any(key in fields for key in (*TEXT_KEYS, *_CALL_KEYS, "parts"))
    return has_body and any(
        isinstance(fields.get(key), str) for key in (*NAME_KEYS, "role", "from")
    )


def read_message(given: Fields) -> Message:
    """Convert a value that `is_message` accepts into a `Message`."""
    fields = _unwrapped(given)
    stated, to, aside = _split_aside(fields.get("role") or fields.get("from"))
    role = _ROLES.get(lower := name_key(stated or ""), lower)
    if _is_responses_item(fields):
        message = _read_responses_item(fields)
        message.unread += strays_of_part(fields, _USAGE_KEYS)
    elif role == "tool" and not fields.get("tool_responses") and not _holds_results(fields):
        message = Message("tool", "tool", results=[result_in(fields)])
        message.unread += strays_of_part(fields, _USAGE_KEYS)
    else:
        name = _first_name(fields, *NAME_KEYS)
        is_chat = role in (*PEOPLE, *INSTRUCTIONS, "assistant", "tool")
        message = Message(name or stated or "unknown", role if is_chat else None, name is not None)
        message.to, message.aside = to or _first_name(fields, "target", "recipient"), aside
        message.is_chunk = lower == "model"
        _add_body(message, fields)
        if role == "tool" and not (name or message.results or message.text):
            # it is the user who answers a request for approval
            message.speaker = message.role = "user"
    if not given.keys() <= fields.keys():  # it was wrapped
        message.unread += strays(given, {*_KNOWN_KEYS, "data", "kwargs"})
    message.time = time_in(fields)
    figures = (*map(fields.get, _USAGE_KEYS), *member(fields, "response_metadata").values())
    message.usage = next(filter(None, map(usage_in, figures)), {})
    if message.role == "assistant":
        message.model = _model_in(member(fields, "response_metadata") | fields)
    return message


def full_model_name(model: str | None, provider: str | None) -> str | None:
    """A local model is named with its runtime, as in `ollama/gpt-oss`, and so has no price."""
    is_local = model and LOCAL_RUNTIME.search(provider or "") and not LOCAL_RUNTIME.search(model)
    return as_typed_name(f"{provider}/{model}") if is_local else model


def _model_in(fields: Fields) -> str | None:
    """The model that wrote a reply, as Pydantic AI, LangChain or a provider's API names it."""
    model = _first_name(fields, "model_name", "model", "modelVersion", "model_version")
    provider = _first_name(fields, "provider_name", "model_provider")
    if "eval_count" in fields:  # only Ollama's replies have this
        provider = "ollama"
    elif is_self_hosted(_first_name(fields, "provider_url"), model):
        provider = "local"
    return full_model_name(model, provider)


def time_in(fields: Fields) -> str | None:
    """The normalised time of a message, or None if it has no valid time."""
    try:
        return times.normalise(first_of(fields, "created_at", "timestamp", "createdAt"))
    except InvalidInput:
        return None


def _unwrapped(fields: Fields) -> Fields:
    """Strip the wrapper that LangChain, Pydantic AI or a log puts around a message."""
    match fields:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)}:
            fields = {"type": kind.removesuffix("Chunk").removesuffix("Message").lower()} | inner
        case {"type": str(kind), "data": {"content": _} as inner} if kind in (*_LANGCHAIN, "chat"):
            fields = {"type": kind} | inner
        case {"kind": "request" | "response" as kind, "parts": list(parts)}:
            is_system = all(kind_of(part) == "system-prompt" for part in parts)
            kept_parts = [
                part
                for part in parts
                if is_system or kind_of(part) != "system-prompt" or strays_of_part(member(part))
            ]
            return fields | {"role": "system" if is_system else _ROLES[kind], "parts": kept_parts}
        case {"message": {"content": _} | {"parts": _} | {"tool_calls": _} as inner}:
            outer = ("role", "timestamp", "model", *NAME_KEYS, *_USAGE_KEYS)
            return {**{key: fields[key] for key in outer if key in fields}, **inner}
    kind = _LANGCHAIN.get(str(fields.get("type")))
    if kind and "content" in fields and not first_of(fields, "role", "from", "source"):
        return fields | {"role": _ROLES.get(kind, kind)}
    return fields


def _add_body(message: Message, fields: Fields) -> None:
    add_parts(message, fields.get("parts") or first_of(fields, *TEXT_KEYS))
    add_parts(
        message,
        [{"toolInvocation": invocation} for invocation in objects(fields.get("toolInvocations"))],
    )
    extras = member(fields, "additional_kwargs")
    listed = [call for key in _CALL_KEYS for call in as_list(parsed(fields.get(key)))]
    listed = listed or [call for key in _CALL_KEYS for call in as_list(extras.get(key))]
    # Some programs give a call twice: as a part, and again in a list.
    in_parts = {call.id: call for call in message.calls if call.id}
    message.calls = [call for call in message.calls if in_parts.get(call.id or "", call) is call]
    message.calls += [call for call in map(call_in, objects(listed)) if call.id not in in_parts]
    message.results += map(result_in, objects(fields.get("tool_responses")))
    thought = first_of(extras | fields, "reasoning_content", "reasoning")
    message.reasoning = message.reasoning or (thought if isinstance(thought, str) else "")
    message.unread += ["a tool call that is no object"] * (len(listed) - len(objects(listed)))
    message.unread += strays(fields, _KNOWN_KEYS)
    for part in (*objects(listed), *objects(fields.get("tool_responses"))):
        message.unread += strays_of_part(part)


def _holds_results(fields: Fields) -> bool:
    """Whether a tool's message is a list of results, and not itself one."""
    parts = objects(first_of(fields, "parts", "content"))
    if not parts or first_of(fields, "tool_call_id", "toolCallId"):
        return False
    add_parts(probe := Message(""), parts)
    return bool(probe.results) or not first_of(fields, "name", "id", "call_id", "function")


def _is_responses_item(fields: Fields) -> bool:
    """Whether the value is one of the items of OpenAI's Responses API that have no role."""
    kind = str(fields.get("type"))
    return "role" not in fields and (
        kind.endswith(("_call", "_call_output")) or kind in _OTHER_ITEMS
    )


def _read_responses_item(fields: Fields) -> Message:
    kind, message = fields["type"], Message("assistant", "assistant")
    if kind.endswith("_output"):
        return Message("tool", "tool", results=[result_in(fields)])
    if kind == "reasoning":
        add_parts(message, {"type": kind, "text": fields.get("content") or fields.get("summary")})
    elif kind == "mcp_approval_request":
        message.calls = [call := call_in(fields)]
        message.results = [ToolResult(call.id, call.name, None, halt=WAITING)]
    elif kind == "mcp_approval_response" and fields.get("approve") is False:
        id = as_typed_name(fields.get("approval_request_id"))
        refusal = ToolResult(id, None, fields.get("reason"), halt=DECLINED)
        return Message("tool", "tool", results=[refusal])
    elif kind.endswith("_call"):
        call, tool = call_in(fields), kind.removesuffix("_call")
        given = first_of(fields, "action", "queries", "code", "operation", "revised_prompt")
        name = call.name or (None if tool in ("function", "custom_tool") else as_typed_name(tool))
        message.calls = [ToolCall(call.id, name, given if call.input is None else call.input)]
        if tool in _HOSTED_TOOLS:  # OpenAI ran it, and the item holds its result
            output = first_of(fields, "output", "outputs", "results", "result")
            message.results = [result_in(fields | {"content": output, "name": name})]
    return message


def _first_name(fields: Fields, *keys: str) -> str | None:
    return next(filter(None, (as_typed_name(fields.get(key)) for key in keys)), None)


def _split_aside(role: object) -> tuple[str | None, str | None, str | None]:
    """Split a role such as "Orchestrator (-> WebSurfer)" into speaker, addressee and remark."""
    if isinstance(role, str) and (found := _ASIDE.fullmatch(role.strip())):
        speaker, arrow, rest = map(as_typed_name, found.groups())
        return (speaker, rest, None) if arrow else (speaker, None, rest)
    return as_typed_name(role), None, None
