"""Reads the parts of a message, in the forms of the providers' APIs and the SDKs over them.

A part that is not understood is kept as an attachment, and named in the message's `unread`.
"""

from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    ToolResult,
    first_of,
    member,
)
from deedlog_services.formats.messages.strays import strays, strays_of_part
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_list, parsed

_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "tool-call", "tool_call", "toolCall"}
_CALLS |= {"builtin-tool-call", "server_tool_call", "function_call"}
_RESULTS = {"tool-result", "tool-error", "tool_call_response", "tool-return", "builtin-tool-return"}
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text"}
_TEXTS = {"text", "user-prompt", "system-prompt", "retry-prompt", "refusal"}
# The types or keys of parts that are understood, but make no step.
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "video", "blob", "uri"}
_MEDIA |= {"file", "input_file", "document", "inlineData", "inline_data", "fileData", "file_data"}
_MEDIA |= {"source-url", "source-document", "source", "search_result", "guardContent", "binary"}
_MEDIA |= {"image-url", "document-url"}
_APPROVAL_REQUESTS = {"tool-approval-request", "tool_approval_request", "function_approval_request"}
APPROVAL_RESPONSES = {kind.replace("request", "response") for kind in _APPROVAL_REQUESTS}
_MEDIA |= APPROVAL_RESPONSES
_MARKS = {"step-start", "cachePoint", "thoughtSignature", "thought_signature"}
_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "source_call_id", "id")
_NAMES = ("name", "tool_name", "toolName", "function_name", "function")
# The opposite, "success", says only that the tool raised nothing. It may have returned an error.
_FAILED = {"error", "failed", "denied", "retried"}
_HALTS = {"denied": DECLINED, "skipped": DECLINED, "interrupted": STOPPED, "cancelled": STOPPED}
_HALTS |= {"output-denied": DECLINED, "approval-requested": WAITING}


def add_parts(message: Message, content: Any) -> None:
    """Add the text, reasoning, tool calls, results and attachments in `content` to `message`."""
    texts: list[str] = []
    for part in as_list(content):
        if isinstance(part, dict):
            part = {key: value for key, value in part.items() if value is not None}
        attached = len(message.attachments)
        if not _add_call(message, part) and (text := _text_or_other(message, part)) is not None:
            texts.append(text)
        if len(message.attachments) == attached:
            message.unread += strays_of_part(member(part))
    message.text = "\n".join([message.text, *texts] if message.text else texts)


def call_in(fields: Fields) -> ToolCall:
    """Read a tool call, whichever provider's keys it uses."""
    inner = member(fields, "function") or member(fields, "custom") or fields
    given = first_of(inner, "arguments", "input", "args", "parameters")
    return ToolCall(_name(fields, _IDS), _name(inner, _NAMES), parsed(given))


def result_in(fields: Fields, *, in_order: bool = False) -> ToolResult:
    """Read a tool result and whether it failed, whichever provider's keys it uses."""
    output = first_of(fields, "content", "output", "response", "result")
    failed = first_of(fields, "is_error", "isError")
    failed = str(first_of(fields, "status", "outcome")) in _FAILED or failed
    halt = _HALTS.get(str(first_of(fields, "status", "outcome", "state")))
    match output:
        case {
            "type": "text" | "json" | "content" | "error-text" | "error-json" as kind,
            "value": inner,
        } if not strays(output, ["value"]):
            output, failed = inner, kind.startswith("error") or failed  # Vercel
        case {"type": "execution-denied"}:
            halt = DECLINED
        case {"denied": True} if "response" in fields and output.keys() <= {"denied", "reason"}:
            halt = DECLINED  # the same in Vercel's telemetry
        case {"type": str(kind)} if kind.endswith("_error") or output.get("return_code"):
            failed = True  # a tool that Anthropic runs
        case [*_, {"outcome": {"type": "exit" | "timeout"} as outcome}]:  # OpenAI's shell
            failed = outcome.get("exit_code") != 0
    match first_of(fields, "error", "errorText"):
        case bool(flag):
            failed = flag or failed
        case error if error:
            output, failed = output or member(error).get("message") or error, True
    stated = failed if isinstance(failed, bool) else None
    return ToolResult(_name(fields, _IDS), _name(fields, _NAMES), output, stated, in_order, halt)


def approval_in(part: Fields) -> str | None:
    """The id that a request for approval shares with its answer."""
    return _name(part, ("approvalId", "request_id", "id"))


