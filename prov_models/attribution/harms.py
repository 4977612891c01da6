"""The harm that a cone's records show: errors, violated policies and rejected steps.

Each harm says what repaired it, if anything did.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from deedlog.format.records import Record
from prov_models.attribution.cone import Cone
from prov_models.episodes.model import EpisodeGraph, Node, Place, Recovery
from prov_models.episodes.reviews import repair_of, standing, verdicts


@dataclass(frozen=True, slots=True)
class Harm:
    step: Node
    review: Record | None  # the review that rejected the step, if that is how the harm was seen
    recovery: Recovery | None

    @property
    def kind(self) -> str:
        return (
            "review" if self.review else "policy" if self.step.event.type == "policy" else "error"
        )

    @property
    def is_doubtfully_repaired(self) -> bool:
        """Its agent only moved on, or called again with no input recorded to compare."""
        how = self.recovery and self.recovery.how
        blind = self.step.failed and not ("input" in self.step.data or self.step.event.used)
        return how == "moved on" or (how == "retry" and blind)


def find_harms(cone: Cone, *, assume_bad: bool = False) -> dict[Place, Harm]:
    """The harms in causal order. With `assume_bad`, the episode counts as one that failed."""
    found: dict[Place, Harm] = {}
    for episode in cone.episodes.values():
        found |= {harm.step.place: harm for harm in _harms_of(episode)}
    for node in cone.nodes.values():  # a review may judge another episode's artifact
        if node.is_verdict and node.failed:
            for use in node.uses:
                made = use.producer and cone.nodes.get(use.producer.to)
                if made and made.is_step and made.event.episode != node.event.episode:
                    found.setdefault(made.place, Harm(made, node.record, None))

    consumed = {use.producer.to for step in cone.steps for use in step.uses if use.producer}
    harms = {}
    for place in filter(found.__contains__, cone.nodes):
        harm = found[place]
        # Moving on repairs nothing if the run was bad after all, or the failed output was used.
        doubted = place in consumed or (assume_bad and place.episode == cone.home.name)
        if doubted and harm.recovery and harm.recovery.how == "moved on":
            harm = replace(harm, recovery=None)
        harms[place] = harm
    return harms


def _harms_of(episode: EpisodeGraph) -> Iterator[Harm]:
    judged = verdicts(episode)
    for step in episode.steps:
        reviews = judged.get(step.id, [])
        if step.failed:
            yield Harm(step, None, episode.repairs.get(step.id))
        elif rejections := standing(reviews):
            harms = (Harm(step, each, repair_of(episode, step.id, each)) for each in rejections)
            yield min(harms, key=lambda harm: harm.recovery is not None)
        elif lifted := next((each for each in reviews if each.event.status == "error"), None):
            yield Harm(step, lifted, Recovery(reviews[-1], "override"))
