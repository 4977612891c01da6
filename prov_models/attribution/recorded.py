"""Recorded fault: follows each unrepaired harm back to the earliest one that it depends on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from deedlog.io.text import counted
from prov_models.attribution.causes import cause_of
from prov_models.attribution.cone import Cone
from prov_models.attribution.content import complaint, is_given, said
from prov_models.attribution.harms import Harm
from prov_models.attribution.suspects import Suspect, phrase
from prov_models.episodes.model import Node, Place

_FOLLOWERS = 3  # named as suspects; more would crowd out those that raised no error
_CAUSES = {
    "tool": " The error suggests that what it called broke.",
    "caller": " The error suggests that the call itself was wrong.",
    None: "",
}


def trace(
    cone: Cone, harms: Mapping[Place, Harm], limit: int
) -> tuple[list[Suspect], list[Suspect]]:
    """The origins of the harm, likeliest first, and the steps that failed after one of them."""

    def rank(place: Place) -> tuple[bool, int]:
        return cone.hop(place).guessed, cone.position[place]

    origin_of: dict[Place, Place] = {}
    followers: dict[Place, list[Harm]] = defaultdict(list)
    surely: set[Place] = set()  # those that recorded links alone tie to their origin
    for place in cone.nodes:
        if upstream := [origin_of[each] for each in cone.inputs[place] if each in origin_of]:
            origin = origin_of[place] = min(upstream, key=rank)
            sure = (each for each, inferred in cone.inputs[place].items() if not inferred)
            if any(each in surely and origin_of[each] == origin for each in sure):
                surely.add(place)
            if place in harms:
                followers[origin].append(harms[place])
        elif place in harms:
            origin_of[place] = place
            surely.add(place)

    origins = sorted((place for place in harms if origin_of[place] == place), key=rank)[:limit]
    later = [place for place in harms if origin_of[place] != place][:_FOLLOWERS]
    return (
        [each for place in origins for each in _origin(cone, harms[place], followers[place])],
        [_follower(harms[at], cone.nodes[origin_of[at]], at in surely) for at in later],
    )


def _seen(harm: Harm) -> Suspect:
    step, event = harm.step, harm.step.event
    if harm.review:
        reason = f"{phrase(step)} failed a review by {harm.review.event.agent}."
        return Suspect(step, "recorded", (harm.kind,), reason, (harm.review.index,))
    named = f" with {event.error_type}" if event.error_type else ""
    verb = "found a violation" if harm.kind == "policy" else "failed"
    reason = f"{phrase(step)} {verb}{named}."
    return Suspect(step, "recorded", (harm.kind,), reason, (), complaint(step) or None)


def _origin(cone: Cone, harm: Harm, followers: list[Harm]) -> Iterator[Suspect]:
    step, seen = harm.step, _seen(harm)
    cause = cause_of(step) if harm.kind == "error" else None
    reason = seen.reason + _CAUSES[cause]
    if "status" in step.event.inferred:
        reason += " The failure was read from its output."
    if "agent" in step.event.inferred:
        reason += " Whose step it was is its publisher's guess."
    reason += " It was recovered later." if harm.recovery else " Nothing repaired it."
    if not harm.recovery and (other := _other_success(cone, step)):
        reason += f" That tool succeeded at {other.id}, but not as a retry of this call."
    if followers:
        more = f", as did {counted(len(followers) - 1, 'more step')}" if followers[1:] else ""
        reason += f" After it, {phrase(followers[0].step, step)} went wrong too{more}."
    evidence = (*seen.evidence, *(each.step.index for each in followers))
    if harm.kind == "error" and cause != "tool" and (author := _author(cone, step)):
        wrote = f"{phrase(author)} holds code that failed when it was run in {step.id}."
        yield Suspect(author, "inferred", ("failed code",), wrote, (step.index,), seen.detail)
    yield replace(seen, reason=reason, evidence=evidence, cause=cause)


def _other_success(cone: Cone, call: Node) -> Node | None:
    later = (step for step in cone.steps if step.index > call.index and not step.failed)
    wanted = (call.event.episode, "tool", call.event.name)
    same = (it for it in later if (it.event.episode, it.event.type, it.event.name) == wanted)
    return next(same, None) if call.failed and call.event.type == "tool" else None


def _author(cone: Cone, run: Node) -> Node | None:
    """The step just before a failed call that wrote the code which the call ran."""
    if run.event.type != "tool":
        return None
    given = said(run)
    for step in cone.steps_before(run):
        if step.event.type in ("message", "model") and not is_given(step):
            # A fenced block's first line names its language.
            blocks = (block.partition("\n")[2].strip() for block in said(step).split("```")[1::2])
            if any(code and code in given for code in blocks):
                return step
    return None


def _follower(harm: Harm, origin: Node, surely: bool) -> Suspect:
    seen = _seen(harm)
    reason = f"{seen.reason} It depends on {phrase(origin, harm.step)}, which had gone wrong before"
    reason += ", so it is not the origin." if surely else ", but that link is only inferred."
    signals, evidence = (*seen.signals, "propagated"), (*seen.evidence, origin.index)
    return replace(seen, signals=signals, reason=reason, evidence=evidence)


def inputs_of_rejected(cone: Cone, origins: list[Suspect]) -> Iterator[Suspect]:
    """A review or a policy marks where harm was seen; it may have come in with an input."""
    for origin in origins:
        if origin.signals[0] in ("review", "policy"):
            for step in cone.steps_before(origin.step):
                reason = (
                    f"{phrase(step)} was an input of {phrase(origin.step, step)}, where the harm"
                    " was seen, and may have brought it in."
                )
                yield Suspect(step, "inferred", ("input",), reason, (origin.step.index,))
