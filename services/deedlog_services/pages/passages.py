"""A step's content as a person reads it: each message a role and its text, each call a name and
its arguments, and what a prompt only repeats counted and not shown again."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from deedlog.format import strictjson
from deedlog.io.text import counted
from deedlog_models.episodes.content import CALLS, HISTORY, repeated
from deedlog_services.formats.messages.message import INSTRUCTIONS, Message
from deedlog_services.formats.spans import chat

_ONE_LINE = 110
_DEPTH = 6
_PARALLEL = 32  # calls
_OF_A_CALL = {"input": "arguments", "output": "result"}
_OF_A_MODEL = ("instructions", "input", "reasoning", "output")  # in the order that they are read
Style = Literal["prose", "data", "prompt", "error", "repeats"]


class Passage(NamedTuple):
    label: str
    text: str
    style: Style


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON with every digit."""
    if isinstance(value, str):
        return value
    line = strictjson.dumps(value)
    return (line if len(line) <= _ONE_LINE else strictjson.dumps(value, indent=2)).decode()


class Conversation:
    """It remembers what has been said, so give it an episode's steps in order."""

    def __init__(self, *, folds: bool = True) -> None:
        self._folds = folds
        self._said: set[str] = set()
        self._exchanges: set[tuple[str, str]] = set()
        self._results: list[str] = []
        self._prompts: dict[str | None, list[Any]] = {}

    def passages(
        self, type: str, agent: str | None, data: Mapping[str, Any], keep: Sequence[str] = ()
    ) -> list[Passage]:
        """A message that holds a text of `keep` is shown, even if it is a repeat."""
        found: list[Passage] = []
        first = [key for key in _OF_A_MODEL if key in data and type == "model"]
        for key in dict.fromkeys((*first, *data)):
            value = data[key]
            if key in first and key in ("instructions", "input"):
                found += _repeats(repeated(data)[1] if key == "input" else 0)
                found += self._prompt(key, agent, value, keep)
            elif self._is_told_already(key, data, keep):
                continue
            elif type in CALLS:
                found += _members(_OF_A_CALL.get(key, key), value)
            elif (type, key) != ("message", "role"):
                label = "" if key == "text" or (type, key) == ("model", "output") else key
                found += (each for message in _messages(label, value) for each in message)
        self._said.update(each.text.strip() for each in found)
        self._results += [each.text for each in found if each.label == "result"]
        return list(_counted([each for each in found if each.label or each.text]))

    def _is_told_already(self, key: str, data: Mapping[str, Any], keep: Sequence[str]) -> bool:
        if key == "reasoning":
            return bool(data[key] == chat.reasoning(data.get("output")))
        if key == "text" and data.get("role") == "tool" and self._folds and not keep:
            rest = str(data[key])  # a transcript has each result again, as a message
            for result in sorted(self._results[-_PARALLEL:], key=len, reverse=True):
                rest = rest.replace(result, "", 1)
            return not rest.strip()
        return key == HISTORY and repeated(data)[1] > 0

    def _prompt(
        self, key: str, agent: str | None, value: Any, keep: Sequence[str]
    ) -> Iterator[Passage]:
        skipped, before = 0, ""
        if key == "instructions":
            value = {"role": "system", "content": value}
        elif isinstance(value, list) and self._folds and not keep:
            # Most prompts repeat the agent's last, which need not then be read again.
            last, self._prompts[agent] = self._prompts.get(agent, []), value
            if 1 < len(last) < len(value) and value[: len(last)] == last:
                value = value[(skipped := len(last)) :]
        yield from _repeats(skipped)
        messages = list(_messages("prompt", value))
        for message in messages:
            text = "\n".join(each.text.strip() for each in message)
            is_old = all(each.text.strip() in self._said for each in message)
            # A person may well say "yes" twice.
            if before and message is messages[-1] and message[0].label == "user":
                is_old = (before, text) in self._exchanges
            self._exchanges.add((before, text))
            before = "" if message[0].label in INSTRUCTIONS else text
            if self._folds and is_old and not any(each in text for each in keep):
                yield from _repeats(1)
            else:
                yield from (it._replace(style="prompt") for it in message)


def _repeats(count: int) -> list[Passage]:
    return [Passage("", str(count), "repeats")] if count else []


def _counted(passages: Sequence[Passage]) -> Iterator[Passage]:
    for is_repeat, run in groupby(passages, lambda each: each.style == "repeats"):
        if is_repeat:
            count = sum(int(each.text) for each in run)
            yield Passage("", f"{counted(count, 'message')} as above", "repeats")
        else:
            yield from run


def _messages(label: str, value: Any, depth: int = 0) -> Iterator[list[Passage]]:
    """Whatever stands beside the messages is given too, as it is."""
    if (message := chat.as_message(value)) and not message.unread:
        yield list(_parts(message)) or [Passage(message.role or message.speaker, "", "prose")]
    elif message or depth > _DEPTH or not chat.holds_messages(value):
        yield list(_members(label, value))
    else:
        members = value.items() if isinstance(value, dict) else ((label, each) for each in value)
        for key, each in members:
            yield from _messages(key, each, depth + 1)


def _parts(message: Message) -> Iterator[Passage]:
    who = message.role or message.speaker
    who += f" {message.speaker}" if message.is_named and message.role else ""
    if message.reasoning:
        yield Passage("reasoning", message.reasoning, "prompt")
    if message.text:
        yield Passage(who, message.text, "prose")
    for each in message.attachments:
        yield Passage("attachment", as_text(each), "data")
    for call in message.calls:
        given = "" if call.input is None else call.input
        yield from _members(f"calls {call.name or 'a tool'}", given)
    for result in message.results:
        yield from _members(f"result of {result.name}" if result.name else "result", result.output)


def _members(label: str, value: Any) -> Iterator[Passage]:
    """An object that holds lines of text, such as code, is given member by member."""
    match value:
        case [{"text": str(text), **rest}] if rest in ({}, {"type": "text"}):
            value = text
        case dict() if any(isinstance(it, str) and "\n" in it for it in value.values()):
            yield from (_passage(f"{label} {key}".strip(), it) for key, it in value.items())
            return
    yield _passage(label, value)


def _passage(label: str, value: Any) -> Passage:
    is_prose = isinstance(value, str) and not value.startswith(("{", "["))
    return Passage(
        label, as_text(value), "error" if label == "error" else "prose" if is_prose else "data"
    )
