"""What the ranker knows of a step besides its signals: its place in the run, and its manner.

No feature depends on what an agent is called, or on where a log came from.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log1p

from deedlog_models.attribution.cone import Cone
from deedlog_models.episodes.content import CALLS, only_looks, said, text_of
from deedlog_models.episodes.model import Node

Features = dict[str, float]

_HEDGES = re.compile(
    r"\b(?:assum\w+|hypothetic\w+|simulat\w+|placeholder|presumabl\w+|probably|for example,? let"
    r"|let's say|i (?:believe|guess|think)|mock|dummy)\b",
    re.IGNORECASE,
)
_CHARACTERS_READ = 20_000  # characters of a step
_GOAL_PREFIX = 200  # characters of the goal by which a step is known to restate it
_LONG_TEXT = 3000  # characters at which the feature "length" reaches 1


def describe(steps: Sequence[Node], cone: Cone) -> Iterator[Features]:
    """Yield the features of each step, leaving out zeros. `steps` must be in causal order."""
    texts = [said(step)[:_CHARACTERS_READ] for step in steps]
    first_change = next(filter(_is_change, steps), None)
    is_alone = len({step.event.agent for step in steps}) == 1
    closing = next((step for step in reversed(steps) if not step.failed), None)
    is_legible = any(texts) or any(step.event.type == "tool" for step in steps)
    turns: Counter[str | None] = Counter()
    asked: set[str | None] = set()
    flow, start = cone.flow, cone.home.start
    goal = text_of(start and start.data.get("goal")).strip()[:_GOAL_PREFIX]
    for step, text in zip(steps, texts, strict=True):
        event, is_call = step.event, step.event.type in CALLS
        is_change = _is_change(step)
        features: dict[str, float | bool] = {
            "change": is_change,
            "first change": step is first_change and is_alone,
            "look": is_call and not (step.failed or is_change),
            "handoff": event.type == "delegation",
            "silent": not (is_call or text or event.type == "delegation") and bool(step.data),
            "last step": step is closing,
            "last on record": step is closing and not (cone.home.end and is_legible),
            "lone answer": step is closing and is_alone and not first_change,
        }
        if text and not is_call:
            new_values = sum(map(flow.is_baseless, flow.said(step)))
            features |= {
                "earlier turns": log1p(turns[event.agent]),
                "reply": event.agent in asked,
                "length": log1p(min(len(text), _LONG_TEXT) / 100) / log1p(_LONG_TEXT / 100),
                "new values": min(log1p(new_values) / 3, 1),
                "hedging": bool(_HEDGES.search(text)),
                "restates the goal": bool(goal) and goal in text,
            }
            turns[event.agent] += 1
            asked.discard(event.agent)
        asked.update(event.to)
        yield {name: float(value) for name, value in features.items() if value}


def _is_change(step: Node) -> bool:
    """Whether a step is a successful tool call that did more than look, and whose input is not
    plain text or code."""
    acts = step.event.type == "tool" and not only_looks(step.event.name)
    return acts and not step.failed and not isinstance(step.data.get("input"), str)
