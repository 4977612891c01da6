"""Parts a step's content into what it put out, what came to it, and what its prompt adds."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from deedlog_models.episodes.content import CALLS, HISTORY, is_given
from deedlog_models.episodes.model import Node
from deedlog_models.values.texts import TextLeaf, texts

_INSTRUCTING = ("system", "developer")
_UNSAID = {
    "model": ("input", "instructions", "cached_tokens", "error", HISTORY),
    "delegation": ("output",),  # it is the framework's, or the other agent's
    "episode.ended": ("error",),
}


class ReceivedTexts(NamedTuple):
    texts: list[TextLeaf]
    how: Literal["given", "observed"]
    is_instruction: bool = False


def said(node: Node) -> list[TextLeaf]:
    if node.event.type in CALLS:
        return _members(node, {"input"})
    unsaid = _UNSAID.get(node.event.type, ())
    return [] if _only_gets(node) else _members(node, node.data.keys() - {"role", *unsaid})


def got(node: Node) -> ReceivedTexts:
    role = node.data.get("role")
    if node.event.type in CALLS:
        return ReceivedTexts(_members(node, node.data.keys() - {"input"}), "observed")
    found = _members(node, node.data.keys() - {"role"}) if _only_gets(node) else []
    is_result = node.event.type == "memory" or role == "tool"
    return ReceivedTexts(found, "observed" if is_result else "given", role in _INSTRUCTING)


def prompt(node: Node, before: list[object], read: set[str]) -> Iterator[ReceivedTexts]:
    """The lines of a model's input that are not among `read`. `before` is the input that its agent
    last sent, since most prompts repeat that and go on."""
    if node.event.type != "model":
        return
    yield ReceivedTexts(_unread(_members(node, {"instructions"}), read), "given", True)
    if not isinstance(messages := node.data.get("input"), list):
        yield ReceivedTexts(_unread(_members(node, {"input"}), read), "given")
        return
    for at, message in enumerate(messages):
        if before[at : at + 1] != [message]:
            role = str(message.get("role")) if isinstance(message, dict) else ""
            news = _unread(list(texts(message, "input", at, framed=True)), read)
            yield ReceivedTexts(
                news, "observed" if "tool" in role else "given", role in _INSTRUCTING
            )
    before[:] = messages


def _unread(found: list[TextLeaf], read: set[str]) -> list[TextLeaf]:
    news = []
    for text in (each for each in found if each.whole not in read):
        for line in text.text.split("\n"):
            if line not in read:
                read.add(line)
                whole = line if text.whole is text.text else text.whole
                news.append(text._replace(text=line, whole=whole))
    read.update(each.whole for each in found)
    return news


def _only_gets(node: Node) -> bool:
    is_reading = node.event.type == "memory" and not node.event.generated
    return is_reading or is_given(node) or node.event.type in ("episode.started", "agent.declared")


def _members(node: Node, names: Collection[str]) -> list[TextLeaf]:
    is_model = node.event.type == "model"
    chosen = ((name, member) for name, member in node.data.items() if name in names)
    return [text for name, member in chosen for text in texts(member, name, framed=is_model)]
