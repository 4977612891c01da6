"""Reads a list of chat messages, bare or wrapped in a data set's object, such as tau-bench's.

Only the wrapper's members named here are read, so a data set's answers never reach an event.
"""

import math
from collections.abc import Callable
from typing import Any

from deedlog_services.formats.messages.chats import is_message, read_message
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    Transcript,
    first_of,
    member,
    objects,
)
from deedlog_services.formats.messages.naming import digest
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.tokens import usage_in
from deedlog_services.formats.tools import TRANSFER

_LISTS = ("messages", "traj", "history", "chat_history", "conversation", "conversations")
_LISTS_OF_APIS = ("contents", "items", "input", "output")
_VERDICT_KEYS = ("is_correct", "is_corrected", "success")
_VERDICTS = {"true": True, "1": True, "false": False, "0": False}
is_line = is_message


def read(value: Any) -> list[Transcript] | None:
    """Read the run in `value`, or each run of tau2-bench's results; None if it has no messages."""
    match value:
        case {"simulations": list(runs)}:  # tau2-bench's results
            return [
                simulation
                for run in runs
                for simulation in read(run) or [Transcript(run, [None], unreadable=[0])]
            ]
        case {"episode": _, "id": _, "type": _}:
            return None
    return (
        [_with_handoff_speakers(transcript(value, given))]
        if (given := messages_in(value))
        else None
    )


def _with_handoff_speakers(found: Transcript) -> Transcript:
    """Name the speakers after a handoff.

    The OpenAI Agents SDK names an agent only in the result of the call that hands over to it.
    """
    agent = None
    transfers: set[str | None] = set()
    for message in filter(None, found.messages):
        if agent and message.role == "assistant" and not message.is_named:
            message.speaker, message.is_named = agent, True
        transfers |= {call.id for call in message.calls if TRANSFER.fullmatch(call.name or "")}
        for result in (answer for answer in message.results if answer.id in transfers):
            agent = as_typed_name(member(parsed(result.output)).get("assistant")) or agent
    return found


def messages_in(value: Any) -> list[Any] | None:
    """The list of messages that `value` is or holds, or None if there is no such list."""
    lists = [value.get(key) for key in (*_LISTS, *_LISTS_OF_APIS)] if member(value) else [value]
    found = next(
        (items for items in lists if isinstance(items, list) and any(map(is_message, items))), None
    )
    if found and found is member(value).get("input"):  # a request, with its response
        return [*value["input"], *objects(value.get("output"))]
    return found


def transcript(
    source: Any,
    given: list[Any],
    reader: Callable[[Fields], Message | None] = read_message,
    is_known: Callable[[Any], bool] = is_message,
) -> Transcript:
    """Build a transcript from the messages `given`, with the goal, task and outcome in `source`.

    `reader` converts each value that `is_known` accepts. The others are listed as unreadable.
    """
    wrapper = member(source)
    found = Transcript(source, [reader(item) if is_known(item) else None for item in given])
    found.unreadable = [number for number, item in enumerate(given) if not is_known(item)]
    goals = [*map(wrapper.get, ("question", "goal"))]
    goals += [wrapper.get("input")] if given is wrapper.get("output") else []
    found.goal = next((goal for goal in goals if isinstance(goal, str) and goal.strip()), None)
    found.instructions = first_of(wrapper, "system", "instructions", "systemInstruction")
    found.task = as_typed_name(wrapper.get("task_id", wrapper.get("question_ID")), 200)
    if isinstance(actions := (task := member(wrapper, "info", "task")).get("actions"), list):
        found.reference = [as_typed_name(member(action).get("name")) for action in actions]
        # Each of a benchmark's domains numbers its tasks from 0.
        found.task = found.task and f"task-{found.task}-{digest(task, 6)}"
    verdicts = (str(wrapper.get(key)).strip().lower() for key in _VERDICT_KEYS)
    found.succeeded = next(
        (_VERDICTS[verdict] for verdict in verdicts if verdict in _VERDICTS), None
    )
    found.score = number(wrapper.get("reward", member(wrapper, "reward_info").get("reward")))
    found.usage = usage_in(first_of(wrapper, "usage", "usageMetadata"))
    return found


def number(value: object) -> float | None:
    """The value as a finite float, or None if it is not one."""
    try:
        figure = float(value if isinstance(value, bool) else str(value))
    except ValueError:
        return None
    return figure if math.isfinite(figure) else None
