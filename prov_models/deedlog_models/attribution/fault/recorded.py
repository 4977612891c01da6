"""What the record itself says of each harm, and which harms follow from which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from deedlog.io.text import counted
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.passages import exception_line
from deedlog_models.attribution.fault.suspects import Suspect, phrase, shorten
from deedlog_models.episodes.content import complaint, complaint_in
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.episodes.reviews import FAULT, unanswered, verdicts
from deedlog_models.values.holdings import opening

_QUOTED_CHARACTERS = 200  # characters of a review or a policy's finding that a reason repeats
_CAUSES = {
    "tool": " The error suggests that what it called broke.",
    "caller": " The error suggests that the call itself was wrong.",
    None: "",
}


@dataclass
class Outbreak:
    """A harm that depends on no other, and those that depend on it."""

    origin: Harm
    followers: list[tuple[Harm, bool]] = field(default_factory=list)  # True: by recorded links


def outbreaks(cone: Cone, harms: Mapping[EventRef, Harm]) -> list[Outbreak]:
    """Group the harms by origin. Origins that recorded links tie to the target come first, and then
    the earlier before the later."""

    def rank(place: EventRef) -> tuple[bool, int]:
        return cone.hop(place).guessed, cone.position[place]

    origin_of: dict[EventRef, EventRef] = {}
    by_origin: dict[EventRef, Outbreak] = {}
    surely: set[EventRef] = set()  # the events that recorded links alone tie to their origin
    for place in cone.nodes if harms else ():
        if upstream := [origin_of[parent] for parent in cone.inputs[place] if parent in origin_of]:
            origin = origin_of[place] = min(upstream, key=rank)
            sure = (parent for parent, inferred in cone.inputs[place].items() if not inferred)
            if any(parent in surely and origin_of[parent] == origin for parent in sure):
                surely.add(place)
            if place in harms:
                by_origin[origin].followers.append((harms[place], place in surely))
        elif place in harms:
            origin_of[place], by_origin[place] = place, Outbreak(harms[place])
            surely.add(place)
    return [by_origin[place] for place in sorted(by_origin, key=rank)]


def shown(harm: Harm) -> Suspect:
    """A suspect that states a harm just as its record does: the error, violation or rejection."""
    step, event = harm.step, harm.step.event
    words, signals = complaint(harm.review or step), (harm.kind,)
    quotes = opening(harm.review or step)
    if last_line := () if harm.review else exception_line(step):
        quotes, words = last_line, last_line[0]["text"]
    suspect = Suspect(step, "recorded", signals, "", (), words or None, harm.cause, quotes)
    ending = f": “{shorten(words, _QUOTED_CHARACTERS)}”." if words else "."
    if harm.review:
        reason = f"{phrase(step)} failed a review by {harm.review.event.agent}{ending}"
        return replace(suspect, reason=reason, evidence=(harm.review.index,), seen=step.place)
    named = f" with {event.error_type}" if event.error_type else ""
    what = f"found a violation{named}{ending}" if harm.kind == "policy" else f"failed{named}."
    return replace(suspect, reason=f"{phrase(step)} {what}", seen=step.place)


def sighting(harm: Harm) -> Suspect:
    """A suspect for the place where a harm showed: its review if it has one, or else its step.

    A failure that was only read from a step's output is marked as inferred.
    """
    suspect = replace(shown(harm), step=harm.review or harm.step)
    is_guess = not harm.review and "status" in harm.step.event.inferred
    return replace(suspect, basis="inferred") if is_guess else suspect


def told(cone: Cone, harm: Harm, followers: Sequence[Harm] = ()) -> Suspect:
    """A suspect whose reason gives a harm in full: its likely cause, whether it was repaired, and
    which harms followed it."""
    step, seen = harm.step, shown(harm)
    reason = seen.reason + _CAUSES[harm.cause]
    if "status" in step.event.inferred:
        reason += " The failure was read from its output."
    if "agent" in step.event.inferred:
        reason += " Whose step it was is its publisher's guess."
    if harm.recovery:
        reason += " It was recovered later."
    else:
        reason += " Nothing repaired it" + (": its agent only went on." if harm.went_on else ".")
        if other := _other_success(cone, step):
            reason += f" That tool succeeded at {other.id}, but not as a retry of this call."
    if followers:
        more = f", as did {counted(len(followers) - 1, 'more step')}" if followers[1:] else ""
        reason += f" After it, {phrase(followers[0].step, step)} went wrong too{more}."
    evidence = (*seen.evidence, *(later_harm.step.index for later_harm in followers))
    return replace(seen, reason=reason, evidence=evidence, seen=[harm, *followers][-1].step.place)


def ruled(cone: Cone, of_all: bool) -> list[Suspect]:
    """The steps that a reviewer has called the fault, the latest verdict first.

    With `of_all`, steps of the target's episode count even if they are outside the cone.
    """
    rulings = [
        (review, episode.nodes[id])
        for episode in cone.episodes.values()
        for id, reviews in verdicts(episode).items()
        for review in unanswered(episode, reviews)
        if review.event.name == FAULT and episode.nodes[id].is_step
        if (of_all and episode is cone.home) or episode.nodes[id].place in cone.nodes
    ]
    suspects = []
    for review, step in sorted(rulings, key=lambda ruling: -ruling[0].index):
        words = complaint_in(review.data)
        ending = f": “{shorten(words, _QUOTED_CHARACTERS)}”." if words else "."
        reason = f"{phrase(step)} is the fault, by the verdict of {review.event.agent}{ending}"
        suspects.append(Suspect(step, "recorded", ("review",), reason, (review.index,)))
    return suspects


def _other_success(cone: Cone, call: Node) -> Node | None:
    """A later successful call, in the same episode, to the tool of a failed call."""
    later = (step for step in cone.steps if step.index > call.index and not step.failed)
    wanted = (call.event.episode, "tool", call.event.name)
    same = (
        step for step in later if (step.event.episode, step.event.type, step.event.name) == wanted
    )
    return next(same, None) if call.failed and call.event.type == "tool" else None


def follower(harm: Harm, origin: Node, surely: bool) -> Suspect:
    """A suspect for a harm that depends on `origin`. `surely` means by recorded links alone."""
    seen = sighting(harm) if not harm.review else shown(harm)
    reason = f"{seen.reason} It depends on {phrase(origin, harm.step)}, which had gone wrong before"
    reason += ", so it is not the origin." if surely else ", but that link is only inferred."
    signals, evidence = (*seen.signals, "propagated"), (*seen.evidence, origin.index)
    return replace(seen, signals=signals, reason=reason, evidence=evidence)
