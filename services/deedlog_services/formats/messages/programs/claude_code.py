"""Reads a session of Claude Code, or what it prints as `stream-json`.

Both are JSON Lines, in which one reply may take several lines.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.halts import is_time_limit
from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import (
    REFUSAL,
    Fields,
    Message,
    ToolResult,
    Transcript,
    first_of,
    member,
    objects,
)
from deedlog_services.formats.messages.programs import plain, sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import amount, usage_in

_SESSION_KEYS = {"sessionId", "session_id", "leafUuid", "snapshot", "parentUuid"}
# What the program itself writes in the user's name.
_GENERATED_PREFIXES = (
    *("<command-", "<local-command-", "<system-reminder>", "<task-notification>"),
    *("<bash-stdout>", "<bash-stderr>", "[Request interrupted by user for tool use]"),
)
_INTERRUPTED = "[Request interrupted by user]"
# Copies of requests, the backups of files, and what the SDK and the program tell each other.
_BOOKKEEPING = ("api-request", "file-history", "control_", "keep_alive")
_NO_MODEL = "<synthetic>"
_ADDED_CONTEXT = re.compile(
    r"\s*<(ide_\w+|system-reminder)>.*?</\1>\s*", re.DOTALL
)  # before a request
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)<")


def is_line(value: Any) -> bool:
    """Whether `value` is a line of a Claude Code session."""
    return sessions.is_typed(value) and not _SESSION_KEYS.isdisjoint(value)


def read(value: Any) -> list[Transcript] | None:
    """Read a list of session lines as one run; None if it holds no Claude Code message."""
    lines = list(filter(is_line, objects(value)))
    if not any("role" in member(line, "message") for line in lines):
        return None
    first = next((line for line in lines if line.get("uuid")), None)
    reader = _ClaudeCodeReader(lines)
    transcript = reader.transcript(
        value,
        value,
        lambda line: sessions.is_typed(line) or plain.is_line(line),
        first and [first_of(first, "sessionId", "session_id"), first["uuid"]],
    )
    transcript.goal = _goal(transcript)
    transcript.usage = {} if reader.cost is None else {"cost_usd": reader.cost}
    return [transcript]


class _ClaudeCodeReader(sessions.SessionReader):
    def __init__(self, lines: list[Fields]) -> None:
        super().__init__()
        self.cost: float | None = None
        self._helpers = set(filter(None, map(_helper, lines)))
        spoken = (line for line in lines if line["type"] in ("user", "assistant"))
        self._is_helpers_file = all(map(_helper, spoken))
        denials = (denial for line in lines for denial in objects(line.get("permission_denials")))
        self._denied = {as_typed_name(denial.get("tool_use_id")) for denial in denials}
        self._seen: set[str] = set()
        self._replies: dict[str, Message] = {}  # the last line of each
        self._totals: Counter[str] = Counter()  # as the last result stated them
        self._turn: list[Message] = []  # the replies since that result

    def message_in(self, line: Fields) -> Message | None:
        if uuid := as_typed_name(line.get("uuid")):
            if uuid in self._seen:  # a session that is resumed may repeat lines
                return None
            self._seen.add(uuid)
        message = self._read(line)
        if message and (helper := _helper(line)):
            sessions.as_subagents(message, helper)
            if message.to and not self._is_helpers_file:
                message.role, message.is_named = None, False  # it is not the person's request
        return message

    def _read(self, line: Fields) -> Message | None:
        match line:
            case {"type": "user" | "assistant", "message": dict()} | {
                "uuid": _,
                "message": {"role": _},
            }:
                return self._chat_message(line)
            case {"type": "system", "subtype": "api_error" | "api_retry"}:
                error = line.get("error")
                return sessions.failed_reply(first_of(member(error), "message") or error)
            case {"attachment": {"type": "queued_command", "prompt": prompt} as queued}:
                # It was sent while the agent was at work.
                is_typed_in = queued.get("commandMode") in (None, "prompt")
                message = {"content": prompt}
                return self._chat_message(
                    {"type": "user", "message": message, "isMeta": not is_typed_in}
                )
            case {"type": "result"}:
                self._take_result(line)
            case {"type": str(kind)} if kind.startswith(_BOOKKEEPING):
                pass
            case {"type": "user" | "assistant"} | {"message": {"role": _}}:
                self.note_unread("the line", line.get("type"))
            case _ if not is_line(line):
                self.note_unread("the line", line.get("type", ""))
        return None

    def _chat_message(self, line: Fields) -> Message:
        inner = line["message"]
        outer = {"role": line.get("type"), "usageMetadata": line.get("usageMetadata")}
        message = read_message(outer | inner)
        message.results = [
            _with_halt(result, line, result.id in self._denied) for result in message.results
        ]
        helper = member(first_of(line, "toolUseResult", "tool_use_result")).get("agentId")
        if helper and not self._helpers & {_name(helper), *(_name(r.id) for r in message.results)}:
            self.note_unread(sessions.SUBAGENT_ELSEWHERE)
        is_generated = any(map(line.get, ("isMeta", "isCompactSummary", "isSynthetic")))
        if message.role == "assistant":
            is_generated = self._take_reply(message, line) or is_generated
        elif message.text == _INTERRUPTED and not message.results:
            return sessions.stopped_reply(message.text)
        if not message.results and (
            is_generated or _request(message.text).startswith(_GENERATED_PREFIXES)
        ):
            message.speaker = message.role = "system"
        return message

    def _take_reply(self, message: Message, line: Fields) -> bool:
        """Set a reply's model, tokens and status. Return whether it is only the program's note."""
        inner = line["message"]
        is_refusal = inner.get("stop_reason") == "refusal"
        message.failed = (
            is_refusal or line.get("isApiErrorMessage") is True or bool(line.get("error"))
        )
        message.error_type = REFUSAL if is_refusal else sessions.kind_of(line.get("error"))
        if (model := as_typed_name(inner.get("model") or line.get("model"))) == _NO_MODEL:
            message.usage, message.model = {}, None
            is_repeat = is_refusal and self.last and self.last.error_type == REFUSAL
            message.failed = message.failed and not is_repeat
            return not message.failed
        message.model = model
        self.model = self.model if _helper(line) else model
        self._turn.append(message)
        if reply := as_typed_name(inner.get("id")):
            if earlier := self._replies.get(reply):  # each line has the whole reply's tokens
                earlier.usage = {} if message.usage else earlier.usage
                earlier.failed = earlier.failed and not message.failed
            self._replies[reply] = message
        return False

    def _take_result(self, line: Fields) -> None:
        """Take a stream's totals. Its replies are printed before their tokens are all counted."""
        was_stopped = str(line.get("terminal_reason")).startswith("aborted")
        is_error = line.get("is_error") is True or str(line.get("subtype")).startswith("error")
        self.succeeded = False if is_error and not was_stopped else None
        totals = _sum(member(line, "modelUsage")) or Counter(usage_in(line.get("usage")))
        if (cost := amount(line.get("total_cost_usd"))) is not None:
            totals["cost_usd"] = cost  # type: ignore[assignment]
        # The totals run on from result to result, and from the session that was resumed.
        new = _sum(member(line, "model_usage_since_last_result")) or (
            totals - self._totals if totals >= self._totals else totals
        )
        self._totals = totals
        if "cost_usd" in new:
            self.cost = (self.cost or 0) + new.pop("cost_usd")
        for reply in self._turn:
            new.subtract(reply.usage)
        if self._turn:
            self._turn[-1].usage = self._turn[-1].usage | {
                name: self._turn[-1].usage.get(name, 0) + tokens for name, tokens in (+new).items()
            }
        self._turn = []


