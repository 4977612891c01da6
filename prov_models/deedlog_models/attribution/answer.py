"""Builds the answer to an attribution question.

The answer has three separate parts: who contributed to the result, who is accountable for it, and
which step was at fault.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, cast

from deedlog.answers.attribution import (
    NOTHING_SINGLED_OUT,
    EpisodeAttribution,
    Harmed,
    Likelihood,
    Odds,
    Opinion,
    PathStep,
)
from deedlog_models.attribution.accountability import accountability
from deedlog_models.attribution.cone import Cone, gather
from deedlog_models.attribution.contribution import contribution
from deedlog_models.attribution.fault import bad_values, concerned
from deedlog_models.attribution.fault.admissions import went_on_to_answer
from deedlog_models.attribution.fault.causes import found_nothing
from deedlog_models.attribution.fault.harms import Harm, find_harms
from deedlog_models.attribution.fault.measured import Measurement, measurements
from deedlog_models.attribution.fault.recorded import ruled, sighting
from deedlog_models.attribution.fault.search import MAX_SUSPECTS, FaultSearch
from deedlog_models.attribution.fault.suspects import Suspect, merged, phrase, where
from deedlog_models.attribution.lineage import hop
from deedlog_models.attribution.patterns import patterns
from deedlog_models.attribution.targets import Target, resolve, trouble
from deedlog_models.calls.effects import only_looks
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.standing import standing_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import HeldOpinion
from deedlog_models.episodes.model import EpisodeGraph, EventRef, acted, basis
from deedlog_models.parts import Limits
from deedlog_models.questions import EpisodeOptions

MAX_LISTED = 500  # the most entries in a list of the answer, such as the list of errors
MAX_PATH = 4000
_MAX_ALTERED = 20
_RANKS = ("at fault", "the second most likely", "the third most likely")
_DEFAULT_OPTIONS = EpisodeOptions.model_validate({})

_NOTHING_SHOWS = "No step that the target depends on shows a fault."
_ONLY_CONCERNS = "No step is suspected, apart from those that a concern names."
_PLACES_TO_READ = f"{NOTHING_SINGLED_OUT} The steps named are places to read, and not culprits."
_NO_FAULT = {
    None: "No fault was looked for, since nothing says that the result is bad.",
    "open": "The episode has not ended, and has no unrepaired error so far.",
}


class _Examination(NamedTuple):
    """What the records show about a target, before any guess at the fault."""

    episode: EpisodeGraph
    target: Target
    cone: Cone
    harms: dict[EventRef, Harm]
    open_harms: dict[EventRef, Harm]  # the harms that are left to be explained
    measured: list[Measurement]


def _examine(episodes: Episodes, name: str, asked: EpisodeOptions) -> _Examination:
    episode = episodes.get(name)
    target = resolve(episodes, episode, asked.target, asked.artifact)
    cone = gather(episodes, target.episode, target.roots, asked.depth)
    harms = find_harms(episodes, cone)
    measured = measurements(cone) if target.is_outcome else []
    return _Examination(episode, target, cone, harms, _unrepaired(harms, target), measured)


def is_an_answer(cone: Cone, harm: Harm) -> bool:
    """Whether an error only tells a lookup that nothing was found, and no miscopy is why."""
    is_lookup = harm.kind == "error" and only_looks(harm.step.event.name)
    if not (is_lookup and found_nothing(harm.step)):
        return False
    return not any(suspect.kind == "altered" for suspect in bad_values.of_harm(cone, harm))


class Inquiry:
    """One attribution question about one episode, with its cone, harms and suspects.

    `now` is used to tell a dead run from a live one. It defaults to the time of the log's last
    record.
    """

    def __init__(
        self,
        episodes: Episodes,
        name: str,
        asked: EpisodeOptions = _DEFAULT_OPTIONS,
        *,
        now: datetime | None = None,
    ) -> None:
        assume_bad, question = asked.assume_bad, (name, asked.target, asked.artifact, asked.depth)

        def examine() -> _Examination:
            key = "examination", *question
            return episodes.part(key, lambda: _examine(episodes, name, asked))

        def search() -> FaultSearch:
            _, _, cone, harms, open_harms, measured = examine()
            return FaultSearch(episodes, cone, harms, open_harms, measured, self.concerns)

        self.episodes, self.depth = episodes, asked.depth
        self.episode, self.target, self.cone, self.harms, self.open_harms, self.measured = examine()
        target, cone = self.target, self.cone
        has_harm = any(
            place.episode == name and not is_an_answer(cone, harm)
            for place, harm in self.open_harms.items()
        )
        self.trouble = trouble(episodes.log, self.episode, target, assume_bad, has_harm, now)
        # Guess only about what is itself known or said to be bad.
        is_bad = assume_bad or target.is_bad or (self.trouble == "died" and target.is_outcome)
        self.search = None
        self.concerns: list[Concern] = []
        if self.trouble and (
            is_bad or self.open_harms or any(measurement.helped for measurement in self.measured)
        ):
            self.concerns = concerned.concerns_in(episodes, cone, of_whole_run=target.is_outcome)
            standing = [(concern.kind, concern.seen.place) for concern in self.concerns]
            self.search = episodes.part(("search", *question, assume_bad, *standing), search)
        rulings = ruled(cone, target.is_outcome) if self.trouble else []
        self.suspects = self.search.suspects() if self.search else []
        if rulings:
            named = {ruling.step.place for ruling in rulings}
            others = (suspect for suspect in self.suspects if suspect.step.place not in named)
            self.suspects = merged([*rulings, *others])[:MAX_SUSPECTS]
        self.opinion: Opinion | None = None

    @property
    def seen(self) -> Suspect | None:
        """Where harm showed: the harm or the concern that the first suspect explains, or else the
        last open harm that depends on that suspect, unless the run went on past it to an answer. So
        it never comes before the fault."""
        first = self.suspects[0] if self.suspects else None
        for concern in self.concerns if first and "concern" in first.signals else ():
            if first and (concern.began.place, concern.seen.place) == (
                first.step.place,
                first.seen,
            ):
                return concerned.showing(concern)
        if first and first.seen in self.harms:
            return sighting(self.harms[first.seen])
        after = self.cone.depending_on(first.step) if first else self.open_harms
        place = next((place for place in reversed(self.open_harms) if place in after), None)
        if not (place and self.search):
            return None
        is_beside_the_point = first and first.step.place != place and not self.harms[place].review
        if is_beside_the_point and went_on_to_answer(self.cone, self.harms[place].step):
            return None
        return sighting(self.harms[place])

    def held_opinion(self, model: str | None = None) -> HeldOpinion | None:
        """The latest recorded opinion of a judge on this question, by `model` if one is named."""
        held = HeldOpinion.recorded(self.episodes.log, self.episode, self.target.node)
        return next((opinion for opinion in held if model in (None, opinion.model)), None)

    def prefer(self, opinion: HeldOpinion) -> None:
        """Put a judge's choices before all other inferred suspects, but after the recorded origins.
        Each keeps the ranker's confidence, since a model's own is not measured."""
        chances, chosen = self.search.chances() if self.search else {}, []
        for rank, (place, why) in zip(_RANKS, opinion.choices, strict=False):
            if place.episode in self.cone.episodes and (step := self.episodes.node(place)):
                reason = f"In the opinion of the model {opinion.model}, {phrase(step)} is {rank}."
                choice = Suspect(step, "inferred", ("judge",), reason, detail=why)
                chosen.append(replace(choice, confidence=round(chances.get(place, 0), 3)))
        facts = [suspect for suspect in self.suspects if suspect.is_established]
        self.suspects = merged([*facts, *chosen, *self.suspects])[:MAX_SUSPECTS]
        self.opinion = opinion.to_json(used=True)

    def _odds(self) -> Odds:
        """The chance that each agent, role and team is at fault, summed over its steps."""
        steps, chances = (self.search.steps, self.search.chances()) if self.search else ([], {})

        def by(level: str) -> list[Likelihood]:
            sums: dict[str | None, float] = defaultdict(float)
            for step in steps:
                sums[getattr(step.party, level)] += chances[step.place]
            ranked = sorted(sums.items(), key=lambda pair: -pair[1])[:MAX_SUSPECTS]
            return [Likelihood(name=name, confidence=round(chance, 3)) for name, chance in ranked]

        return {"agents": by("agent"), "roles": by("role"), "teams": by("team")}

    def to_json(self) -> EpisodeAttribution:
        cone, fault = self.cone, self.suspects[0].step if self.suspects else None
        suspects = [suspect.to_json(cone) for suspect in self.suspects]
        if suspects and suspects[0]["weak"]:
            suspects[0]["reason"] = f"{NOTHING_SINGLED_OUT} {suspects[0]['reason']}"
        asked = self.target.node if self.target.node and self.target.node.event.agent else None
        if asked is None or self.target.is_outcome:
            asked = fault or next(reversed(cone.steps), None)
        asked_cone = cone
        if asked and asked.place not in cone.nodes:  # a value came from it by a way with no link
            home = self.episodes.get(asked.place.episode)
            asked_cone = gather(self.episodes, home, {asked.place: False}, self.depth)
        harms, limits = [_harm_to_json(harm) for harm in self.harms.values()], Limits(MAX_LISTED)
        missing = [parent._asdict() for node in cone.nodes.values() for parent in node.missing]
        fault_path = cone.path(fault) if fault else ()
        path: list[PathStep] = [
            {**node.located, "inferred": guessed} for node, guessed in fault_path
        ]
        limits("fault_path", path, MAX_PATH)
        del path[MAX_PATH // 2 : -MAX_PATH // 2]
        held = None if self.opinion or not self.suspects else self.held_opinion()
        opinion = held.to_json(used=False) if held else self.opinion
        concerns = standing_concerns(self.episodes, self.episode.name)
        note = _NO_FAULT.get(self.trouble, _NOTHING_SHOWS)
        note = _ONLY_CONCERNS if any(concern.counts for concern in concerns) else note
        return {
            **({"judge": opinion} if opinion else {}),  # type: ignore[typeddict-item]
            "episode": self.episode.name,
            "outcome": self.episode.outcome,
            "head": self.episode.head,
            "verdict": self.episode.verdict.index if self.episode.verdict else None,
            "target": self.target.to_json(),
            "cone": {
                "steps": len(cone.steps),
                "episodes": list(cone.episodes)[:MAX_LISTED],
                "depth": self.depth,
                "cut": bool(cone.beyond),
                "beyond": list(cone.beyond[:MAX_LISTED]),
                "erased": sum(step.record.content is None for step in cone.steps),
            },
            **contribution(cone),
            "accountability": accountability(self.episodes, asked_cone, asked) if asked else None,
            "concerns": [concern.to_json() for concern in limits("concerns", concerns)],
            "trouble": self.trouble,
            "fault": suspects[0] if suspects else None,
            "seen": seen.to_json(cone) if (seen := self.seen) else None,
            "note": note if not suspects else _PLACES_TO_READ if suspects[0]["weak"] else None,
            "suspects": suspects,
            "odds": self._odds(),
            "altered": [
                hop(cone.flow, holding)
                for holding in limits("altered", cone.flow.altered, _MAX_ALTERED)
            ],
            "fault_path": path,
            "recovered": limits("recovered", [harm for harm in harms if "by" in harm]),
            "unrecovered": limits("unrecovered", [harm for harm in harms if "by" not in harm]),
            "counterfactuals": limits(
                "counterfactuals", [measurement.to_json() for measurement in self.measured]
            ),
            "patterns": limits("patterns", patterns(self.episode)),
            "missing": limits("missing", missing),
            "omitted": limits.omitted,
        }


def _unrepaired(harms: Mapping[EventRef, Harm], target: Target) -> dict[EventRef, Harm]:
    """The harms that nothing repaired, and the target's own harm if the target is bad. Whoever asks
    about a failed step wants its cause, even if it was recovered later."""
    asked = target.node.place if target.node and target.is_bad else None
    return {
        place: harm
        for place, harm in harms.items()
        if not (harm.recovery or harm.is_passed_over) or place == asked
    }


def _harm_to_json(harm: Harm) -> Harmed:
    step, repair = harm.step, harm.recovery
    entry = cast(Harmed, {**where(step), "kind": harm.kind, "error_type": step.event.error_type})
    if repair:
        entry |= {"how": repair.how, "basis": basis(repair.inferred), "by": acted(repair.by)}
    return entry


def attribute(
    episodes: Episodes, name: str, *, now: datetime | None = None, **options: Any
) -> EpisodeAttribution:
    """Answer an attribution question about an episode. `options` are those of `EpisodeOptions`."""
    return Inquiry(episodes, name, EpisodeOptions(**options), now=now).to_json()
