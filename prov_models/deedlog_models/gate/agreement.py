"""Plan-trace agreement: the longest common subsequence of planned and executed tools."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from deedlog_models.episodes.model import EpisodeGraph, Node


class Agreement(NamedTuple):
    """How many tools were planned, executed and in common, and the indexes of the plans."""

    common: int
    planned: int
    executed: int
    plans: list[int]

    @property
    def value(self) -> float:
        longer = max(self.planned, self.executed)
        return self.common / longer if longer else 1.0


def common(planned: Sequence[str], executed: Sequence[str | None]) -> tuple[int, int]:
    """The subsequence's length, and that of the shortest start of `planned` that holds one.

    A row of the usual table is one integer, with a zero bit wherever it rises (Hyyrö, 2004).
    """
    places: dict[str | None, int] = defaultdict(int)
    for position, name in enumerate(planned):
        places[name] |= 1 << position
    row = ones = (1 << len(planned)) - 1
    for tool in executed:
        matched = row & places.get(tool, 0)
        row = ((row + matched) | (row - matched)) & ones
    rises = ones ^ row
    return rises.bit_count(), rises.bit_length()


@dataclass
class _Stretch:
    """A plan, and the actions that were taken under it."""

    plan: Node
    repeats: int  # how many of its first steps are all that had been done already
    executed: list[str | None] = field(default_factory=list)
    halted: Counter[str | None] = field(default_factory=Counter)  # declined or stopped calls
    agents: set[str | None] = field(default_factory=set)  # who acted under it
    is_replaced: bool = False

    @property
    def is_own(self) -> bool:
        """Whether it is for its agent alone. One that others followed too is the team's."""
        return self.agents == {self.plan.event.agent}

    def compare(self, goes_on: bool) -> tuple[int, int]:
        """Steps in common, and steps planned.

        A plan that was replaced, or whose run goes on, counts as far as it was followed.
        """
        steps = self.plan.event.steps or ()
        readings = []
        for planned in map(self._without_halted, {steps, steps[self.repeats :]}):
            shared, reached = common(planned, self.executed)
            readings.append((shared, reached if self.is_replaced or goes_on else len(planned)))
        return max(readings, key=lambda reading: (reading[0], -reading[1]))

    def _without_halted(self, planned: Sequence[str]) -> list[str]:
        """The planned steps, without those that were tried but not allowed to run or to finish."""
        excused = self.halted & (Counter[str | None](planned) - Counter(self.executed))
        kept = []
        for name in reversed(planned):
            if excused[name]:
                excused[name] -= 1
            else:
                kept.append(name)
        return kept[::-1]


def agreement(episode: EpisodeGraph, goes_on: bool = False) -> Agreement | None:
    """Compare an episode's actions with its plans, or return None if no plan names steps.

    An action is compared with its agent's latest plan, or else the latest plan of anyone.

    A plan is replaced by its agent's next one, and a plan made for others by anyone's next one.
    """
    stretches: list[_Stretch] = []
    own: dict[str | None, _Stretch] = {}
    done: list[str | None] = []
    start = [episode.start] if episode.start else []
    for node in (*start, *episode.steps):
        event = node.event
        if event.type == "tool":
            done += [] if node.failed else [event.name]
            if stretches:
                stretch = own.get(event.agent, stretches[-1])
                if node.is_halted:
                    stretch.halted[event.name] += 1
                else:
                    stretch.executed.append(event.name)
                stretch.agents.add(event.agent)
        elif event.type in ("plan", "episode.started") and event.steps is not None:
            if stretches and not stretches[-1].is_own:
                stretches[-1].is_replaced = True
            if event.agent in own:
                own[event.agent].is_replaced = True
            restates = list(event.steps[: len(done)]) == done
            stretches.append(_Stretch(node, len(done) * restates))
            if event.type == "plan":
                own[event.agent] = stretches[-1]
    if not stretches:
        return None
    for stretch in own.values():  # agents that planned side by side replaced nothing of each other
        stretch.is_replaced &= not stretch.is_own
    shared, planned = map(
        sum, zip(*(stretch.compare(goes_on) for stretch in stretches), strict=True)
    )
    return Agreement(
        shared, planned, len(episode.actions), [stretch.plan.index for stretch in stretches]
    )
