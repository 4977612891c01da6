"""Turns a transcript into one episode.

Message `n` becomes event `m<n>`, and its `k`-th tool call `m<n>.<k>`. A transcript states only that
a call belongs to its message and a result to its call, so no other event has `parents`. Whatever is
guessed is named in `inferred`, and whatever is not understood in the end's `unread`.
"""

import re
from dataclasses import replace

from deedlog.answers.episodes import Unread
from deedlog_models.episodes.model import STOPPED
from deedlog_models.packets.customer import GOAL_IS_STATED
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.approvals import with_refusals
from deedlog_services.formats.messages.message import (
    PEOPLE,
    Fields,
    Message,
    ToolCall,
    ToolResult,
    Transcript,
    member,
)
from deedlog_services.formats.messages.pairing import Spot, halt_of, has_failed, pair
from deedlog_services.formats.messages.speakers import with_one_spelling
from deedlog_services.formats.payloads import as_text, failure_in, failure_kind
from deedlog_services.formats.tokens import CACHED, billed
from deedlog_services.formats.tools import ASKING, FINISHING, final_answer, receiver_of
from deedlog_services.formats.unread import listed

# How AutoGen's code executors, old and new, report a run, and what they are usually called.
_EXIT_CODE = re.compile(r"\s*(?:exitcode: |The script ran, then exited with \D{0,40}?)(-?\d{1,9})")
_TERMINAL = re.compile(r"(?:computer|code)[ _-]?(?:terminal|executor)|terminal", re.IGNORECASE)
_EXCEPTION = re.compile(r"^(?:\w+\.)*([A-Z]\w{0,60}(?:Error|Exception))\b", re.MULTILINE)


def transcript_events(episode: str, transcript: Transcript) -> list[Fields]:
    """Build the episode's events: a start, the steps of each message, and an end."""
    transcript = replace(transcript, messages=with_refusals(with_one_spelling(transcript.messages)))
    chat = _StepBuilder(transcript)
    for number, message in enumerate(transcript.messages):
        if message:
            chat.add(number, message)
    events = (_start(transcript), *chat.events, _end(transcript, chat))
    return [{"episode": episode} | _without_empty(event) for event in events]


