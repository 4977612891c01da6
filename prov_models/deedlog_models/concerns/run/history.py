"""Reads an episode's steps as moves, and keeps what the checks ask about them."""

import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from deedlog_models.concerns.run.authors import in_request
from deedlog_models.concerns.run.moves import RunCall, RunMove, Speech
from deedlog_models.concerns.run.passages import Author, RunPassage
from deedlog_models.episodes.content import CALLS
from deedlog_models.episodes.model import PEOPLE, Node, is_person
from deedlog_models.values.flow import ValueFlow
from deedlog_models.values.texts import Mention, TextLeaf, texts

Placed = TypeVar("Placed", bound=RunMove | RunPassage)
Part = TypeVar("Part")

_MAX_SOURCES = 100
_INSTRUCTORS = ("system", "developer")
_NOT_SPOKEN = ("tool", "call", "reason", "think", "thought", "function", "arg")


class HeldValue(NamedTuple):
    """A value in a passage."""

    passage: RunPassage
    value: Mention


def before(items: Sequence[Placed], position: int) -> Sequence[Placed]:
    """Of moves or passages in order, those that come before a position."""
    return items[: bisect_left(items, position, key=lambda item: item.position)]


def after(items: Sequence[Placed], position: int, until: float = float("inf")) -> Sequence[Placed]:
    """Of moves or passages in order, those that come after a position, and before `until`."""
    start = bisect_right(items, position, key=lambda item: item.position)
    return items[start : bisect_left(items, until, key=lambda item: item.position)]


