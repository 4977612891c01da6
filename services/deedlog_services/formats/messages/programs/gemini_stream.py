"""Reads what Gemini CLI prints as `stream-json`. It does not give a command's exit code."""

from dataclasses import replace
from typing import Any

from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.programs import gemini_cli, sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.tokens import count, usage


def is_line(value: Any) -> bool:
    """Whether `value` is a line that only this stream has."""
    match value:
        case {"type": "init", "session_id": _} | {"type": "tool_use" | "tool_result", "tool_id": _}:
            return "episode" not in value
    return False


def read(value: Any) -> list[Transcript] | None:
    """Read the stream's lines as one run; None if `value` is in another format."""
    if not (first := next(filter(is_line, objects(value)), None)):
        return None
    beginning = [first.get("session_id"), first["timestamp"]] if "timestamp" in first else None
    reader = _GeminiStreamReader()
    transcript = reader.transcript(value, value, sessions.is_typed, beginning)
    transcript.messages += reader.other_models
    return [transcript]


class _GeminiStreamReader(sessions.SessionReader):
    def __init__(self) -> None:
        super().__init__()
        self.other_models: list[Message] = []  # for the tokens of models that gave no reply

    def message_in(self, line: Fields) -> Message | None:
        id, error = as_typed_name(line.get("tool_id")), member(line, "error")
        match line:
            case {"type": "init"}:
                self.model = as_typed_name(line.get("model"))
            case {"type": "message", "role": "user" | "assistant" as role}:
                text, is_piece = as_text(line.get("content")), line.get("delta") is True
                if is_piece and self.last and self.last.is_chunk:
                    self.last.text += text
                    return None
                return Message(role, role, text=text, is_chunk=is_piece)
            case {"type": "tool_use"}:
                name = as_typed_name(line.get("tool_name"))
                if name == "invoke_agent":
                    self.note_unread(sessions.SUBAGENT_ELSEWHERE)
                call = ToolCall(id, name, line.get("parameters"))
                return Message("assistant", "assistant", calls=[call])
            case {"type": "tool_result"}:
                output = error.get("message") or line.get("output")
                result = gemini_cli.result_in(id, output, line.get("status"))
                is_denied = error.get("type") == "policy_violation"
                return sessions.answer_to(replace(result, halt=DECLINED) if is_denied else result)
            case {"type": "error", "severity": "warning"}:
                return sessions.notice(line.get("message"))
            case {"type": "error"}:
                return sessions.failed_reply(line.get("message"))
            case {"type": "result"}:
                self._count_all(member(line, "stats"))
                if error.get("type") == "FatalCancellationError":
                    return sessions.stopped_reply(as_text(error.get("message")))
                self.succeeded = False if line.get("status") == "error" else None
                if error:
                    return sessions.failed_reply(error.get("message"), error.get("type"))
            case _:
                self.note_unread("the line", line["type"])
        return None

    def _count_all(self, stats: Fields) -> None:
        for model, given in (member(stats, "models") or {self.model or "": stats}).items():
            figures = member(given)
            tokens_in, total = (count(figures.get(key)) for key in ("input_tokens", "total_tokens"))
            # Only the total has the tokens of thinking.
            tokens_out = total - tokens_in if total and tokens_in else figures.get("output_tokens")
            spent = usage(tokens_in, tokens_out, cached=figures.get("cached"))
            self.other_models += filter(None, [self.count(spent, as_typed_name(model))])