def _sum(usage_by_model: Fields) -> Counter[str]:
    totals: Counter[str] = Counter()
    for figures in usage_by_model.values():
        totals.update(usage_in(figures))
    return totals


def _helper(line: Fields) -> str | None:
    """The name of the sub-agent whose chat a line belongs to."""
    if not (line.get("isSidechain") or line.get("parent_tool_use_id")):
        return None
    return _name(line.get("agentId") or line.get("parent_tool_use_id"))


def _name(helper: Any) -> str:
    return f"subagent-{id}" if (id := as_typed_name(helper, 64)) else "subagent"


def _with_halt(result: ToolResult, line: Fields, is_denied: bool) -> ToolResult:
    """Mark a result whose line says that its call was not allowed to run, or was stopped."""
    notes = (note for note in objects(line.get("tool_result_meta")) if note.get("id") == result.id)
    stated = line | next(notes, {})
    denial = first_of(stated, "toolDenialKind", "non_execution_kind")
    decision = member(first_of(stated, "permissionDecision", "permission_decision"))
    details = member(first_of(line, "toolUseResult", "tool_use_result"))
    is_stopped = (
        first_of(stated, "toolCallEnded", "call_ended") == "stopped_during_run"
        or denial in ("interrupted", "cancelled")
        or details.get("interrupted") is True
    )
    if is_stopped and not is_time_limit(as_text(result.output)):
        return replace(result, halt=STOPPED)
    is_declined = result.failed and (is_denied or denial or decision.get("decision") == "reject")
    return replace(result, halt=DECLINED) if is_declined else result


def _request(text: str) -> str:
    """The text without the context that the program put before the user's request."""
    offset = 0
    while added := _ADDED_CONTEXT.match(text, offset):
        offset = added.end()
    return text[offset:] or text


def _goal(transcript: Transcript) -> str | None:
    """The first thing that the person typed, or the command (`/review 12`) that began the work."""
    command = None
    for message in filter(None, transcript.messages):
        if message.role == "user" and message.text.strip():
            return _request(message.text)
        if message.role == "assistant" and command:
            return command
        command = " ".join(_COMMAND.findall(message.text)).strip() or command
    return None
