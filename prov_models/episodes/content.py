"""A step's content as plain text, whatever its shape, and whose words they are."""

import re
from collections.abc import Iterator
from typing import Any

from prov_models.episodes.model import EpisodeGraph, Node, is_person

CALLS = ("tool", "retrieval")
COMPLAINTS = ("error", "reason", "output", "text")
_LOOKS = re.compile(
    r"^(?:get|list|search|find|read|fetch|look_?up|query|view|show|describe|check|think|calculate"
    r"|download|browse|retrieve|validate|verify)(?![a-z])|[_.-](?:get|search|read|fetch|lookup)$"
)


def only_looks(name: str | None) -> bool:
    """Whether a tool's name says that it changes nothing."""
    return bool(name and _LOOKS.search(name[:1].lower() + name[1:]))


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
    return text_of([value for key, value in node.data.items() if key not in ("input", "role")])


def final_answer(episode: EpisodeGraph) -> tuple[Node | None, str]:
    """What the end gives as its output, or else the last that an agent said or decided."""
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
    return next((text for key in COMPLAINTS if (text := text_of(data.get(key)))), "")
