"""Recognises a call that waits for a person, was not allowed to run, or was stopped from outside.

Most frameworks mark these only by the sentence that they give the model in the place of a result,
or by the class of an exception. None of the three is an agent's failure or success.

A sentence counts only at the start of a result, and only if it speaks of the call itself. So "Tool
call was not approved" is a refusal, while "Order 17 was cancelled by the user" is a result and
"Payment declined" is a failure. A call that a time limit cut short has failed.
"""

import re
from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.payloads import text_in, unwrapped

WAITING = "waiting"  # it becomes an `x.pause` step, and so is no `error_type`

_CHARACTERS_READ = 400
_OPENING = r"[\s\[<\"]*(?:tool_use_error>|error: |\w{1,40}(?:error|exception): )?(?:the |this )?"
_CALL = (
    r"(?:(?:mcp )?tool|function(?= call))(?: (?:call|use|execution|invocation)){0,2}"
    r"(?: (?:for |to )?[`'\"]\S{1,80}| for \S{1,80})?"
)
_WAS = r" (?:(?:was|is|has been) )?(?:manually )?"
_PERSON = r"(?:the |a )?(?:user|human|operator|reviewer|approver)\b(?![ -](?:service|api|agent))"
_REFUSED = r"(?:not (?:approved|permitted)|denied|rejected|declined|refused)\b"
_CANCELLED = r"(?:cancell?ed|aborted|interrupted|stopped)\b"
_NO_MORE = r"(?! (?!by |before |because |due |for |with |locally)\w)"  # as "stopped working" is
_WORK = r"(?:execution|operation|run|command|exec command|patch|action)"


def _opening_with(*sentences: str) -> re.Pattern[str]:
    return re.compile(f"{_OPENING}(?:{'|'.join(sentences)})", re.IGNORECASE)


_IN_ANY_RESULT = {
    WAITING: _opening_with(rf"{_CALL} (?:requires|is awaiting) (?:confirmation|approval)"),
    DECLINED: _opening_with(
        rf"{_CALL}{_WAS}{_REFUSED}{_NO_MORE}",
        rf"{_CALL}{_WAS}(?:blocked|cancell?ed) by (?:a )?hook",
        rf"{_WORK}{_WAS}{_REFUSED} by {_PERSON}",
        rf"{_PERSON} (?:has )?(?:{_REFUSED}|did not (?:allow|approve)|chose not)(?: to \w+)?"
        r" (?:the |this )?(?:mcp )?(?:tool|function call|execution|command|action|operation)",
        r"user doesn't want to (?:proceed with this tool use|take this action)",  # Claude Code
        r"permission to use \w.{0,300}? (?:has been|was) denied",
        r"claude requested permissions to .{1,300}, but you haven't granted it yet",
        r"patch rejected: |approval policy is \w{1,20}; reject command",  # Codex
        r"\w{1,20} failed(?: for .{1,200})?: CreateProcess \{ message: \"Rejected\(",
        r"tool execution blocked: |tool execution for .{1,100} (?:denied|requires user confirm)",
        r"operation cancelled\] reason: user (?:denied|did not allow)",  # Gemini CLI
        r"tool not executed - ",  # Pydantic AI, once it has its final result
        r"manual approval denied|tool call cancelled\. .{0,300}you must follow",  # Strands
    ),
    STOPPED: _opening_with(
        rf"{_CALL}{_WAS}{_CANCELLED}{_NO_MORE}",
        rf"{_WORK}{_WAS}{_CANCELLED} by {_PERSON}",
        rf"{_PERSON} {_CANCELLED} (?:the |this )?(?:mcp )?(?:tool|execution|run\b)",
        r"request interrupted by user|operation cancelled\]",  # Claude Code, Gemini CLI
        r"(?:wall time: [\d.]+ seconds\n)?aborted by user(?: after [\d.]+s)?$",  # Codex
    ),
}
# These could be what a tool looked up, so they count only in the message of an error.
_IN_AN_ERROR = {
    DECLINED: _opening_with(
        rf"(?:(?:request|call|approval|permission){_WAS})?{_REFUSED} by {_PERSON}",
        rf"{_PERSON} (?:has )?{_REFUSED}(?:\W*$| (?:the |this )?(?:request|call|action|operation))",
        rf"(?:approval|confirmation){_WAS}(?:{_REFUSED}|not granted)",
    ),
    STOPPED: _opening_with(
        rf"(?:(?:request|call|task|node|stream){_WAS})?{_CANCELLED} by (?:{_PERSON}|client)",
        rf"{_PERSON} {_CANCELLED}(?:\W*$| (?:the |this |a )?(?:request|call|operation))",
        rf"(?:operation|request|task|(?:agent )?run(?: \S{{1,64}})?){_WAS}{_CANCELLED}\W*$",
        r"context cancell?ed$|cancell?ed\W*$|function span cancelled|(?:agent )?run cancelled\b",
    ),
}
_STOPPING_CLASS = re.compile(
    r"(?:\w+\.)*(?:Cancell?edError|KeyboardInterrupt|AbortError|APIUserAbortError"
    r"|(?:Operation|Task|Run)Cancell?ed(?:Exception|Error)?|CancellationException"
    r"|GeneratorExit|MCPToolCancellationError|\w{0,40}Cancell?edByUser|UserCancell?ed(?:Exception|Error)?)\b"
)
_WAITING_CLASS = re.compile(
    r"(?:\w+\.)*(?:WaitingForEvent|WorkflowInterrupted|NodeInterruptedError|InterruptException"
    r"|UrlElicitationRequiredError)\b"
)
_BREAKDOWN = re.compile(r"invalid|validation|schema|rate.?limit|quota|by an error", re.IGNORECASE)
_BY_A_PERSON = re.compile(rf"\b{_PERSON}|manual|permission to use", re.IGNORECASE)
_TIME_LIMIT = re.compile(r"time[ _-]?out|timed out|deadline", re.IGNORECASE)


def halt_in(output: Any, *, is_error: bool = False) -> str | None:
    """WAITING, DECLINED or STOPPED if a call's result or error message says so, or else None.

    `is_error` says that the source marks this as an error. An exception's class may be given too.
    """
    output, flag = unwrapped(output)
    is_error = is_error or bool(flag)
    match output:
        case {"type": "execution-denied"}:  # Vercel
            return DECLINED
        case {"error": {"message": str(text)} | str(text)} if text:
            is_error = True
        case _:
            text = text_in(output) or ""
    text = text[:_CHARACTERS_READ].rstrip()
    for sentences in (_IN_ANY_RESULT, _IN_AN_ERROR) if is_error else (_IN_ANY_RESULT,):
        for halt, pattern in sentences.items():
            if pattern.match(text):
                return None if _has_a_machines_cause(text, halt) else halt
    if is_error and _WAITING_CLASS.match(text):
        return WAITING
    return STOPPED if is_error and _STOPPING_CLASS.match(text) and not is_time_limit(text) else None


def _has_a_machines_cause(text: str, halt: str) -> bool:
    """Whether a call was turned away or cut short by a limit or a breakdown, which is a failure."""
    if halt == WAITING or _BY_A_PERSON.search(text):
        return False
    return is_time_limit(text) or bool(_BREAKDOWN.search(text))


def is_time_limit(text: str) -> bool:
    """Whether an error's words say that time ran out."""
    return bool(_TIME_LIMIT.search(text[:_CHARACTERS_READ]))
