"""Reads a step's content as plain text, whatever its shape, and tells whose words it holds."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from deedlog_models.episodes.model import EpisodeGraph, Node, is_person

CALLS = ("tool", "retrieval")
HISTORY = "history"  # of a model's call: which earlier prompt its own begins with
_UNSAID = ("input", "role", HISTORY)
COMPLAINTS = ("error", "reason", "output", "text")
_READ_ONLY_NAME = re.compile(
    r"^(?:get|list|search|find|read|fetch|look_?up|query|view|show|describe|check|think|calculate"
    r"|download|browse|retrieve|validate|verify)(?![a-z])|[_.-](?:get|search|read|fetch|lookup)$"
)


def only_looks(name: str | None) -> bool:
    """Whether a tool's name says that it changes nothing."""
    return bool(name and _READ_ONLY_NAME.search(name[:1].lower() + name[1:]))


def text_of(value: Any) -> str:
    """Every string and number within a JSON value, one to a line."""
    return "\n".join(_leaves(value))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    elif value is not None:
        yield str(value)


def is_given(node: Node) -> bool:
    """Whether a step brings the agents something from outside: a person's words, their
    instructions, or a transcript's copy of a tool's result."""
    return is_person(node) or node.data.get("role") in ("system", "developer", "tool")


def said(node: Node) -> str:
    """What the agent itself wrote in this step."""
    if node.event.type in CALLS:
        return text_of(node.data.get("input"))
    return text_of([value for key, value in node.data.items() if key not in _UNSAID])


def repeated(data: Mapping[str, Any]) -> tuple[str, int]:
    """The event whose whole prompt goes before this `input`, and how many messages that has."""
    match data.get(HISTORY), data.get("input"):
        case {"of": str(id), "messages": int(count)}, list() if 0 < count <= 100_000:
            return id, count
    return "", 0


def with_history(episode: EpisodeGraph, data: dict[str, Any]) -> dict[str, Any]:
    """A model call's content with its whole prompt as `input`.

    Earlier prompts that `history` refers to are put in front, as far back as they are on record.
    """
    parts, seen, oldest = [data.get("input")], set[str](), data
    while (id := repeated(oldest)[0]) and id not in seen and (node := episode.node(id)):
        if not isinstance(node.data.get("input"), list):
            break
        seen.add(id)
        parts.append((oldest := node.data)["input"])
    if not seen:
        return data
    rest = {key: value for key, value in data.items() if key != HISTORY}
    rest |= {HISTORY: oldest[HISTORY]} if HISTORY in oldest else {}
    return rest | {"input": [message for part in reversed(parts) for message in part or ()]}


def final_answer(episode: EpisodeGraph) -> tuple[Node | None, str]:
    """The episode's answer, with the event that holds it.

    That is the end's output, or else the text of the last message or decision of an agent.
    """
    if episode.end and (text := text_of(episode.end.data.get("output"))):
        return episode.end, text
    for step in reversed(episode.steps):
        is_spoken = step.event.type in ("message", "decision") and not is_given(step)
        if is_spoken and (text := text_of(step.data.get("text"))).strip():
            return step, text
    return None, ""


def complaint(node: Node) -> str:
    """What a failed step says of its failure."""
    return complaint_in(node.data)


def complaint_in(data: dict[str, Any]) -> str:
    """The text of the first field of `COMPLAINTS` that this content fills, or an empty string."""
    return next((text for key in COMPLAINTS if (text := text_of(data.get(key)))), "")
