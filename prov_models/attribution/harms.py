"""The harm that a cone's records show: errors, violated policies and rejected steps.

Each harm says what repaired it, if anything did.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from deedlog.events import REQUESTS, is_step
from deedlog.format.records import Record
from prov_models.attribution.cone import Cone
from prov_models.episodes.model import EpisodeGraph, Node, Place, Recovery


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


def verdicts(episode: EpisodeGraph) -> dict[str, list[Record]]:
    """For each event, the reviews that passed or failed it, from any episode, in log order."""
    found = defaultdict(list)
    for node in episode.nodes.values():
        if node.is_verdict:
            for link in node.links:
                if link.to.episode == episode.name:
                    found[link.to.id].append(node.record)
    for record in episode.mentions:
        event = record.event
        if event.type == "review" and event.status and event.name not in REQUESTS:
            for ref in event.parents or ():
                if ref.episode == episode.name and (judged := episode.node(ref.id)):
                    found[judged.id].append(record)
    return {id: sorted(reviews, key=lambda each: each.index) for id, reviews in found.items()}


def standing_rejection(reviews: list[Record]) -> Record | None:
    """The first failed review that neither an override nor a repeat of that check has lifted."""
    standing: dict[object, Record] = {}
    for review in reviews:
        event = review.event
        check = event.name or event.agent
        if event.status == "error":
            standing.setdefault(check, review)
        elif event.name == "override":
            standing.clear()
        else:
            standing.pop(check, None)
    return next(iter(standing.values()), None)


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
    repairs = recoveries(episode, judged)
    for step in episode.steps:
        reviews = judged.get(step.id, [])
        rejection = standing_rejection(reviews)
        if step.failed:
            yield Harm(step, None, repairs.get(step.id))
        elif rejection:
            by_name = rejection.event.episode == episode.name and repairs.get(rejection.event.id)
            yield Harm(step, rejection, repairs.get(step.id) or by_name or None)
        elif lifted := next((each for each in reviews if each.event.status == "error"), None):
            yield Harm(step, lifted, Recovery(reviews[-1], "override"))


def recoveries(episode: EpisodeGraph, judged: Mapping[str, list[Record]]) -> dict[str, Recovery]:
    """The episode's own recoveries, and those of rejected steps and of failed repairs."""
    found = dict(episode.recoveries)

    def credit(record: Record, recovery: Recovery) -> None:
        for ref in record.event.recovers:
            here = (ref.episode or record.event.episode) == episode.name
            if here and (node := episode.node(ref.id)):
                known = found.get(node.id)
                if known is None or (known.inferred and not recovery.inferred):
                    found[node.id] = recovery

    for record in episode.mentions:
        if is_step(record.event.type) and record.event.status != "error":
            credit(record, Recovery(record, "recovers"))
    for step in reversed(episode.steps):
        reviews = judged.get(step.id, [])
        rejected = standing_rejection(reviews)
        if not (step.failed or rejected):
            credit(step.record, Recovery(step.record, "recovers"))
        elif step.id in found:  # a repair that failed, and was itself repaired
            credit(step.record, found[step.id])
        accepted = Recovery(step.record, "retry") if reviews and not step.failed else None
        if redone := found.get(step.id) if rejected else accepted:
            for draft in _drafts(episode, step):
                found.setdefault(draft.id, Recovery(redone.by, "retry"))
    return found


def _drafts(episode: EpisodeGraph, step: Node) -> Iterator[Node]:
    """The rejected steps that this one did again, in answer to their review."""

    def parents(node: Node) -> Iterator[Node]:
        return (episode.nodes[each.to.id] for each in node.links if each.to.episode == episode.name)

    for review in parents(step):
        if review.is_verdict and review.failed:
            for draft in parents(review):
                if (draft.event.type, draft.event.name) == (step.event.type, step.event.name):
                    yield draft
