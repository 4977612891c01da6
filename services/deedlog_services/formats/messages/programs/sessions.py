"""What the adapters of coding agents' sessions share.

A session is a list of lines that grows at its end. Each line gives at most one message, so a
message keeps its number, and its event its id, however much is added later. Work that the person
later rewound or that was compacted away still happened, and is kept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from deedlog_services.formats.halts import halt_in
from deedlog_services.formats.messages.chats import full_model_name, time_in
from deedlog_services.formats.messages.message import Fields, Message, ToolResult, Transcript
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_text

SUBAGENT_ELSEWHERE = "a sub-agent's steps, which lie in a file of their own"


class SessionReader(ABC):
    """Reads a session's lines in order. A subclass says what each line means."""

    def __init__(self) -> None:
        self.model: str | None = None  # the one that replies at present
        self.provider: str | None = None  # of that model
        self.succeeded: bool | None = None
        self.last: Message | None = None  # the latest message
        self._uncounted: Message | None = None  # the latest reply, if it has no tokens yet
        self._unread: list[tuple[int, str]] = []
        self._number = 0

    @abstractmethod
    def message_in(self, line: Fields) -> Message | None:
        """The message that a line holds, or None if it holds none."""

    def transcript(
        self, source: Any, lines: list[Any], is_line: Callable[[Any], bool], beginning: Any
    ) -> Transcript:
        """Read every line. `beginning` is as in `Transcript`."""
        numbers = (number for number, line in enumerate(lines) if is_line(line))

        def read_line(line: Fields) -> Message | None:
            self._number = next(numbers)
            if message := self.message_in(line):
                self._settle(message, line)
            return message

        found = plain.transcript(source, lines, read_line, is_line)
        found.unread, found.beginning = self._unread, beginning
        found.succeeded = self.succeeded if found.succeeded is None else found.succeeded
        return found

    def note_unread(self, what: str, kind: Any = None) -> None:
        """List a part of the present line as not understood, with the type that it gives."""
        self._unread.append((self._number, what if kind is None else f"{what} {str(kind)[:80]!r}"))

    def count(self, usage: Fields, model: str | None = None) -> Message | None:
        """Give tokens that a later line reports to their reply, or return a message for them."""
        if not any(usage.values()):
            return None
        model = self._full_name(model)
        if (reply := self._uncounted) and reply.model in (None, model):
            reply.usage, reply.model, self._uncounted = usage, model, None
            return None
        return Message("assistant", "assistant", usage=usage, model=model)

    def _full_name(self, model: str | None) -> str | None:
        return full_model_name(model or self.model, self.provider)

    def _settle(self, message: Message, line: Fields) -> None:
        message.time = message.time or time_in(line)
        if message.role == "assistant" and not message.to:
            message.model = self._full_name(message.model)
            self._uncounted = None if message.usage else message
        elif message.role == "user" and not message.results:
            self._uncounted = None
        self.last = message


def is_typed(line: Any) -> bool:
    """Whether a value can be a line of a session whose lines each state a `type`."""
    return isinstance(line, dict) and isinstance(line.get("type"), str) and "episode" not in line


def notice(text: Any) -> Message | None:
    """What the program itself tells the model or the person; None if there is no text."""
    return Message("system", "system", text=as_text(text)) if text else None


def failed_reply(error: Any, error_type: Any = None) -> Message:
    """A model call that ended in an error. One whose error says so was stopped from outside."""
    text = as_text(error)
    if halt_in(text, is_error=True):
        return stopped_reply(text)
    return Message("assistant", "assistant", text=text, failed=True, error_type=kind_of(error_type))


def kind_of(error_type: Any) -> str | None:
    """The kind of an error, unless the program says only that it does not know."""
    return None if error_type in ("unknown", "other") else as_typed_name(error_type, 100)


def stopped_reply(text: str = "") -> Message:
    """A turn that the person interrupted."""
    return Message("assistant", "assistant", text=text, is_stopped=True)


def answer_to(*results: ToolResult) -> Message:
    """A message that holds only results."""
    return Message("tool", "tool", results=list(results))


def as_subagents(message: Message, name: str) -> None:
    """Make a message of a sub-agent's own chat, in which the user is the agent that asked it."""
    if message.role == "user" and not message.results:
        message.speaker, message.to, message.is_named = "assistant", name, True
    elif not message.is_instruction:
        message.speaker, message.is_named = name, True
