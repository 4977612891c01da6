"""Turns a chat transcript into one episode.

Message `n` becomes event `m<n>`, and its `k`-th tool call `m<n>.<k>`. A transcript states only that
a call belongs to its message and a result to its call, so no other event has `parents`. Whatever is
guessed is named in `inferred`. Of a wrapper's fields only those named here are read, so a data
set's answers never reach an event.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from deedlog.events import RESERVED_PREFIX
from deedlog.format import strictjson
from services.formats.messages.message import (
    INSTRUCTIONS,
    PEOPLE,
    Message,
    ToolResult,
    as_text,
    is_message,
    read_message,
)
from services.formats.names import as_typed_name
from services.formats.payloads import error_kind, reads_as_error

Fields = dict[str, Any]

_MESSAGE_LISTS = ("messages", "traj", "history", "chat_history", "conversation", "conversations")
_ANSWER_KEYS = ("mistake_", "ground_truth")
_VERDICT_KEYS = ("is_correct", "is_corrected", "success")
_VERDICTS = {"true": True, "1": True, "false": False, "0": False}
# How AutoGen's code executors, old and new, report a run, and what they are usually called.
_EXIT_CODE = re.compile(r"\s*(?:exitcode: |The script ran, then exited with \D{0,40}?)(-?\d{1,9})")
_TERMINAL = re.compile(r"(?:computer|code)[ _-]?(?:terminal|executor)|terminal", re.IGNORECASE)
_EXCEPTION = re.compile(r"^(?:\w+\.)*([A-Z]\w{0,60}(?:Error|Exception))\b", re.MULTILINE)


def messages_in(value: object) -> list[Any] | None:
    """The messages of a bare or wrapped transcript; None if `value` is no transcript."""
    if isinstance(value, dict) and not {"episode", "id", "type"} <= value.keys():
        lists = [value.get(key) for key in _MESSAGE_LISTS]
    else:
        lists = [value]
    return next((it for it in lists if isinstance(it, list) and any(map(is_message, it))), None)


def episode_id(stem: str, transcript: Any) -> str:
    if isinstance(transcript, dict):
        transcript = {k: v for k, v in transcript.items() if not k.startswith(_ANSWER_KEYS)}
    name = as_typed_name(stem.replace(RESERVED_PREFIX, "deedlog-"), 200) or "transcript"
    return f"{name}-{_digest(transcript, 12)}"


def transcript_events(stem: str, transcript: Any) -> list[Fields]:
    wrapper = transcript if isinstance(transcript, dict) else {}
    given = messages_in(transcript) or []
    messages = {n: read_message(each) for n, each in enumerate(given) if is_message(each)}
    chat = _Chat()
    for number, message in messages.items():
        chat.add(f"m{number}", message)
    start = _start(wrapper, list(messages.values()), dropped=len(given) - len(messages))
    episode = {"episode": episode_id(stem, transcript)}
    events = (start, *chat.events, _end(wrapper, chat.answer))
    return [episode | _present(event) for event in events]


class _Chat:
    def __init__(self) -> None:
        self.events: list[Fields] = []
        self.answer: str | None = None
        # The calls that await a result. Ids get reused, so the latest open one is meant.
        self._open: dict[str | None, list[Fields]] = defaultdict(list)
        self._results: list[str] = []  # the results since anyone last spoke
        self._last: Message | None = None  # the last thing that anyone said
        self._coder: Message | None = None  # the last message with code that has not been run

    def add(self, id: str, message: Message) -> None:
        event: Fields = {"id": id, "type": "message", "agent": message.speaker}
        event |= {"time": message.time, "usage": message.usage, "inferred": []}
        self.events.append(event)
        if message.results:
            self._add_results(event, message)
            self._results.append(id)
            return
        if len(self._results) > 1:  # order alone would link only the last of parallel calls
            event["parents"] = self._results
            event["inferred"].append("parents")
        self._results = []
        if _EXIT_CODE.match(message.text) or _TERMINAL.fullmatch(message.speaker):
            self._add_execution(event, message)
        else:
            self._add_speech(event, message)

    def _add_speech(self, event: Fields, message: Message) -> None:
        event |= {"name": message.aside, "to": [message.to] if message.to else None}
        extras = _present({"role": message.role, "attachments": message.attachments})
        event["data"] = {"text": message.text} | extras
        if message.speaker.lower() in PEOPLE:
            event["kind"] = "person"
        elif message.text and not _is_instruction(message):
            self.answer = message.text
        self._last = message
        self._coder = message if "```" in message.text else self._coder
        for number, call in enumerate(message.calls):
            step = {"id": f"{event['id']}.{number}", "type": "tool", "agent": message.speaker}
            # Until a result comes, the output is evidence that the transcript lacks.
            called: Fields = {"name": call.name, "parents": [event["id"]], "dropped": 1}
            self.events.append(step | called | {"data": {"input": call.input}})
            self._open[call.id].append(self.events[-1])

    def _add_results(self, event: Fields, message: Message) -> None:
        calls = [(self._take_call(result), result) for result in message.results]
        for call, result in calls:
            if call is not None:
                _finish(call, result)
                call |= {"dropped": None, "time": message.time}
        answered = [call for call, _ in calls if call is not None]
        if answered or len(calls) > 1:
            texts = [as_text(result.output) for result in message.results]
            text = "\n".join(filter(None, [*texts, message.text])) if message.role != "tool" else ""
            event |= {"name": "tool result", "parents": [call["id"] for call in answered] or None}
            event["agent"] = answered[0]["agent"] if answered else message.speaker
            event["data"] = {"text": text or "\n".join(texts), "role": "tool"}
        else:  # a result whose call is not in the transcript is the only trace of that call
            self._as_tool(event, message.results[0].name, self._last)
            _finish(event, message.results[0])

    def _take_call(self, result: ToolResult) -> Fields | None:
        waiting = self._open[result.id]
        if result.id is None and not waiting:
            waiting = next((calls for calls in reversed(self._open.values()) if calls), [])
        if not waiting:
            return None
        # Calls of one message that share an id, or have none, are answered in their order.
        together = [call for call in waiting[-64:] if call["parents"] == waiting[-1]["parents"]]
        call = next((each for each in together if each["name"] == result.name), together[0])
        waiting.remove(call)
        if not waiting:
            self._open.pop(result.id, None)
        return call

    def _add_execution(self, event: Fields, message: Message) -> None:
        """A code executor's turn is a tool call by the agent whose code it ran."""
        exited = _EXIT_CODE.match(message.text)
        author = (self._coder if exited else None) or self._last
        self._as_tool(event, message.speaker, author)
        code = author.text.split("```")[1::2] if author else []
        event["data"] = {"input": "\n".join(f"```{it}```" for it in code), "output": message.text}
        self._coder = None
        if exited and int(exited[1]):
            raised = _EXCEPTION.findall(message.text)
            event |= {"status": "error", "error_type": raised[-1] if raised else "exit code"}

    def _as_tool(self, event: Fields, name: str | None, caller: Message | None) -> None:
        event |= {"type": "tool", "name": name, "data": {}}
        if caller:
            event["agent"] = caller.speaker
            event["inferred"].append("agent")


