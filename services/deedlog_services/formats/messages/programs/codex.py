"""Reads a session of Codex: JSON Lines that each wrap a notice or an item of OpenAI's Responses.

The items are what the model saw, and say nothing of how a call ended. The notices do.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.messages.chats import is_message, read_message
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolResult,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.pairing import halt_of
from deedlog_services.formats.messages.programs import codex_stream, sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text, exit_code_in
from deedlog_services.formats.tokens import usage_in
from deedlog_services.formats.tools import mcp_name

# What the program itself writes in the user's name.
_GENERATED_PREFIXES = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>"),
    *("<subagent_notification>", "<skill>", "<recommended_plugins>", "<hook_prompt"),
)
# What it answers to a call that it could not start.
_NOT_STARTED = (
    *("unsupported call: ", "unsupported custom tool call: ", "failed to parse function arguments"),
    *("exec_command failed", "write_stdin failed", "execution error: ", "tool call error: "),
)
_SETTINGS = ("session_meta", "turn_context", "world_state")
_SNAPSHOTS = ("ghost_snapshot", "compaction", "compaction_summary", "context_compaction")
_CALL_ENDS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end")


def is_line(value: Any) -> bool:
    """Whether `value` is a line of a Codex session."""
    return {"timestamp", "type", "payload"} <= member(value).keys() and "episode" not in value


def read(value: Any) -> list[Transcript] | None:
    """Read a list of session lines as one run; None if it holds no Codex response item."""
    lines = list(filter(is_line, objects(value)))
    if not any(line["type"] == "response_item" for line in lines):
        return None
    about = member(lines[0], "payload") if lines[0]["type"] == "session_meta" else {}
    beginning = [about["id"], lines[0]["timestamp"]] if "id" in about else None
    transcript = _CodexReader(lines).transcript(value, value, is_line, beginning)
    if "subagent" in member(about, "source"):
        name = as_typed_name(about.get("agent_nickname")) or "subagent"
        for message in filter(None, transcript.messages):
            sessions.as_subagents(message, name)
    return [transcript]


class _CodexReader(sessions.SessionReader):
    def __init__(self, lines: list[Fields]) -> None:
        super().__init__()
        self._endings = dict(filter(None, (_ending(member(line, "payload")) for line in lines)))
        self._called: set[str | None] = set()
        self._open: dict[str | None, None] = {}  # the calls that have no result yet
        self._totals: Counter[str] = Counter()
        self._has_usage_records = False
        self._was_stopped = False  # the latest result says so

    def message_in(self, line: Fields) -> Message | None:
        payload = member(line, "payload")
        match line["type"]:
            case "response_item":
                return self._item(payload)
            case "event_msg":
                return self._notice(payload)
            case "token_usage_record":
                self._has_usage_records = True
                model = as_typed_name(payload.get("model"))
                return self.count(usage_in(payload.get("usage")), model)
            case "compacted":
                return sessions.notice(payload.get("message"))
            case kind if kind in _SETTINGS:
                self.model = as_typed_name(payload.get("model")) or self.model
                self.provider = as_typed_name(payload.get("model_provider")) or self.provider
            case kind:
                self.note_unread("the line", kind)
        return None

    def _item(self, item: Fields) -> Message | None:
        if item.get("type") == "tool_search_output":
            item = item | {"type": "function_call_output", "output": item.get("tools")}
        if not is_message(item):
            if item.get("type") not in _SNAPSHOTS:
                self.note_unread("the item", item.get("type", ""))
            return None
        if "namespace" in item:
            item = item | {"name": mcp_name(item["namespace"], item.get("name"))}
        message = read_message({key: value for key, value in item.items() if "metadata" not in key})
        message.results = list(map(self._with_status, message.results))
        self._called.update(call.id for call in message.calls)
        self._open |= {call.id: None for call in message.calls if call.id}
        for result in message.results:
            self._open.pop(result.id, None)
        if any(call.name == "spawn_agent" for call in message.calls):
            self.note_unread(sessions.SUBAGENT_ELSEWHERE)
        if message.role == "user" and message.text.lstrip().startswith(_GENERATED_PREFIXES):
            message.speaker = message.role = "system"
        if not message.is_instruction:
            self._was_stopped = STOPPED in map(halt_of, message.results)
        return message

    def _with_status(self, result: ToolResult) -> ToolResult:
        text = as_text(result.output)
        if (code := exit_code_in(result.output)) is not None:
            return replace(result, failed=code != 0)
        is_running = "Process running with session ID" in text[:200]  # a later call reads its end
        if (ending := self._endings.get(result.id or "")) and not is_running:
            return replace(result, failed=ending.failed, halt=ending.halt)
        return replace(result, failed=True) if text.startswith(_NOT_STARTED) else result

    def _notice(self, notice: Fields) -> Message | None:
        """Most notices only repeat an item."""
        match notice:
            case {"type": "token_count", "info": dict(info)} if not self._has_usage_records:
                return self.count(self._new_tokens(info))
            case {"type": "error" | "stream_error"}:
                return sessions.failed_reply(notice.get("message"), notice.get("codex_error_info"))
            case {"type": "task_complete" | "turn_complete", "error": dict(error)}:
                if not (self.last and self.last.failed and self.last.text == error.get("message")):
                    kind = error.get("codex_error_info")
                    return sessions.failed_reply(error.get("message"), kind)
            case {"type": "turn_aborted"}:
                stopped = [ToolResult(id, None, None, halt=STOPPED) for id in self._open]
                self._open.clear()
                if stopped or not self._was_stopped:
                    return sessions.answer_to(*stopped) if stopped else sessions.stopped_reply()
            case {"type": "item_completed", "item": {"id": str(id)} as item}:
                # A call that the model made from a script has no item of the Responses API.
                is_scripted = id not in self._called and item.get("type") != "WebSearch"
                return codex_stream.call_in(item) if is_scripted else None
        return None

    def _new_tokens(self, info: Fields) -> Fields:
        """The tokens of the latest reply. A count is repeated when only the rate limits change."""
        totals = Counter(usage_in(info.get("total_token_usage")))
        before, self._totals = self._totals, totals
        if totals and totals == before:
            return {}
        return usage_in(info.get("last_token_usage")) or dict(totals - before)


def _ending(notice: Fields) -> tuple[str, ToolResult] | None:
    """The id and the status of the call whose end a notice reports."""
    match notice:
        case {"type": "item_completed", "item": {"id": str(id)} as item}:
            return id, codex_stream.result_of(item)
        case {"type": kind, "call_id": str(id)} if kind in _CALL_ENDS:
            result = member(notice, "result")
            failed = notice.get("success") is False or "Err" in result
            given = notice | {"result": result.get("Ok")}
            return id, codex_stream.result_of(({"status": "failed"} if failed else {}) | given)
    return None
