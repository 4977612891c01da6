"""Reads the events of the OpenHands SDK, each of which names its class as its `kind`.

They have no tokens. Those lie in the conversation's state, which may come among the events.
"""

from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.messages.chats import read_message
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
from deedlog_services.formats.messages.parts import add_parts, call_in
from deedlog_services.formats.messages.programs import sessions
from deedlog_services.formats.messages.programs.openhands import unfinished_command
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import amount, usage_in

_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "CondensationRequest", "LLMCompletionLogEvent", "TokenEvent"),
    *("StreamingDeltaEvent", "HookExecutionEvent", "SecurityAnalysisEvent"),
)
_LISTS = ("items", "events", "history")


def is_line(value: Any) -> bool:
    """Whether `value` is an event."""
    fields = member(value)
    is_event = isinstance(fields.get("kind"), str) and "id" in fields and "episode" not in fields
    return is_event and fields.get("source") in ("user", "agent", "environment", "hook")


def is_state(value: Any) -> bool:
    """Whether `value` is a conversation's state, as in `base_state.json`."""
    return {"id", "agent", "workspace"} <= member(value).keys() and "episode" not in value


def read(value: Any) -> list[Transcript] | None:
    """Read a conversation's events as one run; None if `value` is in another format."""
    events = first_of(member(value), *_LISTS) or value
    if not (first := next(filter(is_line, objects(events)), None)):
        return None
    reader = _OpenHandsReader([member(value), *objects(events)])
    transcript = reader.transcript(
        value,
        events,
        lambda event: is_line(event) or is_state(event),
        [first["id"], first.get("timestamp")],
    )
    transcript.instructions, transcript.usage = reader.instructions, reader.totals
    if member(value).get("next_page_id"):
        transcript.unread.append((len(events), "the later pages of the events"))
    return [transcript]


def _metrics(holder: Any) -> list[Fields]:
    """The metrics of each model, from a conversation's state or an update of it."""
    fields = member(holder)
    state = fields.get("value") if "kind" in fields else fields
    stats = member(state, "stats") or member(state)
    return objects([*member(stats, "usage_to_metrics").values(), member(state, "metrics") or None])


class _OpenHandsReader(sessions.SessionReader):
    def __init__(self, holders: list[Fields]) -> None:
        super().__init__()
        self.instructions: Any = None
        metrics = next(filter(None, map(_metrics, reversed(holders))), [])
        self._spent = {
            str(spent.get("response_id")): spent
            for given in metrics
            for spent in objects(given.get("token_usages"))
        }
        totals = [usage_in(given.get("accumulated_token_usage")) for given in metrics]
        self.totals: Fields = {
            name: sum(figures.get(name, 0) for figures in totals)
            for name in ("input_tokens", "output_tokens")
            if any(totals)
        }
        if cost := sum(amount(given.get("accumulated_cost")) or 0 for given in metrics):
            self.totals["cost_usd"] = cost
        self.model = as_typed_name(metrics[0].get("model_name")) if metrics else None
        self._last_updates = {str(event.get("tool_call_id")): id(event) for event in holders}
        self._spoken: set[str | None] = set()  # the calls that are only the agent's words

    def message_in(self, line: Fields) -> Message | None:
        message = self._read(line) if is_line(line) else None
        if spent := self._spent.pop(str(line.get("llm_response_id")), None):
            message = message or Message("system", "system")
            message.usage, message.model = usage_in(spent), as_typed_name(spent.get("model"))
        return message

    def _read(self, event: Fields) -> Message | None:
        call = as_typed_name(event.get("tool_call_id"))
        tool = as_typed_name(event.get("tool_name"))
        match event["kind"]:
            case "MessageEvent":
                role = {"agent": "assistant", "user": "user"}.get(event["source"], "system")
                self.succeeded = None
                return read_message(member(event, "llm_message") | {"role": role})
            case "ActionEvent":
                return self._action(event, call, tool)
            case "ObservationEvent" if call not in self._spoken:
                return sessions.answer_to(self._observed(call, tool, member(event, "observation")))
            case "UserRejectObservation":
                reason = event.get("rejection_reason")
                return sessions.answer_to(ToolResult(call, tool, reason, halt=DECLINED))
            case "AgentErrorEvent":
                return sessions.answer_to(ToolResult(call, tool, event.get("error"), True))
            case "ACPToolCallEvent":
                return _remote_call(event) if self._last_updates[str(call)] == id(event) else None
            case "ConversationErrorEvent":
                self.succeeded = False
                return sessions.failed_reply(event.get("detail"), event.get("code"))
            case "InterruptEvent":
                return sessions.stopped_reply()
            case "PauseEvent":
                return Message("assistant", "assistant", is_waiting=True)
            case "SystemPromptEvent":
                self.instructions = member(event, "system_prompt").get("text")
            case "Condensation" | "CondensationSummaryEvent":
                return sessions.notice(event.get("summary"))
            case kind if kind not in (*_BOOKKEEPING, "ObservationEvent"):
                self.note_unread("the event", kind)
        return None

    def _action(self, event: Fields, id: str | None, tool: str | None) -> Message:
        message = Message(
            "assistant", "assistant", reasoning=as_text(event.get("reasoning_content"))
        )
        add_parts(message, event.get("thought"))
        given = call_in(member(event, "tool_call")).input or event.get("action")
        if tool not in ("finish", "think"):
            message.calls = [ToolCall(id, tool, given)]
            return message
        self._spoken.add(id)
        thoughts = (message.reasoning, message.text, as_text(member(given).get("thought")))
        message.reasoning = "\n".join(filter(None, thoughts))
        message.text = as_text(member(given).get("message"))
        return message

    def _observed(self, id: str | None, tool: str | None, observation: Fields) -> ToolResult:
        if observation.get("kind") in ("DelegateObservation", "TaskObservation"):
            self.note_unread(sessions.SUBAGENT_ELSEWHERE)
        code = first_of(observation, "exit_code") or member(observation, "metadata").get(
            "exit_code"
        )
        # A command that is still running has the code -1.
        failed = any(map(observation.get, ("is_error", "error", "timeout"))) or code not in (
            None,
            0,
            -1,
        )
        output = first_of(observation, "content", "output", "error")
        if unfinished := unfinished_command(output, member(observation, "metadata")):
            return ToolResult(id, tool, unfinished, True)
        return ToolResult(id, tool, observation if output is None else output, failed)


def _remote_call(event: Fields) -> Message:
    """A call that another agent program made, and reported over the Agent Client Protocol."""
    id, status = as_typed_name(event.get("tool_call_id")), event.get("status")
    call = ToolCall(
        id, as_typed_name(event.get("tool_kind") or event.get("title")), event.get("raw_input")
    )
    failed = event.get("is_error") is True or status == "failed"
    halt = STOPPED if status == "cancelled" else None
    result = ToolResult(id, None, first_of(event, "raw_output", "content"), failed, halt=halt)
    results = [] if status in ("pending", "in_progress") else [result]
    return Message("assistant", "assistant", calls=[call], results=results)