class RunHistory:
    """One run, as far as it has come.

    `given` holds the texts that came from no call: the person's, the instructions, and briefs.
    `has_gaps` means that the run may have made calls that the record does not show.
    `upstream` gives the history of another episode, and `flow` the flow of this one's values.
    """

    def __init__(
        self,
        nodes: Iterable[Node],
        flow: Callable[[], ValueFlow],
        upstream: Callable[[str], "RunHistory"],
        *,
        has_ended: bool,
    ) -> None:
        self.flow, self.upstream, self.has_ended = flow, upstream, has_ended
        self.moves: list[RunMove] = []
        self.given: list[RunPassage] = []
        self.has_gaps = False
        self._parts: dict[Callable[..., Any], Any] = {}
        self._texts_read: set[str] = set()
        self._prompts: dict[str | None, list[Any]] = {}
        self._first_agent: str | None = None
        ordered = sorted(nodes, key=lambda node: node.event.type != "episode.started")
        self._acting = {node.event.agent for node in ordered if node.is_step}
        for position, node in enumerate(ordered):
            self._read(node, 2 * position + 1)  # a step's prompt has the position before it
        self.calls = [move for move in self.moves if isinstance(move, RunCall)]
        self.speeches = [move for move in self.moves if isinstance(move, Speech)]
        self.requests = [passage for passage in self.given if passage.author == "person"]
        self._mark_answers()

    def part(self, compute: Callable[["RunHistory"], Part]) -> Part:
        """Something that a check works out about the whole run, once for all of its steps."""
        if compute not in self._parts:
            self._parts[compute] = compute(self)
        part: Part = self._parts[compute]
        return part

    @cached_property
    def changes(self) -> list[RunCall]:
        return [call for call in self.calls if call.is_change]

    @cached_property
    def received(self) -> list[RunPassage]:
        """All that the agents read, in order."""
        results = (passage for call in self.calls for passage in call.result)
        return sorted([*self.given, *results], key=lambda passage: passage.position)

    @cached_property
    def lacks_results(self) -> bool:
        """Whether a part of what the calls gave the agents is erased, cut or was never recorded."""
        return any(
            call.node.is_partly_missing or (call.is_look and call.succeeded and not call.has_result)
            for call in self.calls
        )

    @cached_property
    def call_at(self) -> dict[int, RunCall]:
        return {call.position: call for call in self.calls}

    @cached_property
    def _holders(self) -> dict[str, list[HeldValue]]:
        holders = defaultdict(list)
        for passage in self.received:
            for value in passage.mentions:
                for key in (*value.spelt.keys, *value.spelt.parts):
                    holders[key].append(HeldValue(passage, value))
        return holders

    def sources(self, value: Mention, position: int) -> list[HeldValue]:
        """Where the agents had read a value before a position, in any spelling."""
        spellings = (*value.spelt.keys, *value.spelt.completes)
        return next(filter(None, (self.read_as(key, position) for key in spellings)), [])

    def read_as(self, key: str, position: int) -> list[HeldValue]:
        """The first places where the agents had read the value with this key before a position."""
        held = self._holders.get(key, [])[:_MAX_SOURCES]
        return held[: bisect_left(held, position, key=lambda found: found.passage.position)]

    @cached_property
    def users(self) -> dict[str, list[RunMove]]:
        """For each value's key, the moves that put it out."""
        users = defaultdict(list)
        for move in self.moves:
            for key in move.keys:
                users[key].append(move)
        return dict(users)

    def _read(self, node: Node, position: int) -> None:
        event, data = node.event, node.data
        self.has_gaps |= bool(node.missing or event.dropped) or (
            node.is_step and node.record.content is None
        )
        role = data.get("role")
        if event.type == "episode.started":
            self._give(node, position, texts(data.get("goal"), "goal"), "person")
            self._give(node, position, texts(data.get("context"), "context"), "record")
        elif event.type in (*CALLS, "memory"):
            self.moves.append(RunCall(node, position))
        elif role in _INSTRUCTORS or (event.type == "message" and event.agent in _INSTRUCTORS):
            self._give(node, position, texts(data.get("text"), "text"), "instruction")
        elif role == "tool" or event.type in ("agent.declared", "policy"):
            return
        elif is_person(node) or event.agent in PEOPLE or event.type == "review":
            name = "reason" if event.type == "review" else "text"
            is_said_in_run = event.type != "review" or event.name == "approval"
            self._give(
                node, position, texts(data.get(name), name) if is_said_in_run else (), "person"
            )
        else:
            self._first_agent = self._first_agent or event.agent
            if event.type == "model":
                self._read_prompt(node, position - 1)
            self._speak(node, position)
            if event.type == "delegation" and self._acting.isdisjoint(event.to or ()):
                self.moves.append(RunCall(node, position))  # the work was done out of sight

    def _give(self, node: Node, position: int, leaves: Iterable[TextLeaf], author: Author) -> None:
        for leaf in leaves:
            is_new = leaf.text not in self._texts_read
            self._texts_read.add(leaf.text)
            if author == "person" and (is_new or self._is_new_turn(node)):
                self.given += [
                    RunPassage(node, part, position, by) for part, by in in_request(leaf)
                ]
            elif is_new or author == "brief":
                self.given.append(RunPassage(node, leaf, position, author))

    def _is_new_turn(self, node: Node) -> bool:
        """Whether a person says this anew. A prompt, or a run's first message, repeats the goal."""
        return node.event.type != "model" and bool(self.moves)

    def _read_prompt(self, node: Node, position: int) -> None:
        """Read what a prompt adds. Only the first agent's prompts hold the person's own turns."""
        agent, prompt = node.event.agent, node.data.get("input")
        instructions = texts(node.data.get("instructions"), "instructions", framed=True)
        self._give(node, position, instructions, "instruction")
        if not isinstance(prompt, list):
            self._give(node, position, texts(prompt, "input", framed=True), "brief")
            return
        is_first, earlier = not self.moves and not self._prompts, self._prompts.get(agent, [])
        self._prompts[agent] = prompt
        for at, message in enumerate(prompt):
            role = message.get("role") if isinstance(message, dict) else None
            if earlier[at : at + 1] == [message]:
                continue
            leaves = texts(message, "input", at, framed=True)
            if role in _INSTRUCTORS:
                self._give(node, position, leaves, "instruction")
            elif role in PEOPLE:
                spoken = (leaf for leaf in leaves if _is_spoken(node.data, leaf))
                self._give(
                    node, position, spoken, "person" if agent == self._first_agent else "brief"
                )
            elif is_first:  # an earlier part of the conversation, whose calls are not on record
                self.has_gaps = True
                self._give(node, position, leaves, "brief")

    def _speak(self, node: Node, position: int) -> None:
        is_end = node.event.type == "episode.ended"
        name = "output" if is_end or node.event.type == "model" else "text"
        name = "input" if node.event.type == "delegation" and name not in node.data else name
        leaves = [
            leaf
            for leaf in texts(node.data.get(name), name, framed=True)
            if leaf.text.strip() and _is_spoken(node.data, leaf)
        ]
        leaves = list(dict.fromkeys(map(_with_its_tables, leaves)))
        if is_end and (not self.moves or all(leaf.text in self._texts_read for leaf in leaves)):
            return
        self._texts_read.update(leaf.text for leaf in leaves)
        if leaves:
            speaker = self.moves[-1].node if is_end and not node.event.agent else node
            words = [RunPassage(node, leaf, position, "agent") for leaf in leaves]
            self.moves.append(Speech(speaker, position, words))

    def _mark_answers(self) -> None:
        turns = [passage.position for passage in self.requests]
        for move, following in zip(self.moves, [*self.moves[1:], None], strict=False):
            if isinstance(move, Speech):
                move.is_answer = following is None or bisect_left(
                    turns, move.position
                ) < bisect_left(turns, following.position)

    def end_of_turn(self, position: int) -> int:
        """The position at which the person next speaks, or one past the end of the run."""
        later = bisect_right(self.requests, position, key=lambda request: request.position)
        return self.requests[later].position if later < len(self.requests) else sys.maxsize


def is_act(move: RunMove) -> bool:
    """Whether a move has an effect outside the run: a change, or an answer to the person."""
    return (
        move.is_change if isinstance(move, RunCall) else isinstance(move, Speech) and move.is_answer
    )


def _with_its_tables(leaf: TextLeaf) -> TextLeaf:
    """The whole text of which a leaf may be a cell. A table's row is read as a sentence."""
    if leaf.whole.lstrip()[:1] in ("{", "[", '"'):
        return leaf
    return TextLeaf(leaf.whole, leaf.at, leaf.whole, "text", ("text",))


def _is_spoken(data: Any, leaf: TextLeaf) -> bool:
    """Whether a text in a message is its words, and not reasoning, a tool call or a result."""
    for part in leaf.path:
        kind = str(data.get("type", "")) if isinstance(data, dict) else ""
        if any(word in kind or str(part).startswith(word) for word in _NOT_SPOKEN):
            return False
        data = None if isinstance(data, str) or data is None else data[part]
    return True
