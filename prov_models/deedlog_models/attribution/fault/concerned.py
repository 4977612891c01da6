"""Turns the concerns that the checks found into hints at the steps where they began."""

from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.suspects import Suspect
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.standing import standing_concerns
from deedlog_models.episodes.assembly import Episodes

_MAX_EPISODES = 10  # the nearest episodes of a cone, whose concerns are looked at
_MAX_CONCERNS = 20


def concerns_in(episodes: Episodes, cone: Cone, *, of_whole_run: bool) -> list[Concern]:
    """The concerns that showed in the cone, and that no reviewer has dismissed.

    With `of_whole_run`, those of the target's episode count even if they are outside the cone.
    """
    concerns = (
        standing.concern
        for name in islice(cone.episodes, _MAX_EPISODES)
        for standing in standing_concerns(episodes, name)
        if standing.counts
        if standing.concern.seen.place in cone.nodes or (of_whole_run and name == cone.home.name)
    )
    return list(islice(concerns, _MAX_CONCERNS))


def is_another_reading(concern: Concern, harm: Harm) -> bool:
    """Whether a concern may explain a bad run as well as an error does. One about the arguments of
    a call does not, if the tool broke down and so did nothing with them."""
    has_broken_down = harm.cause == "tool" and concern.seen.place == harm.step.place
    return harm.kind == "error" and not (concern.began.failed or has_broken_down)


def beginning(concern: Concern) -> Suspect:
    """A hint for the step at which a concern began. A loop of failures adds nothing to them."""
    return Suspect(
        concern.began,
        "inferred",
        (concern.kind, "concern"),
        concern.reason,
        (concern.seen.index,),
        quotes=concern.quotes,
        features=() if concern.kind == "loop" and concern.began.failed else ("concern",),
        seen=concern.seen.place,
    )


def showing(concern: Concern) -> Suspect:
    """The place at which a concern showed."""
    return replace(beginning(concern), step=concern.seen, evidence=(concern.began.index,))
