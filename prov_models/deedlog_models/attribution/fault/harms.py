"""The harm that a cone's records show: errors, violated policies and rejected steps.

Each harm says what repaired it, if anything did.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from deedlog.format.records import Record
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.causes import Cause, cause_of
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node, Recovery
from deedlog_models.episodes.recovery import moves_on
from deedlog_models.episodes.reviews import repair_of, standing, verdicts

_CHECKS = re.compile("check|validate|verify|audit|review|guard", re.IGNORECASE)


@dataclass(frozen=True)
class Harm:
    """A step that failed or was rejected, with the recovery that repaired it, if there was one."""

    step: Node
    review: Node | None  # the review that rejected the step, if that is how the harm was seen
    recovery: Recovery | None
    went_on: bool = False  # its agent later made a successful call, and nothing used its output
    is_passed_over: bool = False  # its agent went on, in an earlier episode that did not fail

    @property
    def kind(self) -> str:
        return (
            "review" if self.review else "policy" if self.step.event.type == "policy" else "error"
        )

    @cached_property
    def cause(self) -> Cause | None:
        return cause_of(self.step) if self.kind == "error" else None

    @property
    def is_finding(self) -> bool:
        """Whether the step is a check that found a problem, and not one that broke."""
        is_check = self.step.event.type == "tool" and _CHECKS.match(self.step.event.name or "")
        return self.kind == "policy" or bool(is_check and self.step.failed and self.cause != "tool")

    @property
    def is_doubtfully_repaired(self) -> bool:
        """Whether the repair is in doubt: the error was only passed over, or the retried call's
        input is not on record to compare."""
        how = self.recovery and self.recovery.how
        blind = self.step.failed and not ("input" in self.step.data or self.step.event.used)
        return self.is_passed_over or (how == "retry" and blind)


def find_harms(episodes: Episodes, cone: Cone) -> dict[EventRef, Harm]:
    """The harms in a cone, in causal order."""
    all_harms: dict[EventRef, Harm] = {}
    for episode in cone.episodes.values():
        all_harms |= {harm.step.place: harm for harm in _harms_of(episodes, episode)}
    for node in cone.nodes.values():  # a review may judge another episode's artifact
        if node.is_verdict and node.failed:
            for use in node.uses:
                producer = use.producer and cone.nodes.get(use.producer.to)
                if producer and producer.is_step and producer.event.episode != node.event.episode:
                    all_harms.setdefault(producer.place, Harm(producer, node, None))

    consumed = {use.producer.to for step in cone.steps for use in step.uses if use.producer}
    last_success = {
        (step.event.episode, step.event.agent): at
        for at, step in enumerate(cone.nodes.values())
        if moves_on(step.event)
    }
    harms = {}
    for place in filter(all_harms.__contains__, cone.nodes):
        harm = all_harms[place]
        later = last_success.get((place.episode, harm.step.event.agent), 0) > cone.position[place]
        went_on = later and harm.kind == "error" and place not in consumed
        is_elsewhere = place.episode != cone.home.name and not harm.recovery
        is_passed_over = (
            went_on and is_elsewhere and cone.episodes[place.episode].outcome != "error"
        )
        harms[place] = replace(harm, went_on=went_on, is_passed_over=is_passed_over)
    return harms


def _harms_of(episodes: Episodes, episode: EpisodeGraph) -> Iterator[Harm]:
    def node(review: Record) -> Node | None:
        return episodes.node(EventRef(review.event.episode, review.event.id))

    judged = verdicts(episode)
    for step in episode.steps:
        reviews = judged.get(step.id, [])
        if step.failed and not step.is_halted:
            yield Harm(step, None, episode.repairs.get(step.id))
        elif rejections := standing(reviews):
            harms = (
                Harm(step, node(rejection), repair_of(episode, step.id, rejection))
                for rejection in rejections
            )
            yield min(harms, key=lambda harm: harm.recovery is not None)
        elif lifted := next((review for review in reviews if review.event.status == "error"), None):
            yield Harm(step, node(lifted), Recovery(reviews[-1], "override"))