class _StepBuilder:
    """Builds the steps of a transcript, one message at a time, and tracks its final answer."""

    def __init__(self, transcript: Transcript) -> None:
        self.events: list[Fields] = []
        self.answer: str | None = None
        self._is_preamble = False  # whether a tool was called since the answer was said
        self._has_reply = False  # whether a person has spoken since, so that it ended a turn
        self.unread = list(transcript.unread)
        self._pairs = pair(transcript.messages)
        self._speakers = {
            message.speaker for message in transcript.messages if message and message.is_named
        }
        self._calls: dict[Spot, Fields] = {}
        self._results: list[str] = []  # the results since anyone last spoke
        self._reasoning: list[str] = []  # reasoning that came alone, kept for the next speech
        self._last: Message | None = None  # the last thing that anyone said
        self._pending_code: Message | None = (
            None  # the last message with code that has not been run
        )

    def add(self, number: int, message: Message) -> None:
        self.unread += ((number, what) for what in message.unread)
        self._reasoning += filter(None, [message.reasoning])
        has_body = message.text or message.calls or message.results or message.attachments
        if message.reasoning and not (has_body or message.usage):
            return
        event: Fields = {"id": f"m{number}", "type": "message", "agent": message.speaker}
        event |= {"time": message.time, "usage": billed(message.usage), "inferred": []}
        event["model"] = message.model
        self.events.append(event)
        if message.results and not message.calls:
            self._add_results(number, event, message)
            self._results.append(event["id"])
            if message.text and message.role == "user":  # said beside the results
                speech: Fields = {"id": f"m{number}.said", "type": "message", "time": message.time}
                speech["agent"] = message.speaker
                self.events.append(speech)
                self._add_speech(number, speech, replace(message, results=[]))
            return
        if len(self._results) > 1:  # order alone would link only the last of parallel calls
            event["parents"] = self._results
            event["inferred"].append("parents")
        self._results = []
        is_run = _EXIT_CODE.match(message.text) or _TERMINAL.fullmatch(message.speaker)
        if is_run and not (message.calls or message.model):
            self._add_execution(event, message)
        else:
            self._add_speech(number, event, message)

    def _add_speech(self, number: int, event: Fields, message: Message) -> None:
        event |= {"name": message.aside, "to": [message.to] if message.to else None}
        extras = {"role": message.role, "attachments": message.attachments}
        extras |= {
            "reasoning": "\n".join(self._reasoning) or None,
            CACHED: message.usage.get(CACHED),
        }
        event["data"], self._reasoning = {"text": message.text} | _without_empty(extras), []
        if message.speaker.lower() in PEOPLE:
            event["kind"] = "person"
            self._has_reply = True
        elif message.is_waiting:
            event["type"] = "x.pause"
        elif message.is_stopped:
            event |= {"status": "error", "error_type": STOPPED}
            self.answer = None if self._is_preamble else self.answer
        elif message.failed:
            event |= {"status": "error", "error_type": message.error_type or "api_error"}
            event["data"]["error"] = message.text
            self.answer = self.answer if self._has_reply and not self._is_preamble else None
        elif message.text and not message.is_instruction:
            last = self._last
            goes_on = message.is_chunk and last and last.is_chunk and last.text and not last.calls
            self.answer = f"{self.answer or ''}{message.text}" if goes_on else message.text
            self._is_preamble = self._has_reply = False
        self._last = message
        self._pending_code = message if "```" in message.text else self._pending_code
        for position, call in enumerate(message.calls):
            step = {
                "id": f"{event['id']}.{position}",
                "agent": message.speaker,
                "parents": [event["id"]],
            }
            step |= _persons_call(call) if event.get("kind") else self._call(number, call)
            self._calls[number, position] = step
            self.events.append(self._calls[number, position])
        self._answer_calls(number, message)

    def _call(self, number: int, call: ToolCall) -> Fields:
        if call.name is None:
            self.unread.append((number, "the name of a tool call"))
        self._is_preamble = call.name not in FINISHING
        if call.name in FINISHING:
            self.answer = final_answer(call.input) or self.answer
            return {
                "type": "message",
                "name": call.name,
                "data": {"text": final_answer(call.input)},
            }
        data = {"input": call.input}
        if receiver := receiver_of(call.name, call.input, self._speakers):
            how = "transfer" if receiver.is_transfer else "delegate"
            return {"type": "delegation", "name": how, "to": [receiver.agent], "data": data}
        if call.name in ASKING:
            return {"type": "x.pause", "name": call.name, "data": data}
        # Until a result comes, the output is evidence that the transcript lacks.
        return {"type": "tool", "name": call.name, "dropped": 1, "data": data}

    def _add_results(self, number: int, event: Fields, message: Message) -> None:
        if len(message.results) == 1 and not self._pairs[number, 0]:
            # A result whose call is not in the transcript is the only trace of that call.
            self._as_tool(event, message.results[0].name, self._last)
            return _record_result(event, message.results[0])
        answered = self._answer_calls(number, message)
        self.events += [self.events.pop(self.events.index(event, -len(message.results) - 1))]
        texts = [as_text(result.output) for result in message.results]
        aside = "" if message.role == "user" else message.text
        text = "\n".join(filter(None, [*texts, aside])) if message.role != "tool" else ""
        event |= {"name": "tool result", "parents": [call["id"] for call in answered][:200] or None}
        event["agent"] = answered[0]["agent"] if answered else message.speaker
        event["data"] = {"text": text or "\n".join(texts), "role": "tool"}

    def _answer_calls(self, number: int, message: Message) -> list[Fields]:
        """Give each result to its call, and return the steps that they belong to."""
        answered: list[Fields] = []
        for position, result in enumerate(message.results):
            step: Fields = {
                "id": f"m{number}.r{position}",
                "agent": message.speaker,
                "inferred": [],
            }
            match self._pairs[number, position]:
                case tuple(call):
                    step = self._resumed(call, step["id"])
                    step |= {"dropped": None, "time": message.time}
                case []:
                    self.events.append(self._as_tool(step, result.name, self._last))
                case calls if has_failed(result):
                    ids = [self._calls[spot]["id"] for spot in calls]
                    self.unread.append((number, f"which of the calls {', '.join(ids[:9])} failed"))
                    step |= {
                        "type": "x.failure",
                        "agent": self._calls[calls[0]]["agent"],
                        "data": {},
                    }
                    self.events.append(step := step | {"parents": ids, "inferred": ["parents"]})
                case calls:
                    answered += (self._calls[spot] for spot in calls)
                    continue
            if step["type"] != "message":
                _record_result(step, result)
            elif step.get("kind") == "person":
                step["data"]["output"] = result.output
            answered.append(step)
        return list({owner["id"]: owner for owner in answered}.values())

    def _resumed(self, call: Spot, id: str) -> Fields:
        """The step that takes a call's result. After a wait, that is a new one with this id."""
        step = self._calls[call]
        if step["type"] == "x.pause" and step["name"] not in ASKING:
            data = {"input": step["data"]["input"]}
            step = step | {"id": id, "type": "tool", "parents": [step["id"]], "data": data}
            self._calls[call] = step
            self.events.append(step)
        return step

    def _add_execution(self, event: Fields, message: Message) -> None:
        """A code executor's turn is a tool call by the agent whose code it ran."""
        exited = _EXIT_CODE.match(message.text)
        author = (self._pending_code if exited else None) or self._last
        self._as_tool(event, message.speaker, author)
        code = author.text.split("```")[1::2] if author else []
        event["data"] = {
            "input": "\n".join(f"```{block}```" for block in code),
            "output": message.text,
        }
        self._pending_code = None
        if exited and int(exited[1]):
            raised = _EXCEPTION.findall(message.text)
            event |= {"status": "error", "error_type": raised[-1] if raised else "exit code"}

    def _as_tool(self, event: Fields, name: str | None, caller: Message | None) -> Fields:
        event |= {"type": "tool", "name": name, "data": {}}
        if caller:
            event["agent"] = caller.speaker
            event["inferred"].append("agent")
        return event