def _finish(call: Fields, result: ToolResult) -> None:
    call["data"]["output"] = "" if result.output is None else result.output
    if result.failed or (result.failed is None and reads_as_error(result.output)):
        call["data"]["error"] = text = as_text(result.output)
        call |= {"status": "error", "error_type": error_kind(text)}
        if result.failed is None:
            call.setdefault("inferred", []).append("status")


def _start(wrapper: Fields, messages: Sequence[Message], dropped: int) -> Fields:
    spoken = [each for each in messages if each.text.strip() and not _is_instruction(each)]
    asked = (each for each in spoken if each.role in PEOPLE or each.speaker.lower() in PEOPLE)
    # Where all speakers have names, the chat's roles say only whose view it is.
    first = spoken[0] if spoken and spoken[0].is_named else next(asked, None)
    goals = (*map(wrapper.get, ("question", "goal")), first and first.text, wrapper.get("task"))
    goal = next((each for each in goals if isinstance(each, str) and each.strip()), None)
    start: Fields = {"id": "start", "type": "episode.started", "dropped": dropped or None}
    task = as_typed_name(wrapper.get("task_id", wrapper.get("question_ID")), 200)
    match wrapper:
        case {"info": {"task": {"actions": list(actions)} as reference}}:
            names = [as_typed_name(each.get("name")) for each in actions if isinstance(each, dict)]
            start["optimal_steps"] = len(actions)
            start["steps"] = names if len(names) == len(actions) and all(names) else None
            # Each of a benchmark's domains numbers its tasks from 0.
            task = task and f"task-{task}-{_digest(reference, 6)}"
    return start | {"task": task, "data": _present({"goal": goal})}


def _end(wrapper: Fields, answer: str | None) -> Fields:
    said = (str(wrapper.get(key)).strip().lower() for key in _VERDICT_KEYS)
    verdict = next((_VERDICTS[each] for each in said if each in _VERDICTS), None)
    score = _number(wrapper.get("reward"))
    if verdict is None and score is not None:
        verdict = score > 1 - 1e-6
    return {
        "id": "end",
        "type": "episode.ended",
        "status": None if verdict is None else "ok" if verdict else "error",
        "score": score,
        "data": _present({"output": answer}),
    }


def _number(value: object) -> float | None:
    try:
        number = float(value if isinstance(value, bool) else str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _is_instruction(message: Message) -> bool:
    return message.role in INSTRUCTIONS or message.speaker.lower() in INSTRUCTIONS


def _present(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _digest(value: Any, length: int) -> str:
    return sha256(strictjson.fingerprint(value)).hexdigest()[:length]
