"""Splits a step's content into what it put out, what it received, and what its prompt adds."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from deedlog_models.episodes.content import CALLS, HISTORY, is_given
from deedlog_models.episodes.model import Node, is_person
from deedlog_models.values.texts import TextLeaf, texts

_INSTRUCTION_ROLES = ("system", "developer")
_MEMBERS_NOT_SAID = {
    "model": ("input", "instructions", "error", HISTORY),
    "delegation": ("output",),  # the framework or the other agent wrote the output
    "episode.ended": ("error",),
}


class ReceivedTexts(NamedTuple):
    """Texts that a step received, and whether they were given to it or observed by it."""

    texts: list[TextLeaf]
    how: Literal["given", "observed"]
    is_instruction: bool = False


def said(node: Node) -> list[TextLeaf]:
    """The texts that a step put out: a call's input, or an agent's own words."""
    if node.event.type in CALLS:
        return _members(node, {"input"})
    unsaid = ("role", "cached_tokens", *_MEMBERS_NOT_SAID.get(node.event.type, ()))
    return [] if _only_receives(node) else _members(node, node.data.keys() - {*unsaid})


def got(node: Node) -> ReceivedTexts:
    """The texts that a step received: a call's result, or the content of an event that only brings
    something in, such as a goal, a user's message or a read from memory."""
    role = node.data.get("role")
    if node.event.type in CALLS:
        return ReceivedTexts(_members(node, node.data.keys() - {"input"}), "observed")
    leaves = _members(node, node.data.keys() - {"role"}) if _only_receives(node) else []
    is_result = node.event.type == "memory" or role == "tool"
    return ReceivedTexts(leaves, "observed" if is_result else "given", role in _INSTRUCTION_ROLES)


def shows_request(node: Node) -> bool:
    """Whether an event shows what its run was asked: a goal, a person's words or a prompt."""
    if node.event.type in ("episode.started", "model"):
        return bool(node.data.get("goal") or node.data.get("input"))
    return is_person(node) or node.data.get("role") == "user"


def page(node: Node) -> ReceivedTexts:
    """The message of a browsing agent, as texts that it observed."""
    return ReceivedTexts(_members(node, {"text"}), "observed")


def prompt(node: Node, before: list[object], read: set[str]) -> Iterator[ReceivedTexts]:
    """Yield the lines of a model's instructions and input that are not yet in `read`.

    `before` is the list of messages that the same agent last sent. Most prompts repeat that list
    and add to it, so unchanged messages are skipped. Both `before` and `read` are updated.
    """
    if node.event.type != "model":
        return
    yield ReceivedTexts(_unread(_members(node, {"instructions"}), read), "given", True)
    if not isinstance(messages := node.data.get("input"), list):
        yield ReceivedTexts(_unread(_members(node, {"input"}), read), "given")
        return
    for at, message in enumerate(messages):
        if before[at : at + 1] != [message]:
            role = str(message.get("role")) if isinstance(message, dict) else ""
            new_lines = _unread(list(texts(message, "input", at, framed=True)), read)
            yield ReceivedTexts(
                new_lines, "observed" if "tool" in role else "given", role in _INSTRUCTION_ROLES
            )
    before[:] = messages


def _unread(leaves: list[TextLeaf], read: set[str]) -> list[TextLeaf]:
    new_lines = []
    for text in (leaf for leaf in leaves if leaf.whole not in read):
        for line in text.text.split("\n"):
            if line not in read:
                read.add(line)
                whole = line if text.whole is text.text else text.whole
                new_lines.append(text._replace(text=line, whole=whole))
    read.update(leaf.whole for leaf in leaves)
    return new_lines


def _only_receives(node: Node) -> bool:
    is_reading = node.event.type == "memory" and not node.event.generated
    return is_reading or is_given(node) or node.event.type in ("episode.started", "agent.declared")


def _members(node: Node, names: Collection[str]) -> list[TextLeaf]:
    is_model = node.event.type == "model"
    chosen = ((name, member) for name, member in node.data.items() if name in names)
    return [text for name, member in chosen for text in texts(member, name, framed=is_model)]
