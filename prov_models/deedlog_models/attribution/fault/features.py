"""What the ranker knows of a step besides its signals: its place in the run, and its manner.

No feature depends on what an agent is called, or on where a log came from.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import log1p

from deedlog_models.attribution.cone import Cone
from deedlog_models.calls.effects import only_looks
from deedlog_models.episodes.content import CALLS, is_aside, said, text_of, without_stop_word
from deedlog_models.episodes.model import Node
from deedlog_models.values.holdings import Holding

Features = dict[str, float]

_CHARACTERS_READ = 20_000  # characters of a step
_VALUES_READ = 200
_GOAL_PREFIX = 200  # characters of the goal by which a step is known to restate it
_SHORT_TEXT = 300  # characters below which a turn is taken to do no work of its own
_LONG_TEXT = 3000  # characters at which the feature "length" reaches 1


def describe(steps: Sequence[Node], cone: Cone) -> Iterator[Features]:
    """Yield the features of each step, leaving out zeros. `steps` must be in causal order."""
    texts = [without_stop_word(said(step))[:_CHARACTERS_READ] for step in steps]
    first_change = next(filter(is_change, steps), None)
    is_alone = len({step.event.agent for step in steps}) == 1
    sound = [(step, text) for step, text in zip(steps, texts, strict=True) if not step.failed]
    closing = next((step for step, text in reversed(sound) if text or not said(step)), None)
    is_legible = any(texts) or any(step.event.type == "tool" for step in steps)
    turns: Counter[str | None] = Counter()
    work = 0
    asked: set[str | None] = set()
    flow, start = cone.flow, cone.home.start
    goal = text_of(start and start.data.get("goal")).strip()[:_GOAL_PREFIX]
    for step, text in zip(steps, texts, strict=True):
        event, is_call = step.event, step.event.type in CALLS
        has_changed = is_change(step)
        features: dict[str, float | bool] = {
            "change": has_changed,
            "first change": step is first_change and is_alone,
            "look": is_call and not (step.failed or has_changed),
            "handoff": event.type == "delegation",
            "silent": not (is_call or text or event.type == "delegation") and bool(step.data),
            "last step": step is closing and not is_aside(step),
            "last on record": step is closing and not (cone.home.end and is_legible),
            "lone answer": step is closing and is_alone and not first_change,
        }
        if text and not is_call:
            is_brief = event.type == "message" and len(text) >= _SHORT_TEXT
            features |= {
                "earlier turns": log1p(turns[event.agent]),
                "reply": event.agent in asked,
                "length": log1p(min(len(text), _LONG_TEXT) / 100) / log1p(_LONG_TEXT / 100),
                "new values": min(log1p(len(new_facts(step, cone))) / 3, 1),
                "earlier work": log1p(work),
                "page": flow.is_page(step),
                "opens the run": step is cone.steps[0] and is_brief and not is_alone,
                "restates the goal": bool(goal) and goal in text,
            }
            turns[event.agent] += 1
            work += len(text) >= _SHORT_TEXT
            asked.discard(event.agent)
        asked.update(event.to)
        yield {name: float(value) for name, value in features.items() if value}


def new_facts(step: Node, cone: Cone) -> list[Holding]:
    """The ids and figures that a step states in prose, and that nothing before it held."""
    new = (holding for holding in cone.flow.said(step)[:_VALUES_READ] if holding.value.is_a_claim)
    return list(filter(cone.flow.may_be_invented, new)) if step.event.type not in CALLS else []


def tries_change(step: Node) -> bool:
    """Whether a step is a tool call that does more than look, and whose input is not plain text or
    code."""
    acts = step.event.type == "tool" and not only_looks(step.event.name)
    return acts and not isinstance(step.data.get("input"), str)


def is_change(step: Node) -> bool:
    return tries_change(step) and not step.failed
