"""Puts contribution, accountability and fault together, and keeps them apart."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from deedlog.errors import InvalidInput
from prov_models.attribution import inferred, recorded
from prov_models.attribution.accountability import accountability
from prov_models.attribution.cone import Cone, gather
from prov_models.attribution.contribution import contribution
from prov_models.attribution.harms import Harm, find_harms
from prov_models.attribution.measured import measurements
from prov_models.attribution.patterns import patterns
from prov_models.attribution.suspects import Suspect, phrase, where
from prov_models.attribution.targets import Target, resolve, trouble
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import Place
from services.runtime.attribution_questions import DEFAULT_DEPTH

MAX_SUSPECTS = 10
MAX_LISTED = 500  # of errors, and of anything else that is listed beside the answer
MAX_PATH = 4000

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
        *,
        target: str | None = None,
        artifact: str | None = None,
        depth: int = DEFAULT_DEPTH,
        assume_bad: bool = False,
        now: datetime | None = None,
        tuning: inferred.Tuning = inferred.FITTED,
    ) -> None:
        if depth < 0:
            raise InvalidInput("'depth' must be 0 or more")
        self.episodes = episodes
        self.episode = episodes.get(name)
        self.depth = depth
        self.target = resolve(episodes, self.episode, target, artifact)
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

    def to_json(self) -> dict[str, Any]:
        cone, fault = self.cone, self.suspects[0].step if self.suspects else None
        suspects = [each.to_json(cone) for each in self.suspects]
        asked = self.target.node if self.target.node and self.target.node.event.agent else None
        if asked is None or self.target.is_outcome:
            asked = fault or next(reversed(cone.steps), None)
        lists = {
            "recovered": [_harm(each) for each in self.harms.values() if each.recovery],
            "unrecovered": [_harm(each) for each in self.harms.values() if not each.recovery],
            "counterfactuals": [each.to_json() for each in self.measured],
            "patterns": patterns(self.episode),
            "missing": [at._asdict() for node in cone.nodes.values() for at in node.missing],
        }
        path = _path(cone, fault.place) if fault else []
        omitted = {name: len(found) - MAX_LISTED for name, found in lists.items()}
        omitted["fault_path"] = len(path) - MAX_PATH
        del path[MAX_PATH // 2 : -MAX_PATH // 2]
        return {
            "episode": self.episode.name,
            "outcome": self.episode.outcome,
            "head": self.episode.head,
            "verdict": self.episode.verdict and self.episode.verdict.index,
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
            "accountability": asked and accountability(self.episodes, cone, asked),
            "trouble": self.trouble,
            "fault": suspects[0] if suspects else None,
            "note": None if suspects else _NO_FAULT.get(self.trouble, _NOTHING_SHOWS),
            "suspects": suspects,
            "fault_path": path,
            **{name: found[:MAX_LISTED] for name, found in lists.items()},
            "omitted": {name: count for name, count in omitted.items() if count > 0},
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


def _path(cone: Cone, fault: Place) -> list[dict[str, Any]]:
    return [
        {"episode": node.event.episode, "event": node.id, "index": node.index, "inferred": guessed}
        for node, guessed in cone.path(fault)
    ]


def _harm(harm: Harm) -> dict[str, Any]:
    found = where(harm.step) | {"kind": harm.kind, "error_type": harm.step.event.error_type}
    if harm.recovery is None:
        return found
    by = harm.recovery.by
    return found | {
        "how": harm.recovery.how,
        "basis": "inferred" if harm.recovery.inferred else "recorded",
        "by": {
            "episode": by.event.episode,
            "event": by.event.id,
            "index": by.index,
            "agent": by.event.agent,
        },
    }
