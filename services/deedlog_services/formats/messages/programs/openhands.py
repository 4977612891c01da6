"""Reads an OpenHands trajectory: actions, and observations that name an action as their `cause`."""

from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    ToolResult,
    Transcript,
    first_of,
    member,
    objects,
)
from deedlog_services.formats.messages.programs import sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import usage_in

_BOOKKEEPING = ("change_agent_state", "agent_state_changed", "recall", "null", "condensation")
_TEXT_KEY_BY_ACTION = {
    "message": "content",
    "finish": "final_thought",
    "think": "thought",
    "system": "content",
}


def is_line(value: Any) -> bool:
    """Whether `value` is an OpenHands action or observation."""
    fields = member(value)
    is_typed = isinstance(fields.get("action", fields.get("observation")), str)
    return is_typed and "id" in fields and fields.get("source") in ("user", "agent", "environment")


def read(value: Any) -> list[Transcript] | None:
    """Read a trajectory as one run; None if `value` is in another format."""
    events = first_of(member(value), "history", "events", "trajectory") or value
    if not (first := next(filter(is_line, objects(events)), None)):
        return None
    beginning = [first["id"], first["timestamp"]] if "timestamp" in first else None
    transcript = _TrajectoryReader().transcript(value, events, is_line, beginning)
    metrics = [member(value, "metrics"), *(member(event, "llm_metrics") for event in events[::-1])]
    transcript.usage = next(filter(None, map(_totals, metrics)), {})
    if member(value).get("has_more"):
        transcript.unread.append((len(events), "the later pages of the events"))
    return [transcript]


def _totals(metrics: Fields) -> Fields:
    cost = {"cost_usd": metrics.get("accumulated_cost") or None}
    return usage_in(member(metrics, "accumulated_token_usage") | cost)


class _TrajectoryReader(sessions.SessionReader):
    def message_in(self, line: Fields) -> Message | None:
        kind, given = line.get("action") or line.get("observation"), member(line, "args")
        if kind in _BOOKKEEPING or line.get("observation") == "think":
            return None
        speaker = "system" if kind == "system" else line["source"]
        message = Message(speaker, "assistant" if speaker == "agent" else speaker)
        response = member(line, "tool_call_metadata", "model_response")
        self.model = as_typed_name(response.get("model")) or self.model
        if "observation" in line:
            message.results = [_result(line)]
        elif kind in _TEXT_KEY_BY_ACTION:
            message.text = as_text(given.get(_TEXT_KEY_BY_ACTION[kind]) or line.get("message"))
        elif given.get("confirmation_state") == "awaiting_confirmation":
            message.is_waiting = True  # the action comes again once the person has answered
            message.text = as_text(line.get("message"))
        else:
            message.text = as_text(given.get("thought"))
            arguments = {key: value for key, value in given.items() if key != "thought"}
            call = ToolCall(as_typed_name(line["id"]), as_typed_name(kind), arguments)
            message.calls = [call]
        return message


def unfinished_command(output: Any, metadata: Fields) -> str | None:
    """The result of a command that ran out of time or was not run, with the remark that says so.

    OpenHands gives such a command the code -1, like one that is still running, and no error flag.
    """
    remark = as_text(metadata.get("suffix"))
    has_failed = remark.startswith("\n[The command timed out") or '" is NOT executed.' in remark
    return as_text(output or None) + remark if has_failed else None


def _result(event: Fields) -> ToolResult:
    kind, extras = event["observation"], member(event, "extras")
    code = (extras | member(extras, "metadata")).get("exit_code")
    # A command that is still running has the code -1.
    failed = True if kind == "error" else None if code in (None, -1) else code != 0
    is_stopped = str(extras.get("error_id")).endswith("NOT_EXECUTED_STOPPED")
    halt = DECLINED if kind == "user_rejected" else STOPPED if is_stopped else None
    cause = as_typed_name(event.get("cause"))
    if unfinished := unfinished_command(event.get("content"), member(extras, "metadata")):
        return ToolResult(cause, as_typed_name(kind), unfinished, True)
    return ToolResult(cause, as_typed_name(kind), event.get("content"), failed, halt=halt)
