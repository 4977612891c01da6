"""Reads a step's content as plain text, whatever its shape, and tells whose words it holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from deedlog_models.episodes.model import EpisodeGraph, Node, is_person

CALLS = ("tool", "retrieval")
HISTORY = "history"  # of a model's call: which earlier prompt its own begins with
_UNSAID = ("input", "role", HISTORY)
COMPLAINTS = ("error", "reason", "output", "text")
# How the browsing agents of AutoGen, Magentic-One and smolagents introduce a page.
_PAGE = re.compile(r"screenshot of \[|The viewport shows \d|^Viewport position: ", re.MULTILINE)
_PAGE_HEADER_CHARACTERS = 4000
_ASIDES = ("thought", "termination condition")  # as Magentic-One labels them
_STOP_WORD = re.compile(
    r"[*`\"'#<\[]{0,3}\b(?:TERMINATE|TASK[ _](?:COMPLETED?|DONE)|END_OF_TURN)\b[*`\"'#>\].!]{0,4}\Z"
)
_STATED_ANSWER = re.compile(r"^[#*\s]{0,8}final answer\**:[*\s]{0,8}(\S.*)", re.I | re.MULTILINE)
_ANNOUNCEMENT = re.compile(
    r"(?:^|[.!:] |\n)(?:(?:Next|Now|First),? )?(?:I will|I['’]ll|[Ll]et['’]s|[Ll]et me)"
    r" (?:now |next )?(?:proceed|verify|check|search|visit|start|begin|try|look|run|perform)\b"
)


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


def is_aside(node: Node) -> bool:
    """Whether a message is a note that its agent made to itself, or its framework's."""
    return node.event.type == "message" and node.event.name in _ASIDES


def shows_page(node: Node) -> bool:
    """Whether a message passes on a page or a file that its agent has opened."""
    text = node.data.get("text") if node.event.type == "message" else None
    return isinstance(text, str) and bool(_PAGE.search(text[:_PAGE_HEADER_CHARACTERS]))


def browsing_agents(nodes: Sequence[Node]) -> set[str | None]:
    """The agents whose browser shows in no call, but only in the pages that they pass on."""
    callers = {node.event.agent for node in nodes if node.event.type in CALLS}
    return {node.event.agent for node in nodes if shows_page(node) and not is_given(node)} - callers


def without_stop_word(text: str) -> str:
    """A message without the word at its end that only tells the framework to stop."""
    text = text.strip()
    stop = _STOP_WORD.search(text, max(0, len(text) - 40))
    return text[: stop.start()].rstrip() if stop else text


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
    """The last thing that the episode said, with the event that holds it.

    That is the end's output, or else the text of the last message or decision of an agent. A stop
    word is left out, and so is what a program printed around a line that states the final answer.
    """
    outputs = [(episode.end, episode.end.data.get("output"))] if episode.end else []
    spoken = ((step, step.data.get("text")) for step in _spoken_last_first(episode))
    for node, content in chain(outputs, spoken):
        if text := without_stop_word(text_of(content)):
            stated = [*_STATED_ANSWER.finditer(text)][-1:]
            is_printed = stated and stated[0][0].lstrip().startswith("FINAL ANSWER")
            return node, stated[0][0].strip() if is_printed else text
    return None, ""


def stated_answer(text: str) -> str | None:
    """What a text gives after the words "final answer", if it has them."""
    stated = _STATED_ANSWER.findall(text)
    return stated[-1].strip() if stated else None


def stopped_midway(episode: EpisodeGraph) -> bool:
    """Whether the last thing said was a part of the work, and no answer: a page, a request to
    another agent, a note to itself, or code or a step that was yet to be run."""
    _, text = final_answer(episode)
    spoken = (step for step in _spoken_last_first(episode) if text and text in said(step))
    if stated_answer(text) or not (step := next(spoken, None)):
        return False
    agents = {other.event.agent for other in episode.steps if not is_given(other)}
    return (
        step.event.agent in browsing_agents(episode.steps)
        or not agents.isdisjoint(step.event.to)
        or is_aside(step)
        or ("```" in text and any(call.index > step.index for call in episode.actions))
        or bool(_ANNOUNCEMENT.search(text.partition("```")[0][-300:]))
    )


def _spoken_last_first(episode: EpisodeGraph) -> Iterator[Node]:
    for step in reversed(episode.steps):
        if step.event.type in ("message", "decision") and not is_given(step):
            yield step


def complaint(node: Node) -> str:
    """What a failed step says of its failure."""
    return complaint_in(node.data)


def complaint_in(data: dict[str, Any]) -> str:
    """The text of the first field of `COMPLAINTS` that this content fills, or an empty string."""
    return next((text for key in COMPLAINTS if (text := text_of(data.get(key)))), "")
