"""Turns a step's content into passages that a person can read.

A message becomes its role and its text, and a tool call its name and its arguments. Messages that a
prompt only repeats are counted instead of being shown again.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from deedlog.format import strictjson
from deedlog.io.text import counted
from deedlog_models.episodes.content import CALLS, HISTORY, repeated
from deedlog_services.formats.messages.message import INSTRUCTIONS, Message
from deedlog_services.formats.spans import chat

_MAX_ONE_LINE_JSON = 110
_MAX_DEPTH = 6
_MAX_PARALLEL_CALLS = 32
_CALL_LABELS = {"input": "arguments", "output": "result"}
_MODEL_FIELDS = ("instructions", "input", "reasoning", "output")  # in the order that they are read
Style = Literal["prose", "data", "prompt", "error", "repeats"]


class Passage(NamedTuple):
    """A labelled piece of a step's content, with the style in which to show it."""

    label: str
    text: str
    style: Style


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON with every digit."""
    if isinstance(value, str):
        return value
    line = strictjson.dumps(value)
    return (line if len(line) <= _MAX_ONE_LINE_JSON else strictjson.dumps(value, indent=2)).decode()


class Conversation:
    """Turns steps into passages, folding away the messages that have been shown before.

    It remembers what has been said, so give it an episode's steps in order.
    """

    def __init__(self, *, folds: bool = True) -> None:
        self._folds = folds
        self._said: set[str] = set()
        self._exchanges: set[tuple[str, str]] = set()
        self._results: list[str] = []
        self._prompts: dict[str | None, list[Any]] = {}

    def passages(
        self, type: str, agent: str | None, data: Mapping[str, Any], keep: Sequence[str] = ()
    ) -> list[Passage]:
        """The passages of one step's content.

        A message that holds one of the texts in `keep` is shown even if it is a repeat.
        """
        found: list[Passage] = []
        model_fields = [key for key in _MODEL_FIELDS if key in data and type == "model"]
        for key in dict.fromkeys((*model_fields, *data)):
            value = data[key]
            if key in model_fields and key in ("instructions", "input"):
                found += _repeats(repeated(data)[1] if key == "input" else 0)
                found += self._prompt(key, agent, value, keep)
            elif self._is_redundant(key, data, keep):
                continue
            elif type in CALLS:
                found += _value_passages(_CALL_LABELS.get(key, key), value)
            elif (type, key) != ("message", "role"):
                label = "" if key == "text" or (type, key) == ("model", "output") else key
                found += (passage for message in _messages(label, value) for passage in message)
        self._said.update(passage.text.strip() for passage in found)
        self._results += [passage.text for passage in found if passage.label == "result"]
        return list(_merge_repeats([passage for passage in found if passage.label or passage.text]))

    def _is_redundant(self, key: str, data: Mapping[str, Any], keep: Sequence[str]) -> bool:
        """Whether a field of the content only repeats what is shown elsewhere."""
        if key == "reasoning":
            return bool(data[key] == chat.reasoning(data.get("output")))
        if key == "text" and data.get("role") == "tool" and self._folds and not keep:
            rest = str(data[key])  # a transcript has each result again, as a message
            for result in sorted(self._results[-_MAX_PARALLEL_CALLS:], key=len, reverse=True):
                rest = rest.replace(result, "", 1)
            return not rest.strip()
        return key == HISTORY and repeated(data)[1] > 0

    def _prompt(
        self, key: str, agent: str | None, value: Any, keep: Sequence[str]
    ) -> Iterator[Passage]:
        """The passages of a model's instructions or input, with repeated messages folded."""
        skipped, previous_text = 0, ""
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
            text = "\n".join(passage.text.strip() for passage in message)
            is_old = all(passage.text.strip() in self._said for passage in message)
            # A person may well say "yes" twice.
            if previous_text and message is messages[-1] and message[0].label == "user":
                is_old = (previous_text, text) in self._exchanges
            self._exchanges.add((previous_text, text))
            previous_text = "" if message[0].label in INSTRUCTIONS else text
            if self._folds and is_old and not any(kept in text for kept in keep):
                yield from _repeats(1)
            else:
                yield from (passage._replace(style="prompt") for passage in message)


def _repeats(count: int) -> list[Passage]:
    return [Passage("", str(count), "repeats")] if count else []


def _merge_repeats(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Merge each run of repeat counts into one passage, such as "3 messages as above"."""
    for is_repeat, run in groupby(passages, lambda passage: passage.style == "repeats"):
        if is_repeat:
            count = sum(int(passage.text) for passage in run)
            yield Passage("", f"{counted(count, 'message')} as above", "repeats")
        else:
            yield from run


def _messages(label: str, value: Any, depth: int = 0) -> Iterator[list[Passage]]:
    """Yield the passages of each chat message in a value. Other data is yielded as it is."""
    if (message := chat.as_message(value)) and not message.unread:
        yield list(_message_passages(message)) or [
            Passage(message.role or message.speaker, "", "prose")
        ]
    elif message or depth > _MAX_DEPTH or not chat.holds_messages(value):
        yield list(_value_passages(label, value))
    else:
        members = (
            value.items() if isinstance(value, dict) else ((label, member) for member in value)
        )
        for key, element in members:
            yield from _messages(key, element, depth + 1)


def _message_passages(message: Message) -> Iterator[Passage]:
    who = message.role or message.speaker
    who += f" {message.speaker}" if message.is_named and message.role else ""
    if message.reasoning:
        yield Passage("reasoning", message.reasoning, "prompt")
    if message.text:
        yield Passage(who, message.text, "prose")
    for attachment in message.attachments:
        yield Passage("attachment", as_text(attachment), "data")
    for call in message.calls:
        given = "" if call.input is None else call.input
        yield from _value_passages(f"calls {call.name or 'a tool'}", given)
    for result in message.results:
        yield from _value_passages(
            f"result of {result.name}" if result.name else "result", result.output
        )


def _value_passages(label: str, value: Any) -> Iterator[Passage]:
    """A value as one passage, or as one for each member if it is an object that holds lines of
    text, such as code.
    """
    match value:
        case [{"text": str(text), **rest}] if rest in ({}, {"type": "text"}):
            value = text
        case dict() if any(isinstance(member, str) and "\n" in member for member in value.values()):
            yield from (_passage(f"{label} {key}".strip(), member) for key, member in value.items())
            return
    yield _passage(label, value)


def _passage(label: str, value: Any) -> Passage:
    is_prose = isinstance(value, str) and not value.startswith(("{", "["))
    return Passage(
        label, as_text(value), "error" if label == "error" else "prose" if is_prose else "data"
    )
