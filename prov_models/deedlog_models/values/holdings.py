"""A value as one step held it, and how the step came by it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from deedlog.answers.attribution import How, Quote
from deedlog_models.episodes.content import COMPLAINTS
from deedlog_models.episodes.model import Node
from deedlog_models.values.texts import Mention, texts

_OPENING_CHARACTERS = 300


@dataclass(eq=False, slots=True)
class Holding:
    """One value as one step held it: either received by the step, or put out by it."""

    node: Node
    value: Mention
    how: How  # `unsourced` until `ValueFlow.explain` has looked closer
    is_said: bool  # whether the step put it out
    source: "Holding | None" = None  # if this is a copy, the value's first holder
    is_instruction: bool = False

    @property
    def origin(self) -> "Holding":
        """The first holding of this value: the source of a copy, or else this holding."""
        return self.source or self

    @property
    def is_data(self) -> bool:
        """Whether the value came from the task or a call, not an agent or its instructions."""
        return self.how in ("given", "observed") and not self.is_instruction

    @property
    def quote(self) -> Quote:
        """The value with the passage around it, as evidence for an answer."""
        episode, id = self.node.place
        mention = self.value
        return Quote(
            episode=episode,
            event=id,
            at=mention.text.at,
            text=mention.passage,
            value=mention.written,
        )


class ValueDerivation(NamedTuple):
    """How a step came by a value, or may have, and the values that it was derived from."""

    how: How
    sources: tuple[Holding, ...] = ()
    note: str = ""  # the calculation, or the kind of slip
    chance: float = 1  # how often a value with no source would get such a derivation by accident


def distinct(holdings: Iterable[Holding]) -> Iterator[Holding]:
    """The first holding of each value, in the order given."""
    seen = set()
    for holding in holdings:
        if holding.value.key not in seen:
            seen.add(holding.value.key)
            yield holding


def opening(node: Node) -> tuple[Quote, ...]:
    """The first words of what a failed step or a review says, if it says anything."""
    for text in (leaf for name in COMPLAINTS for leaf in texts(node.data.get(name), name)):
        return (
            Quote(
                episode=node.place[0],
                event=node.id,
                at=text.at,
                text=text.whole[:_OPENING_CHARACTERS],
            ),
        )
    return ()
