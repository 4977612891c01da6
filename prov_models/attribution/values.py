"""Finds where the values in a result first appeared, and whether anything was their source."""

import re
from collections import defaultdict
from collections.abc import Iterator

from prov_models.attribution.cone import Cone
from prov_models.attribution.content import is_given, received, said, text_of
from prov_models.episodes.model import Node

# Figures and codes, or names of several capitalised words.
_VALUE = re.compile(
    r"\b[A-Za-z_]{0,20}\d\w{0,60}(?:[.,]\d{1,20}){0,8}|\b[A-Z][a-z]{1,30}(?: [A-Z][a-z]{1,30}){1,5}"
)
_LIST_NUMBER = re.compile(r"^[ \t#*]{0,12}\d{1,3}[.)]\s", re.MULTILINE)
_LABEL = re.compile(r"^[ \t#*-]{0,12}[A-Za-z][A-Za-z ]{0,40}\*{0,2}:", re.MULTILINE)
_DIGITS = re.compile(r"\d+")
_ANSWER = re.compile(r"final answer\W{0,6}(\w.*)", re.IGNORECASE)
_READ = 100_000  # characters of one text
_BRIEF = 200  # characters of the goal by which a step is known to restate it


def values_in(text: str) -> dict[str, str]:
    """Each value in one spelling, and as it was written. A lone digit says too little."""
    found = _VALUE.findall(_LIST_NUMBER.sub("", text[:_READ]))
    return {_spelling(each): each for each in found if len(each) > 1}


def _spelling(value: str) -> str:
    value = value.replace(",", "").lower()
    return value.rstrip("0").rstrip(".") if "." in value else value


def _sources(text: str) -> set[str]:
    """A source also vouches for the figures inside its codes and dates."""
    digits = _DIGITS.findall(text[:_READ])
    return {*values_in(text), *digits, *(each.lstrip("0") for each in digits)}


def unsourced(cone: Cone) -> Iterator[tuple[Node, list[str]]]:
    """In causal order, the steps that first gave values of the result with no source for them.

    A source is the goal, a person, an instruction or a call's result, even one that comes later,
    unless the call only echoes its input. With content erased, no source can be ruled out.
    """
    if any(step.record.content is None for step in cone.steps):
        return
    starts = [episode.start for episode in cone.episodes.values() if episode.start]
    known = _sources(text_of([start.data for start in starts]))
    goal = text_of(cone.home.start and cone.home.start.data.get("goal")).strip()[:_BRIEF]
    first: dict[str, Node] = {}
    for number, step in enumerate(cone.steps):
        text = said(step)
        if is_given(step) or (number == 0 and goal and goal in text):
            known |= _sources(text) - first.keys()
            continue
        if step.event.type not in ("tool", "retrieval"):
            known |= _sources(received(step)) - first.keys()
        written = values_in(text)
        for value in written.keys() - known:
            first.setdefault(value, step)
        if step.event.type in ("tool", "retrieval"):
            known |= _sources(received(step)) - written.keys()

    brought = defaultdict(list)
    for value, spelt in _result(cone).items():
        if value in first and value not in known:
            brought[first[value].place].append(spelt)
    yield from ((step, brought[step.place]) for step in cone.steps if step.place in brought)


def _result(cone: Cone) -> dict[str, str]:
    """The values in the target, or else in the last thing said before it that holds any."""
    target = [cone.nodes[place] for place, inferred in cone.roots.items() if not inferred]
    spoken = (step for step in reversed(cone.steps) if step.event.type != "tool")
    for node in (*target, *spoken):
        if not is_given(node):
            text = said(node)
            stated = _ANSWER.findall(text[-_READ:])
            claims = stated[-1] if stated else _LABEL.sub("", _LIST_NUMBER.sub("", text[:_READ]))
            if found := values_in(claims):
                return found
            if stated:
                break
    return {}
