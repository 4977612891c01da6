"""Turns the concerns that the checks found into hints at the steps where they began."""

from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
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
