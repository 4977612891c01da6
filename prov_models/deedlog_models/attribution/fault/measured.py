"""Suspects from the counterfactuals that `deedlog.counterfactuals` recorded."""

from dataclasses import dataclass
from typing import cast

from deedlog.answers.attribution import Measured
from deedlog.events import COUNTERFACTUAL
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.suspects import Suspect, phrase, where
from deedlog_models.episodes.model import Node


@dataclass(frozen=True, slots=True)
class Measurement:
    """The measured effect of changing a step, or its agent, in replays of a run. `review` is the
    event that recorded it."""

    step: Node
    review: Node
    effect: float  # how far the outcome rose when the step was removed or replaced

    @property
    def of_agent(self) -> bool:
        """Whether the replays changed a whole agent, and not one step."""
        return self.review.data.get("kind") == "agent"

    @property
    def helped(self) -> bool:
        """Whether the change raised the outcome, with any recorded lower bound above zero."""
        low = self.review.data.get("low")
        return self.effect > 0 and not (isinstance(low, int | float) and low <= 0)

    def covers(self, step: Node) -> bool:
        """Whether a step is among those that the replays changed."""
        if self.of_agent:
            return step.event.agent == self.step.event.agent
        return step.place == self.step.place

    def suspect(self, others: list[Suspect]) -> Suspect:
        """This measurement as a suspect. If a whole agent was changed, its first step in `others`
        stands for it."""
        step = next((other.step for other in others if self.covers(other.step)), self.step)
        what = f"the agent {step.event.agent}" if self.of_agent else phrase(step)
        reason = (
            f"In replays by {self.review.event.agent}, changing {what} raised the outcome"
            f" by {self.effect:.3g}."
        )
        return Suspect(step, "recorded", ("counterfactual",), reason, (self.review.index,))

    def to_json(self) -> Measured:
        said = {name: self.review.data.get(name) for name in Measured.__annotations__}
        own = {"effect": self.effect, "by": self.review.event.agent, "record": self.review.index}
        return cast(Measured, {**said, **where(self.step), **own})


def measurements(cone: Cone) -> list[Measurement]:
    """The latest measurement of each change, the most helpful first. An erased one is left out."""
    latest = {}
    for review in sorted(cone.home.of_type("review"), key=lambda node: node.index):
        event, data = review.event, review.data
        if event.name == COUNTERFACTUAL and event.score is not None and data:
            steps = (cone.nodes[link.to] for link in review.links if link.to in cone.nodes)
            if step := next((node for node in steps if node.is_step), None):
                change = (step.place, str(data.get("kind")), str(data.get("change")))
                latest[change] = Measurement(step, review, event.score)
    return sorted(latest.values(), key=lambda measurement: -measurement.effect)