def _persons_call(call: ToolCall) -> Fields:
    """What a person runs is no agent's action, so it can neither fail nor recover a failure."""
    data = {"text": as_text(call.input), "role": "user"}
    return {"type": "message", "kind": "person", "name": call.name, "data": data}


def _record_result(call: Fields, result: ToolResult) -> None:
    """Record a result's output, and any failure, on the event of its call."""
    if call["type"] != "delegation":  # a delegate's answer is its own message, and comes later
        call["data"]["output"] = "" if result.output is None else result.output
    if (halt := halt_of(result)) == WAITING:
        call["type"] = "x.pause" if call["type"] == "tool" else call["type"]
    elif has_failed(result, call.get("name")):
        call["data"]["error"] = as_text(result.output)
        call |= {"status": "error", "error_type": halt or failure_kind(result.output)}
        if not (result.failed or result.halt or failure_in(result.output) == "stated"):
            call.setdefault("inferred", []).append("status")


def _start(transcript: Transcript) -> Fields:
    spoken = [
        message
        for message in transcript.messages
        if message and message.text.strip() and not message.is_instruction
    ]
    asked = (
        message for message in spoken if message.role in PEOPLE or message.speaker.lower() in PEOPLE
    )
    # Where all speakers have names, the chat's roles say only whose view it is.
    first = spoken[0] if spoken and spoken[0].is_named else next(asked, None)
    goals = (transcript.goal, first and first.text, member(transcript.source).get("task"))
    goal = next((text for text in goals if isinstance(text, str) and text.strip()), None)
    start: Fields = {"id": "start", "type": "episode.started", "task": transcript.task}
    if (reference := transcript.reference) is not None:
        start |= {"optimal_steps": len(reference), "steps": reference if all(reference) else None}
    is_stated = bool(goal) and goal == member(transcript.source).get("goal")
    data = {"goal": goal, GOAL_IS_STATED: is_stated or None}
    data = _without_empty(data | {"instructions": transcript.instructions})
    return start | {"dropped": len(transcript.unreadable) or None, "data": data}


def _end(transcript: Transcript, chat: _StepBuilder) -> Fields:
    verdict, score = transcript.succeeded, transcript.score
    if verdict is None and score is not None and score < 1 + 1e-6:  # more is on an unknown scale
        verdict = score > 1 - 1e-6
    gaps = [*chat.unread, *((number, "the whole of it") for number in transcript.unreadable)]
    unread = [Unread(where=f"message {number}", what=what) for number, what in sorted(gaps)]
    return {
        "id": "end",
        "type": "episode.ended",
        "status": None if verdict is None else "ok" if verdict else "error",
        "score": score,
        "usage": billed(transcript.usage),
        "dropped": len(chat.unread) or None,
        "data": _without_empty({"output": chat.answer, "unread": listed(unread)}),
    }


def _without_empty(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
