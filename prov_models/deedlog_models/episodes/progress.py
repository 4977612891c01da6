"""How far an episode's actions follow its plans, one event at a time and from envelopes alone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from deedlog.events import Event
from deedlog_models.episodes.model import is_halted


@dataclass
class _Plan:
    """A plan's remaining steps, and the probability that it gives each action."""

    left: Counter[str] | None = None  # how often each step is still to be taken
    expected: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Move:
    """What one action meant for the plan."""

    advanced: bool
    outside: bool
    probability: float | None  # at most this likely, by the plan's `expected`


class PlanProgress:
    """An action is held against its agent's own latest plan, then the latest plan of anyone.

    It advances a plan if it succeeds and is among the steps still to be taken, in any order, since
    agents work side by side. Given only `optimal_steps`, the first so many successes advance.
    """

    def __init__(self) -> None:
        self.actions = 0
        self.advanced = 0
        self.has_steps = False
        self._optimal: int | None = None
        self._latest = _Plan()
        self._own: dict[str | None, _Plan] = {}

    @property
    def pei(self) -> float | None:
        """The running PEI, or None while there is neither a plan nor an optimum."""
        if not self.has_steps and self._optimal is None:
            return None
        return self.advanced / self.actions if self.actions else 1.0

    def plan(self, event: Event) -> None:
        """Take in a `plan`, or the `episode.started` whose reference plan holds until one comes."""
        if event.type == "episode.started":
            self._optimal = event.optimal_steps
        if event.steps is not None:
            self.has_steps = True
            self._latest = self._own[event.agent] = _Plan(Counter(event.steps))
        if event.expected is not None:
            self._own.get(event.agent, self._latest).expected = event.expected

    def follow(self, courses: Iterable[Sequence[str]]) -> None:
        """Use the tool sequences of earlier runs as the plan, until the episode states one.

        Each tool is planned as many times as the run that called it most.
        """
        self.has_steps = True
        self._latest = _Plan(reduce(or_, map(Counter, courses)))

    def act(self, event: Event) -> Move:
        """Count an action, and return what it meant for the plan."""
        name = event.name or ""
        plans = (self._own.get(event.agent, self._latest), self._latest)
        holding = [plan.left for plan in plans if plan.left is not None and name in plan.left]
        advanced = event.status != "error"
        if not self.has_steps:
            advanced &= self.advanced < (self._optimal or 0)
        elif advanced and (
            left := next((remaining for remaining in holding if remaining[name]), None)
        ):
            left[name] -= 1
        else:
            advanced = False
        self.actions += not is_halted(event)  # what a person does is no drift
        self.advanced += advanced
        if not name:  # nothing says that it is not the planned one
            return Move(advanced, False, None)
        expected = plans[0].expected or plans[1].expected
        probability = expected.get(name)
        if probability is None and expected and not holding:
            probability = max(0.0, round(1 - sum(expected.values()), 9))
        return Move(advanced, self.has_steps and not holding, probability)
