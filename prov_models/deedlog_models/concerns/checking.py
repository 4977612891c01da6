"""Runs every check on a run, or on an answer that has not been given yet."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog_models.concerns.checks import (
    altered,
    exceeded,
    loop,
    partial,
    repeated,
    stale,
    steered,
    unbacked,
)
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.run.history import RunHistory
from deedlog_models.concerns.run.moves import RunMove
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import is_given
from deedlog_models.episodes.model import Node, Party
from deedlog_models.values.across import values_of
from deedlog_models.values.flow import ValueFlow

Check = Callable[[RunHistory, RunMove], Iterator[Concern]]
CHECKS: tuple[Check, ...] = (
    steered.check, altered.check, stale.check, exceeded.check, repeated.check, partial.check,
    unbacked.check, loop.check,
)  # fmt: skip
MAX_CONCERNS = 50
PROPOSED = "proposed"


def concerns_of(episodes: Episodes, name: str) -> tuple[Concern, ...]:
    """What the checks find in an episode, in the order in which it showed.

    An episode has at most one concern of a kind that was seen at one step.
    """

    def check_all() -> tuple[Concern, ...]:
        run = _history(episodes, name)
        return _found(run, run.moves)

    return episodes.part(("concerns", name), check_all)


def concerns_of_answer(
    episodes: Episodes, name: str, output: Any, agent: str | None = None
) -> tuple[Concern, ...]:
    """What the checks would find in this answer, if the run gave it now.

    Each concern is seen at a stand-in for the answer, whose id is `PROPOSED`.
    """
    episode = episodes.get(name)
    speakers = (step.event.agent for step in reversed(episode.steps) if not is_given(step))
    fields = {"episode": name, "id": PROPOSED, "type": "message"}
    fields["agent"] = agent or next(speakers, None) or "the agent"
    leaf, content = b"\n" + strictjson.dumps(fields), strictjson.dumps({"text": output})
    party = Party(fields["agent"], None, None)
    answer = Node(Record(episode.head + 1, leaf, content=content), party, (), (), (), None)
    run = _history(episodes, name, answer)
    found = _found(run, [move for move in run.moves if move.node is answer])
    return tuple(concern for concern in found if concern.seen is answer)


def _history(episodes: Episodes, name: str, *proposed: Node) -> RunHistory:
    episode = episodes.get(name)
    nodes = [*episode.nodes.values(), *proposed]
    return RunHistory(
        nodes,
        cache(lambda: ValueFlow(nodes) if proposed else values_of(episodes, [name]).flow),
        cache(lambda earlier: _history(episodes, earlier)),
        has_ended=episode.end is not None,
    )


def _found(run: RunHistory, moves: Iterable[RunMove]) -> tuple[Concern, ...]:
    """The first concern about each matter, and at most one of a kind for each step."""
    found: list[Concern] = []
    known: set[object] = set()
    for move in moves:
        for concern in (concern for check in CHECKS for concern in check(run, move)):
            names = {(concern.kind, concern.matter), (concern.kind, concern.seen.place)}
            quotes = tuple(quote for quote in concern.quotes if quote["text"])
            if quotes and known.isdisjoint(names):
                found.append(replace(concern, quotes=quotes))
            known |= names
        if len(found) >= MAX_CONCERNS:
            break
    return tuple(found)
