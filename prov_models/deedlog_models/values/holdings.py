"""A value as one step held it, and how the step came by it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from deedlog.answers.attribution import How, Quote
from deedlog_models.episodes.content import COMPLAINTS
from deedlog_models.episodes.model import Node
from deedlog_models.values.texts import Mention, texts

_OPENING = 300


@dataclass(eq=False, slots=True)
class Holding:
    node: Node
    value: Mention
    how: How  # `unsourced` until `ValueFlow.explain` has looked closer
    is_said: bool  # whether the step put it out
    source: "Holding | None" = None  # of a copy, the first holder
    is_instruction: bool = False

    @property
    def origin(self) -> "Holding":
        return self.source or self

    @property
    def is_data(self) -> bool:
        """Whether it came from the task or a call, and not from an agent or its instructions."""
        return self.how in ("given", "observed") and not self.is_instruction

    @property
    def quote(self) -> Quote:
        episode, id = self.node.place
        it = self.value
        return Quote(episode=episode, event=id, at=it.text.at, text=it.passage, value=it.written)


class ValueDerivation(NamedTuple):
    """How a step may have come by a value that nothing had held."""

    how: How
    sources: tuple[Holding, ...] = ()
    note: str = ""  # the calculation, or the kind of slip
    chance: float = 1  # that such an account would have been found for a value that has none


def distinct(holdings: Iterable[Holding]) -> Iterator[Holding]:
    """The first for each value."""
    seen = set()
    for each in holdings:
        if each.value.key not in seen:
            seen.add(each.value.key)
            yield each


def opening(node: Node) -> tuple[Quote, ...]:
    """The first words of what a failed step or a review says, if it says anything."""
    for text in (each for name in COMPLAINTS for each in texts(node.data.get(name), name)):
        return (
            Quote(episode=node.place[0], event=node.id, at=text.at, text=text.whole[:_OPENING]),
        )
    return ()
