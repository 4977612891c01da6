"""Finds the fault: names it where the record leaves one reading, and else ranks every step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault import bad_values, ranker, readings, recorded, signals
from deedlog_models.attribution.fault.features import Features, describe
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.measured import Measurement
from deedlog_models.attribution.fault.suspects import Suspect, hint, merged, phrase
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import is_given
from deedlog_models.episodes.model import EventRef, Node

MAX_SUSPECTS = 10
_SHORTLIST = 3
_WORTH_NAMING = 0.05
_MANY_VALUES = 0.4  # of that feature, which is three of them
_HARMS = 10  # of the first and of the last, whose other readings are looked for
_FOLLOWERS = 3  # named as suspects; more would crowd out those that raised no error


class FaultSearch:
    """`open_harms` are those of `harms` to be explained."""

    def __init__(
        self,
        episodes: Episodes,
        cone: Cone,
        harms: Mapping[EventRef, Harm],
        open_harms: Mapping[EventRef, Harm],
        measured: list[Measurement],
    ) -> None:
        self._cone, self._measured = cone, measured
        self.facts: list[Suspect] = []
        self._followers: list[Suspect] = []
        self._hints: dict[EventRef, list[Suspect]] = defaultdict(list)
        examined = list(open_harms.values())
        examined[_HARMS:-_HARMS] = []
        self._checking = checking = readings.checkers(cone, examined)
        spoilt = list(bad_values.in_result(cone))
        others = {
            harm.step.place: [
                *bad_values.of_harm(cone, harm),
                *readings.of_code(cone, harm),
                *readings.of_finding(cone, harm, checking),
                *readings.of_unseen_input(cone, harm),
            ]
            for harm in examined
        }
        has_slip = any(each.features == ("altered value",) for each in spoilt)
        for outbreak in recorded.outbreaks(cone, open_harms)[: 2 * _HARMS]:
            self._weigh(outbreak, others, has_slip)
        self._add(chain(*others.values(), spoilt, signals.find(episodes, cone, harms)))

        def may_be_at_fault(step: Node) -> bool:
            kinds = {each.kind for each in self._hints.get(step.place, ())}
            if "altered" in kinds and step.event.type != "policy":  # even a checker can miscopy
                return True
            harm = harms.get(step.place)
            if harm and harm.step.place not in open_harms and not harm.is_doubtfully_repaired:
                return False
            return step.event.type != "policy" and step.event.agent not in checking

        outside = [found[0].step for at, found in self._hints.items() if at not in cone.nodes]
        named = {each.step.place for each in self.facts}
        steps = (each for each in (*outside, *cone.steps) if not is_given(each))
        self.steps = [each for each in steps if each.place in named or may_be_at_fault(each)]
        self.features: list[Features] = list(describe(self.steps, cone))
        no_help = {it.step.place for it in measured if not (it.of_agent or it.helped)}
        for step, found in zip(self.steps, self.features, strict=True):
            names = [name for each in self._hints.get(step.place, ()) for name in each.features]
            names += ["recorded"] * (step.place in named) + ["no help"] * (step.place in no_help)
            found.update(dict.fromkeys(names, 1.0))

    def _weigh(
        self, outbreak: recorded.Outbreak, others: Mapping[EventRef, list[Suspect]], has_slip: bool
    ) -> None:
        """Make its origin a fact, or else make all its harms suspects among the rest."""
        harm, later = outbreak.origin, [each for each, _ in outbreak.followers]
        step, found = harm.step, recorded.told(self._cone, harm, later)
        own = others.get(step.place, [])
        traced = (it for each in later for it in others.get(each.step.place, ()))
        is_open = (
            any(each.step is not step for each in own)
            or (harm.is_finding and step.event.agent in self._checking)
            or (not harm.review and "status" in step.event.inferred)
            or (harm.went_on and (has_slip or bool(later)))
            or (not harm.review and any(_outweighs(each, step, self._cone) for each in traced))
        )
        self._add(readings.of_rejected(self._cone, harm))
        if not is_open:
            self.facts.append(reduce(Suspect.joined, own, found))
            self._followers += [
                recorded.follower(each, step, surely)
                for each, surely in outbreak.followers[:_FOLLOWERS]
                if not each.is_finding
            ]
            return
        for each in (harm, *later[:_HARMS], *later[_HARMS:][-_HARMS:]):
            if not each.is_finding:
                told = found if each is harm else recorded.told(self._cone, each)
                kinds = {it.kind for it in others.get(each.step.place, ())}
                name = "ran code" if "code" in kinds else "error, explained" if kinds else "error"
                features = (name,) + ("worked round",) * each.went_on
                self._add([replace(told, basis="inferred", features=features)])

    def _add(self, hints: Iterable[Suspect]) -> None:
        for each in hints:
            self._hints[each.step.place].append(each)

    def chances(self, weights: ranker.Weights | None = None) -> dict[EventRef, float]:
        found = ranker.chances(self.features, weights or ranker.fitted())
        return {step.place: chance for step, chance in zip(self.steps, found, strict=True)}

    def suspects(self, weights: ranker.Weights | None = None) -> list[Suspect]:
        """Recorded origins, measured causes, the errors that followed, and then the guesses."""
        weights = weights or ranker.fitted()
        chances = self.chances(weights)
        order = sorted(range(len(self.steps)), key=lambda at: -chances[self.steps[at].place])
        guesses = [self._guess(at, weights) for at in order[: 2 * MAX_SUSPECTS]]
        everyone = [*self.facts, *self._followers, *guesses]
        confirmed = [each.suspect(everyone) for each in self._measured if each.helped]
        helped = {each.step.place for each in confirmed}
        facts = sorted(self.facts, key=lambda each: each.step.place not in helped)
        found = merged([*facts, *confirmed, *self._followers[:_FOLLOWERS], *guesses])
        found = [
            replace(it, confidence=round(chances.get(it.step.place, 0), 3))
            if it.basis == "inferred"
            else it
            for it in found
        ]
        worth = (
            it
            for it in found[_SHORTLIST:]
            if it.confidence is None or it.confidence >= _WORTH_NAMING
        )
        return [*found[:_SHORTLIST], *worth][:MAX_SUSPECTS]

    def _guess(self, at: int, weights: ranker.Weights) -> Suspect:
        step, features = self.steps[at], self.features[at]
        hints = sorted(
            self._hints.get(step.place, ()),
            key=lambda it: -sum(map(weights.__getitem__, it.features)),
        )
        if any(each.signals[0] in ("bad argument", "invented argument") for each in hints):
            hints = [
                it for it in hints if it.signals[0] not in ("altered value", "unsourced value")
            ]
        return reduce(Suspect.joined, hints) if hints else _by_position(step, features, self._cone)


def _outweighs(guess: Suspect, error: Node, cone: Cone) -> bool:
    """Whether the source of a later failure's bad value puts an earlier error in doubt."""
    is_retry = guess.seen and cone.nodes[guess.seen].event.name == error.event.name
    return guess.kind == "altered" or bool(guess.kind == "invented" and is_retry)


def _by_position(step: Node, features: Features, cone: Cone) -> Suspect:
    if "hedging" in features:
        return hint(step, "hedging", f"{phrase(step)} speaks of what it assumes or makes up.")
    if features.get("new values", 0) >= _MANY_VALUES:
        return hint(step, "new values", f"{phrase(step)} brings in values with no recorded source.")
    if "last step" in features:
        ending = "before the target" if cone.home.end else "recorded before the run went silent"
        signal, what = "last step", f"is the last {ending}"
    elif "change" in features:
        signal, what = "position", "is a call that seems to have changed something"
    else:
        signal, what = "position", "has the place and manner that faults often have"
    return hint(step, signal, f"Nothing in the record singles out a step. {phrase(step)} {what}.")
