"""Reads what `codex exec --json` prints. It has neither the request, nor the model, nor times."""

from collections import Counter
from typing import Any

from deedlog_models.episodes.model import DECLINED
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
from deedlog_services.formats.tools import mcp_name, plain

_LINES = ("thread.started", "turn.started", "turn.completed", "turn.failed")
_LINES_OF_ITEMS = ("item.started", "item.updated", "item.completed")
# By an item's type, which a session spells in another case: its tool, and the keys of its input.
_TOOLS = {
    "commandexecution": ("exec_command", ("command",)),
    "filechange": ("apply_patch", ("changes",)),
    "websearch": ("web_search", ("query", "action")),
    "todolist": ("update_plan", ("items",)),
    "collabtoolcall": (None, ("prompt", "receiver_thread_ids")),
    "mcptoolcall": (None, ()),
}


def is_line(value: Any) -> bool:
    """Whether `value` is a line that only this stream has."""
    return sessions.is_typed(value) and value["type"] in (*_LINES, *_LINES_OF_ITEMS)


def read(value: Any) -> list[Transcript] | None:
    """Read the stream's lines as one run; None if `value` is in another format."""
    if not any(map(is_line, objects(value))):
        return None
    return [_CodexStreamReader(objects(value)).transcript(value, value, sessions.is_typed, None)]


class _CodexStreamReader(sessions.SessionReader):
    def __init__(self, lines: list[Fields]) -> None:
        super().__init__()
        # Each process numbers its items anew.
        latest, process = {}, 0
        for line in lines:
            process += line.get("type") == "thread.started"
            latest[process, str(member(line, "item").get("id", id(line)))] = id(line)
        self._last_reports = set(latest.values())
        self._thread: Any = None
        self._totals: Counter[str] = Counter()

    def message_in(self, line: Fields) -> Message | None:
        match line["type"]:
            case kind if kind in _LINES_OF_ITEMS:
                return self._item(member(line, "item")) if id(line) in self._last_reports else None
            case "thread.started" if line.get("thread_id") != self._thread:
                self._thread, self._totals = line.get("thread_id"), Counter()
            case "turn.completed":  # it counts the whole thread
                totals = Counter(usage_in(line.get("usage")))
                new = totals - self._totals if totals > self._totals else totals
                self._totals, self.succeeded = totals, None
                return self.count(dict(new))
            case "error":
                return sessions.failed_reply(line.get("message"))
            case "turn.failed":
                self.succeeded, text = False, member(line, "error").get("message")
                is_repeat = self.last and self.last.failed and self.last.text == text
                return None if is_repeat else sessions.failed_reply(text)
            case kind if kind not in _LINES:
                self.note_unread("the line", kind)
        return None

    def _item(self, item: Fields) -> Message | None:
        match item.get("type"):
            case "agent_message":
                return Message("assistant", "assistant", text=as_text(item.get("text")))
            case "reasoning":
                return Message("assistant", "assistant", reasoning=as_text(item.get("text")))
            case "error":  # a warning, after which the turn goes on
                return sessions.notice(item.get("message"))
        if not (message := call_in(item)):
            self.note_unread("the item", item.get("type", ""))
        elif item.get("tool") == "spawn_agent":
            self.note_unread(sessions.SUBAGENT_ELSEWHERE)
        return message


def call_in(item: Fields) -> Message | None:
    """The call that an item reports, with its result if it has ended; None if it is no call."""
    if not (tool := _TOOLS.get(plain(str(item.get("type"))))):
        return None
    name, keys = tool
    server = f"mcp__{item['server']}" if "server" in item else None
    given = {key: item[key] for key in keys if key in item} if keys else item.get("arguments")
    call = ToolCall(
        as_typed_name(item.get("id")), name or mcp_name(server, item.get("tool")), given
    )
    results = [] if item.get("status") == "in_progress" else [result_of(item)]
    return Message("assistant", "assistant", calls=[call], results=results)


def result_of(item: Fields) -> ToolResult:
    """What a call's item says of its output and its status."""
    status, result = item.get("status"), member(item, "result")
    output = first_of(item, "aggregated_output", "agents_states", "stdout")
    output = member(item, "error").get("message") or result.get("content") or output
    failed = bool(status == "failed" or item.get("exit_code") or result.get("isError"))
    halt = DECLINED if status == "declined" else None
    stated = failed if failed or status else None
    return ToolResult(as_typed_name(item.get("id")), None, output, stated, halt=halt)
