"""Puts contribution, accountability and fault together, and keeps them apart."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from deedlog.answers.attribution import EpisodeAttribution, Harmed, PathStep
from prov_models.attribution import inferred, recorded
from prov_models.attribution.accountability import accountability
from prov_models.attribution.cone import gather
from prov_models.attribution.contribution import contribution
from prov_models.attribution.harms import Harm, find_harms
from prov_models.attribution.measured import measurements
from prov_models.attribution.patterns import patterns
from prov_models.attribution.suspects import Suspect, phrase, where
from prov_models.attribution.targets import Target, resolve, trouble
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import Place, acted, basis
from prov_models.parts import Limits
from prov_models.questions import EpisodeOptions

MAX_SUSPECTS = 10
MAX_LISTED = 500  # of errors, and of anything else that is listed beside the answer
MAX_PATH = 4000
_USUAL = EpisodeOptions.model_validate({})

_NOTHING_SHOWS = "No step that the target depends on shows a fault."
_NO_FAULT = {
    None: "No fault was looked for, since nothing says that the result is bad.",
    "open": "The episode has not ended, and has no unrepaired error so far.",
}


class Inquiry:
    """One question about one episode. `now` tells a dead run from a live one; without it, the
    time of the log's last record does."""

    def __init__(
        self,
        episodes: Episodes,
        name: str,
        asked: EpisodeOptions = _USUAL,
        *,
        now: datetime | None = None,
        tuning: inferred.Tuning = inferred.FITTED,
    ) -> None:
        depth, assume_bad = asked.depth, asked.assume_bad
        self.episodes = episodes
        self.episode = episodes.get(name)
        self.depth = depth
        self.target = resolve(episodes, self.episode, asked.target, asked.artifact)
        self.cone = gather(episodes, self.target.episode, self.target.roots, depth)
        self.trouble = trouble(episodes.log, self.episode, self.target, assume_bad, now)
        self.harms = find_harms(self.cone, assume_bad=assume_bad)
        self.measured = measurements(self.cone) if self.target.is_outcome else []
        self.suspects = self._rank(assume_bad, tuning)[:MAX_SUSPECTS] if self.trouble else []

    def prefer(self, opinion: Suspect) -> None:
        """Put a suspect before all others that are inferred, but after the recorded origins."""
        facts = [each for each in self.suspects if each.is_established]
        self.suspects = _merged([*facts, opinion, *self.suspects])[:MAX_SUSPECTS]

    def _rank(self, assume_bad: bool, tuning: inferred.Tuning) -> list[Suspect]:
        """Recorded origins, measured causes, the errors that followed, and then the guesses."""
        cone, unrepaired = self.cone, _unrepaired(self.harms, self.target)
        origins, followers = recorded.trace(cone, unrepaired, MAX_SUSPECTS)
        guesses = list(recorded.inputs_of_rejected(cone, origins))
        # Guess only about what is itself known or said to be bad.
        if assume_bad or self.target.is_bad or (self.trouble == "died" and self.target.is_outcome):
            guesses += inferred.rank(self.episodes, cone, self.harms, tuning)
            if not origins and not guesses:
                guesses += inferred.last_resort(cone)
        guesses = [it for it in guesses if not _is_repaired(self.harms.get(it.step.place))]

        others = [*origins, *followers, *guesses]
        confirmed = [each.suspect(others) for each in self.measured if each.helped]
        helped = {each.step.place for each in confirmed}
        no_help = {each.step.place for each in self.measured if not each.of_agent} - helped
        guesses.sort(key=lambda each: each.step.place in no_help)
        facts = [each for each in origins if confirmed and each.basis == "recorded"]
        facts.sort(key=lambda each: each.step.place not in helped)
        return _merged([*facts, *confirmed, *origins, *followers, *guesses])

    def to_json(self) -> EpisodeAttribution:
        cone, fault = self.cone, self.suspects[0].step if self.suspects else None
        suspects = [each.to_json(cone) for each in self.suspects]
        asked = self.target.node if self.target.node and self.target.node.event.agent else None
        if asked is None or self.target.is_outcome:
            asked = fault or next(reversed(cone.steps), None)
        harms, most = [_harm(each) for each in self.harms.values()], Limits(MAX_LISTED)
        missing = [at._asdict() for node in cone.nodes.values() for at in node.missing]
        way = cone.path(fault.place) if fault else ()
        path: list[PathStep] = [{**node.located, "inferred": guessed} for node, guessed in way]
        most("fault_path", path, MAX_PATH)
        del path[MAX_PATH // 2 : -MAX_PATH // 2]
        return {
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
            **contribution(cone),  # type: ignore[typeddict-item]  # mypy wants `judge` in it
            "accountability": accountability(self.episodes, cone, asked) if asked else None,
            "trouble": self.trouble,
            "fault": suspects[0] if suspects else None,
            "note": None if suspects else _NO_FAULT.get(self.trouble, _NOTHING_SHOWS),
            "suspects": suspects,
            "fault_path": path,
            "recovered": most("recovered", [each for each in harms if "by" in each]),
            "unrecovered": most("unrecovered", [each for each in harms if "by" not in each]),
            "counterfactuals": most("counterfactuals", [it.to_json() for it in self.measured]),
            "patterns": most("patterns", patterns(self.episode)),
            "missing": most("missing", missing),
            "omitted": most.omitted,
        }


def _is_repaired(harm: Harm | None) -> bool:
    """An error whose repair is in doubt may still be suspected."""
    return bool(harm and harm.recovery and not harm.is_doubtfully_repaired)


def _unrepaired(harms: Mapping[Place, Harm], target: Target) -> dict[Place, Harm]:
    """Whoever asks about a failed step wants its cause, even if it was recovered later."""
    asked = target.node.place if target.node and target.is_bad else None
    return {place: harm for place, harm in harms.items() if not harm.recovery or place == asked}


def _merged(suspects: list[Suspect]) -> list[Suspect]:
    """One suspect for each step, at its best rank. A guess is never added to a recorded reason."""
    found: dict[Place, Suspect] = {}
    for each in suspects:
        first = found.setdefault(each.step.place, each)
        if each.basis == first.basis and not set(each.signals) <= set(first.signals):
            also = each.reason
            if also.startswith(named := phrase(each.step)):
                also = "It" + also.removeprefix(named)
            found[each.step.place] = replace(
                first,
                signals=tuple(dict.fromkeys(first.signals + each.signals)),
                reason=f"{first.reason} {also}",
                evidence=first.evidence + each.evidence,
                detail=first.detail or each.detail,
            )
    return list(found.values())


def _harm(harm: Harm) -> Harmed:
    step, repair = harm.step, harm.recovery
    found = cast(Harmed, {**where(step), "kind": harm.kind, "error_type": step.event.error_type})
    if repair:
        found |= {"how": repair.how, "basis": basis(repair.inferred), "by": acted(repair.by)}
    return found


def attribute(
    episodes: Episodes, name: str, *, now: datetime | None = None, **options: Any
) -> EpisodeAttribution:
    return Inquiry(episodes, name, EpisodeOptions(**options), now=now).to_json()