def kind_of(part: Any) -> str:
    """The type that a part declares, or else its first keys, joined with commas."""
    if not isinstance(part, dict):
        return type(part).__name__
    kind = first_of(part, "part_kind", "type")
    return kind if isinstance(kind, str) else ", ".join(list(part)[:5])


def _add_call(message: Message, part: Any) -> bool:
    """Add the part to the message if it is a call, a result or both, and return whether it was."""
    kind, calls, results = kind_of(part), message.calls, message.results
    match part:
        case (
            {"toolUse": dict(inner)}
            | {"functionCall": dict(inner)}
            | {"function_call": dict(inner)}
        ) if "_approval_" not in kind:
            calls.append(call_in(inner))
        case {"toolResult": dict(inner)}:
            results.append(result_in(inner))
        case {"functionResponse": dict(inner)} | {"function_response": dict(inner)}:
            results.append(result_in(inner, in_order=True))
        case {"executableCode": dict(inner)} | {"executable_code": dict(inner)}:
            calls.append(ToolCall(None, "code_execution", inner.get("code")))
        case {"codeExecutionResult": dict(inner)} | {"code_execution_result": dict(inner)}:
            failed = inner.get("outcome") not in (None, "OUTCOME_OK")
            results.append(ToolResult(None, "code_execution", inner.get("output"), failed, True))
        case {"toolInvocation": dict(inner)}:
            return _add_call(message, inner)
        case {"toolCallId": _, "state": state}:  # Vercel's parts for a user interface
            named = {"toolName": kind.removeprefix("tool-")} | part
            calls.append(call_in(named))
            if state == "approval-responded":  # it has not run yet
                is_approved = member(part, "approval").get("approved")
                named["state"] = state = "approval-requested" if is_approved else "output-denied"
            if state in ("result", "output-available", "output-error", *_HALTS):
                results.append(result_in(named | {"isError": state == "output-error" or None}))
        case dict() if kind in _APPROVAL_REQUESTS:
            id = _name(member(part, "function_call") or part, _IDS)
            results.append(ToolResult(id, None, None, halt=WAITING, approval=approval_in(part)))
        case {"part_kind": "retry-prompt", "tool_name": _}:
            results.append(result_in(part | {"is_error": True}))
        case dict() if kind in _RESULTS or ("type" in part and kind.endswith("tool_result")):
            results.append(result_in(part))
        case dict() if kind in _CALLS or {"name", "arguments"} <= part.keys():
            calls.append(call_in(part))
        case {"call_id": _, "content": _}:  # AutoGen, whose flag says only whether the tool raised
            results.append(result_in(part | {"is_error": part.get("is_error") or None}))
        case _:
            return False
    return True


def _text_or_other(message: Message, part: Any) -> str | None:
    """Return a part's text if the speaker says it; add reasoning or attachments to the message."""
    kind = kind_of(part)
    match part:
        case {"reasoningContent": inner}:
            _add_reasoning(message, member(inner, "reasoningText").get("text"))
        case dict() if kind in _THOUGHTS or part.get("thought") is True:
            _add_reasoning(
                message, first_of(part, "thinking", "text", "reasoning", "content", "summary")
            )
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return text
        case {"guardContent": {"text": {"text": str(text)}}}:
            return text
        case {"citationsContent": {"content": list(cited)}}:
            return "".join(str(member(passage).get("text", "")) for passage in cited)
        case {"content": inner} if kind in _TEXTS:
            nested = Message("")
            add_parts(nested, inner if kind != "retry-prompt" else str(inner))
            message.attachments += nested.attachments
            message.unread += nested.unread
            return nested.text
        case dict() if _MARKS.issuperset(kind.split(", ")) or not part:
            pass
        case _:
            message.attachments.append(part)
            if _MEDIA.isdisjoint([*kind.split(", "), str(member(part).get("kind"))]):
                message.unread.append(f"the part {kind[:80]!r}")
    return None


def _add_reasoning(message: Message, thought: Any) -> None:
    texts = (member(piece).get("text", piece) for piece in as_list(thought))
    said = [message.reasoning, *(text for text in texts if isinstance(text, str))]
    message.reasoning = "\n".join(filter(None, said))


def _name(fields: Fields, keys: tuple[str, ...]) -> str | None:
    return next(filter(None, map(as_typed_name, map(fields.get, keys))), None)
