"""Picks the passage of a step that a reason rests on, so that a reader can check it."""

import re
from collections.abc import Iterable, Iterator

from deedlog.answers.attribution import Quote
from deedlog_models.episodes.content import CALLS, COMPLAINTS
from deedlog_models.episodes.model import Node
from deedlog_models.values import sides
from deedlog_models.values.holdings import Holding
from deedlog_models.values.texts import TextLeaf, texts

_CHARACTERS_READ = 20_000
_BEFORE, _AFTER = 140, 160  # the most characters that are quoted on each side of a match
_HEADING_CHARACTERS = 30
_MAX_PASSAGES = 3
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_WORDS = re.compile(r"\w")
_EXCEPTION = re.compile(r"^[\w.]{1,100}(?:Error|Exception)\b.*", re.MULTILINE)


def sentence_with(node: Node, pattern: re.Pattern[str]) -> tuple[Quote, ...]:
    """The first sentence that a step put out in which the pattern is found, if there is one."""
    for leaf in _whole_texts(node):
        if match := pattern.search(leaf.whole, 0, _CHARACTERS_READ):
            start, end = match.span()
            before = _SENTENCE_END.split(leaf.whole[max(0, start - _BEFORE) : start])[-1]
            after = _SENTENCE_END.split(leaf.whole[end : end + _AFTER])[0]
            return (_quote(node, leaf, before + match[0] + after),)
    return ()


def first_words(node: Node) -> tuple[Quote, ...]:
    """How a step's own words begin. A call's arguments have no beginning worth quoting."""
    for leaf in _whole_texts(node) if node.event.type not in CALLS else ():
        if _WORDS.search(leaf.whole):
            return (_quote(node, leaf, _opening(leaf.whole[: _BEFORE + _AFTER])),)
    return ()


def _opening(text: str) -> str:
    """The first paragraph of a text, and the next too if the first is only a heading."""
    end = text.find("\n\n", _HEADING_CHARACTERS)
    return text if end < 0 else text[:end]


def passages_of(holdings: Iterable[Holding]) -> tuple[Quote, ...]:
    """The first few passages in which these values stand. Values on one line share a passage."""
    lines: dict[str, Holding] = {}
    for holding in holdings:
        line = holding.value.lead + holding.value.written
        if not any(line.startswith(earlier) for earlier in lines):
            lines[line] = holding
        if len(lines) == _MAX_PASSAGES:
            break
    return tuple(holding.quote for holding in lines.values())


def exception_line(node: Node) -> tuple[Quote, ...]:
    """The line of a failed step's traceback that names the error."""
    for leaf in (leaf for name in COMPLAINTS for leaf in texts(node.data.get(name), name)):
        if "Traceback" in leaf.whole and (lines := _EXCEPTION.findall(leaf.whole)):
            return (_quote(node, leaf, lines[-1][: _BEFORE + _AFTER]),)
    return ()


def _whole_texts(node: Node) -> Iterator[TextLeaf]:
    leaves = {leaf.at: leaf for leaf in sides.said(node)}
    return iter(sorted(leaves.values(), key=lambda leaf: leaf.at.startswith("/reasoning")))


def _quote(node: Node, leaf: TextLeaf, text: str) -> Quote:
    return Quote(episode=node.event.episode, event=node.id, at=leaf.at, text=text.strip())
