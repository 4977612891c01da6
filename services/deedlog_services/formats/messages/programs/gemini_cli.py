"""Reads a session of Gemini CLI, as one JSON document or as JSON Lines.

In JSON Lines a message is written again whenever it changes, and the latest copy counts. Lines
that rewind, reorder or shorten the history change only what the model is shown next.
"""

from collections.abc import Iterator
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.halts import WAITING, halt_in
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolResult,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.parts import add_parts, call_in
from deedlog_services.formats.messages.programs import sessions
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_list, as_text
from deedlog_services.formats.tokens import count, usage_in

# What the program itself writes in the user's name.
GENERATED_PREFIXES = (
    *("<session_context>", "<hook_context>", "<state_snapshot>", "System: "),
    "This is the Gemini CLI. We are setting up",
)
_CHANGES = ("$set", "$patch", "$rewindTo")
_WRAPPER = "<untrusted_context>\n", "\n</untrusted_context>"


def is_line(value: Any) -> bool:
    """Whether `value` is a line that only a session of Gemini CLI has."""
    fields = member(value)
    is_reply = fields.get("type") == "gemini" and "id" in fields
    is_change = len(fields) == 1 and any(key in fields for key in _CHANGES)
    return "episode" not in fields and (_is_header(fields) or is_reply or is_change)


def read(value: Any) -> list[Transcript] | None:
    """Read a session as one run; None if `value` is in another format."""
    is_document = _is_header(member(value)) and bool(value.get("messages"))
    lines = [value] if is_document else value
    if not any(map(is_line, objects(lines))):
        return None
    header = next(filter(_is_header, objects(lines)), {})
    beginning = [header["sessionId"], header.get("startTime")] if header else None
    records = _latest_records(lines)
    transcript = _GeminiReader().transcript(value, records, sessions.is_typed, beginning)
    if header.get("kind") == "subagent":
        for message in filter(None, transcript.messages):
            sessions.as_subagents(message, "subagent")
    return [transcript]


def _is_header(fields: Fields) -> bool:
    has_ids = "sessionId" in fields and "type" not in fields
    return has_ids and ("projectHash" in fields or {"startTime", "messages"} <= fields.keys())


def _latest_records(lines: list[Any]) -> list[Any]:
    """Every message that the session ever held, in the order in which each first appeared."""
    records: dict[object, Any] = {}
    for line in lines:
        fields = member(line)
        if not (is_line(line) and "type" not in fields):
            records[as_typed_name(fields.get("id")) or len(records)] = line
        # A history that is set anew has lost its tokens, and may have its results cut short.
        for record in as_list((member(fields, "$set") or fields).get("messages")):
            records.setdefault(as_typed_name(member(record).get("id")) or len(records), record)
    return list(records.values())


class _GeminiReader(sessions.SessionReader):
    def __init__(self) -> None:
        super().__init__()
        self._called: set[str | None] = set()
        self._answered: set[str | None] = set()

    def message_in(self, line: Fields) -> Message | None:
        role = "assistant" if line["type"] == "gemini" else "user"
        add_parts(message := Message(role, role), line.get("content"))
        match line["type"]:
            case "gemini":
                self._take_reply(message, line)
            case "user":
                return self._users_message(message)
            case "error":
                return sessions.failed_reply(message.text)
            case "info" if message.text.startswith("Request cancelled"):
                is_repeat = self.last and any(result.halt for result in self.last.results)
                return None if is_repeat else sessions.stopped_reply(message.text)
            case "info" | "warning":
                return sessions.notice(message.text)
            case kind:
                self.note_unread("the message", kind)
                return None
        return message

    def _users_message(self, message: Message) -> Message | None:
        """Results are sent to the model in the user's name, and most repeat those of the calls."""
        new = (result for result in message.results if result.id not in self._answered)
        message.results = [result_in(result.id, result.output) for result in new]
        if message.text.lstrip().startswith(GENERATED_PREFIXES) and not message.results:
            message.speaker = message.role = "system"
        return message if message.text or message.results or message.attachments else None

    def _take_reply(self, message: Message, line: Fields) -> None:
        recorded = objects(line.get("toolCalls"))
        unrecorded = [call for call in message.calls if call.id not in self._called]
        message.calls = list(map(call_in, recorded)) or unrecorded
        message.results = [result for call in recorded for result in results_of(call)]
        self._called.update(call.id for call in message.calls if call.id)
        self._answered.update(result.id for result in message.results)
        if any(call.get("agentId") for call in recorded):
            self.note_unread(sessions.SUBAGENT_ELSEWHERE)
        thoughts = (
            ": ".join(
                as_text(thought[key]) for key in ("subject", "description") if thought.get(key)
            )
            for thought in objects(line.get("thoughts"))
        )
        message.reasoning = "\n".join(thoughts) or message.reasoning
        self.model = as_typed_name(line.get("model")) or self.model
        tokens = member(line, "tokens")
        message.usage = usage_in(tokens | {"toolUsePromptTokenCount": count(tokens.get("tool"))})


def results_of(call: Fields) -> Iterator[ToolResult]:
    """Yield the result in a call's record, unless the call has yet to end."""
    id, status = as_typed_name(call.get("id")), call.get("status")
    given = [member(part, "functionResponse") for part in as_list(call.get("result"))]
    own = [part for part in given if part and part.get("id") in (None, id)] or filter(None, given)
    response = next((part.get("response") for part in own), call.get("result"))
    if status == "awaiting_approval":
        yield ToolResult(id, None, None, halt=WAITING)
    elif response is not None or status in ("success", "error", "cancelled"):
        yield result_in(id, call.get("resultDisplay") if response is None else response, status)


def result_in(id: str | None, response: Any, status: Any = None) -> ToolResult:
    """Read a function's response. A command that exits with an error has the status "success"."""
    failed = None if status is None else status != "success"
    match response:
        case {"error": error} if error:
            response, failed = error, True
        case {"output": output} if len(response) == 1:
            response = output
    if isinstance(response, str):
        response = response.removeprefix(_WRAPPER[0]).removesuffix(_WRAPPER[1])
    halt = (halt_in(response, is_error=True) or STOPPED) if status == "cancelled" else None
    return ToolResult(id, None, response, failed, halt=halt)
