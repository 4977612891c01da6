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
    step: Node
    review: Node
    effect: float  # how far the outcome rose when the step was removed or replaced

    @property
    def of_agent(self) -> bool:
        return self.review.data.get("kind") == "agent"

    @property
    def helped(self) -> bool:
        low = self.review.data.get("low")
        return self.effect > 0 and not (isinstance(low, int | float) and low <= 0)

    def covers(self, step: Node) -> bool:
        if self.of_agent:
            return step.event.agent == self.step.event.agent
        return step.place == self.step.place

    def suspect(self, others: list[Suspect]) -> Suspect:
        """Of an agent's steps, the one that is most suspected already stands for it."""
        step = next((each.step for each in others if self.covers(each.step)), self.step)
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
            if step := next((each for each in steps if each.is_step), None):
                change = (step.place, str(data.get("kind")), str(data.get("change")))
                latest[change] = Measurement(step, review, event.score)
    return sorted(latest.values(), key=lambda each: -each.effect)
