"""Finds the fault: names it if the record allows only one reading, and otherwise ranks the steps.

The rules:

1. The open harms are grouped into outbreaks: an origin, which depends on no other open harm, and
   the harms that depend on it (see `recorded.py`).
2. An origin is a recorded fault only if it has no other reading. It has one if another step may
   have caused it (`bad_values.py`, `readings.py`), if it is the finding of an agent that only
   checks, or if its failure was only inferred from its output. An error also has one if the run has
   a concern, if the run talked on to an answer (`admissions.py`), if its agent went on and
   something else went wrong, or if a later harm traces to an altered value, or to an invented one
   in a call of the same name. A call that found nothing for an id as given is no origin at all.
3. The harms of an outbreak in doubt become hints, apart from the findings of checks. So do the
   beginnings of concerns (`concerned.py`), what the result rests on (`results.py`), and general
   signs of trouble (`signals.py`).
4. The candidates are the cone's steps and any others with a hint, apart from what the run was
   given. Unless it is a recorded fault, a policy check is no candidate. Nor is a checker's step or
   a step that was surely repaired, unless it altered a value or a concern began there.
5. The ranker gives each candidate a chance, from its hints and from its place and manner in the run
   (`features.py`, `ranker.py`).
6. The suspects are, in order: recorded faults, steps whose change helped in a replay, a few harms
   that followed a recorded fault, and the candidates by chance. After the first three, an inferred
   suspect needs a chance of 5%. At most ten are named. One with no sign against it, or with a
   chance under 25%, is weak: it is only a place to read (`places.py`).

Example: `lookup` returns the order ORD-48213, and `refund` is called with that id and fails with
"service unavailable". Nothing repairs it and no other step explains it, so `refund` is the recorded
fault. Now suppose that a planner's message passed on ORD-48231, and `refund` failed with "ORD-48231
not found". The id traces back to the planner, who swapped two digits, so the origin is in doubt.
Both steps get hints, and the ranker orders them as inferred suspects.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault import (
    admissions,
    bad_values,
    concerned,
    places,
    ranker,
    readings,
    recorded,
    results,
    signals,
)
from deedlog_models.attribution.fault.features import Features, describe, tries_change
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.measured import Measurement
from deedlog_models.attribution.fault.suspects import Suspect, merged
from deedlog_models.concerns.concern import Concern
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import is_given
from deedlog_models.episodes.model import EventRef, Node

MAX_SUSPECTS = 10
_SHORTLIST = 3  # this many suspects are named however low their chance
_WORTH_NAMING = 0.05
_HARMS_PER_END = 10  # other readings are sought for this many first and last harms
_MAX_FOLLOWERS = 3  # later harms named as suspects; more would crowd out steps with no error
# A hint with the first signal makes those with the others needless in a reason.
_SAYS_THE_SAME = {
    "bad argument": ("altered", "altered value", "unsourced value"),
    "invented argument": ("altered value", "unsourced value"),
    "concern": ("altered value", "unsourced value"),
}


class FaultSearch:
    """The search for the fault in one cone. `open_harms` are those of `harms` to be explained.

    `facts` holds the recorded faults, `steps` the candidates, and `features` what the ranker knows
    of each candidate.
    """

    def __init__(
        self,
        episodes: Episodes,
        cone: Cone,
        harms: Mapping[EventRef, Harm],
        open_harms: Mapping[EventRef, Harm],
        measured: list[Measurement],
        concerns: Sequence[Concern],
    ) -> None:
        self._cone, self._measured, self._concerns = cone, measured, concerns
        self.facts: list[Suspect] = []
        self._followers: list[Suspect] = []
        self._hints: dict[EventRef, list[Suspect]] = defaultdict(list)
        examined = list(open_harms.values())
        examined[_HARMS_PER_END:-_HARMS_PER_END] = []
        self._checkers = checking = readings.checkers(cone, examined)
        result_hints = list(results.find(cone))
        other_readings = {
            harm.step.place: [
                *([*bad_values.of_harm(cone, harm)] or bad_values.of_relayed_input(cone, harm)),
                *readings.of_code(cone, harm),
                *readings.of_finding(cone, harm, checking),
                *readings.of_unseen_input(cone, harm),
            ]
            for harm in examined
        }
        has_slip = any(suspect.features == ("altered value",) for suspect in result_hints)
        excused = {
            harm.step.place: place_to_read
            for harm in examined
            if (place_to_read := bad_values.as_given(cone, harm))
        }
        self._add_hints(excused.values())
        to_explain = {place: harm for place, harm in open_harms.items() if place not in excused}
        for outbreak in recorded.outbreaks(cone, to_explain)[: 2 * _HARMS_PER_END]:
            self._weigh_outbreak(outbreak, other_readings, has_slip)
        self._add_hints(map(concerned.beginning, concerns))
        self._add_hints(
            chain(*other_readings.values(), result_hints, signals.find(episodes, cone, harms))
        )

        def may_be_at_fault(step: Node) -> bool:
            is_shown = any(  # even a checker can miscopy
                suspect.kind == "altered" or "concern" in suspect.signals
                for suspect in self._hints.get(step.place, ())
            )
            if is_shown and step.event.type != "policy":
                return True
            harm = harms.get(step.place)
            if harm and harm.step.place not in open_harms and not harm.is_doubtfully_repaired:
                return False
            return step.event.type != "policy" and step.event.agent not in checking

        outside = [hints[0].step for place, hints in self._hints.items() if place not in cone.nodes]
        named = {fact.step.place for fact in self.facts}
        steps = (step for step in (*outside, *cone.steps) if not is_given(step))
        self.steps = [step for step in steps if step.place in named or may_be_at_fault(step)]
        self.features: list[Features] = list(describe(self.steps, cone))
        no_help = {
            measurement.step.place
            for measurement in measured
            if not (measurement.of_agent or measurement.helped)
        }
        for step, features in zip(self.steps, self.features, strict=True):
            names = [
                name for suspect in self._hints.get(step.place, ()) for name in suspect.features
            ]
            names += ["recorded"] * (step.place in named) + ["no help"] * (step.place in no_help)
            features.update(dict.fromkeys(names, 1.0))

    def _weigh_outbreak(
        self,
        outbreak: recorded.Outbreak,
        other_readings: Mapping[EventRef, list[Suspect]],
        has_slip: bool,
    ) -> None:
        """Take an outbreak's origin as a recorded fault or, if it is in doubt, turn the outbreak's
        harms into hints."""
        harm, later = outbreak.origin, [follower for follower, _ in outbreak.followers]
        step, origin_suspect = harm.step, recorded.told(self._cone, harm, later)
        origin_readings = other_readings.get(step.place, [])
        traced = (
            reading for follower in later for reading in other_readings.get(follower.step.place, ())
        )
        talked_on = harm.kind == "error" and admissions.went_on_to_answer(self._cone, step)
        is_in_doubt = (
            talked_on
            or any(concerned.is_another_reading(concern, harm) for concern in self._concerns)
            or any(reading.step is not step for reading in origin_readings)
            or (harm.is_finding and step.event.agent in self._checkers)
            or (not harm.review and "status" in step.event.inferred)
            or (harm.went_on and (has_slip or bool(later)))
            or (
                not harm.review and any(_outweighs(reading, step, self._cone) for reading in traced)
            )
        )
        self._add_hints(readings.of_rejected(self._cone, harm))
        if not is_in_doubt:
            self.facts.append(reduce(Suspect.joined, origin_readings, origin_suspect))
            self._followers += [
                recorded.follower(follower, step, surely)
                for follower, surely in outbreak.followers[:_MAX_FOLLOWERS]
                if not follower.is_finding
            ]
            return
        for outbreak_harm in (
            harm,
            *later[:_HARMS_PER_END],
            *later[_HARMS_PER_END:][-_HARMS_PER_END:],
        ):
            if not outbreak_harm.is_finding:
                suspect = (
                    origin_suspect
                    if outbreak_harm is harm
                    else recorded.told(self._cone, outbreak_harm)
                )
                kinds = {
                    reading.kind for reading in other_readings.get(outbreak_harm.step.place, ())
                }
                name = "ran code" if "code" in kinds else "error, explained" if kinds else "error"
                is_passed = outbreak_harm.went_on or (
                    talked_on and admissions.went_on_to_answer(self._cone, outbreak_harm.step)
                )
                # A look-up can be done without, but a change that was never made is still missing.
                is_passed &= not tries_change(outbreak_harm.step)
                features = (name,) + ("worked round",) * is_passed
                self._add_hints([replace(suspect, basis="inferred", features=features)])

    def _add_hints(self, hints: Iterable[Suspect]) -> None:
        for suspect in hints:
            self._hints[suspect.step.place].append(suspect)

    def chances(self, weights: ranker.Weights | None = None) -> dict[EventRef, float]:
        """Each candidate's chance of being the fault, by the fitted weights unless given others."""
        step_chances = ranker.chances(self.features, weights or ranker.fitted())
        return {step.place: chance for step, chance in zip(self.steps, step_chances, strict=True)}

    def suspects(self, weights: ranker.Weights | None = None) -> list[Suspect]:
        """The suspects in order: recorded faults, causes measured in replays, the harms that
        followed, and then the ranker's guesses."""
        weights = weights or ranker.fitted()
        chances = self.chances(weights)
        order = sorted(range(len(self.steps)), key=lambda at: -chances[self.steps[at].place])
        guesses = [self._guess(at, weights) for at in order[: 2 * MAX_SUSPECTS]]
        everyone = [*self.facts, *self._followers, *guesses]
        confirmed = [
            measurement.suspect(everyone) for measurement in self._measured if measurement.helped
        ]
        helped = {suspect.step.place for suspect in confirmed}
        facts = sorted(self.facts, key=lambda fact: fact.step.place not in helped)
        ranked = merged([*facts, *confirmed, *self._followers[:_MAX_FOLLOWERS], *guesses])
        ranked = [
            replace(suspect, confidence=round(chances.get(suspect.step.place, 0), 3))
            if suspect.basis == "inferred"
            else suspect
            for suspect in ranked
        ]
        worth_naming = (
            suspect
            for suspect in ranked[_SHORTLIST:]
            if suspect.confidence is None or suspect.confidence >= _WORTH_NAMING
        )
        return [*ranked[:_SHORTLIST], *worth_naming][:MAX_SUSPECTS]

    def _guess(self, at: int, weights: ranker.Weights) -> Suspect:
        """The candidate at index `at` as a suspect, with its weightiest hint first."""
        step, features = self.steps[at], self.features[at]
        hints = sorted(
            self._hints.get(step.place, ()),
            key=lambda suspect: (suspect.is_weak, -sum(map(weights.__getitem__, suspect.features))),
        )
        signals = {signal for suspect in hints for signal in suspect.signals}
        said_twice = {twice for signal in signals for twice in _SAYS_THE_SAME.get(signal, ())}
        hints = [suspect for suspect in hints if suspect.signals[0] not in said_twice]
        return reduce(Suspect.joined, hints or [places.place_to_read(step, features, self._cone)])


def _outweighs(guess: Suspect, error: Node, cone: Cone) -> bool:
    """Whether the source of a later failure's bad value puts an earlier error in doubt."""
    is_retry = guess.seen and cone.nodes[guess.seen].event.name == error.event.name
    return guess.kind == "altered" or bool(guess.kind == "invented" and is_retry)
