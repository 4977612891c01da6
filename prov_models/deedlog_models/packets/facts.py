"""Reads `packet` records back, and puts their checks into words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from deedlog.answers.gate import Check, Facts, Gate
from deedlog.format.acts import facts_of
from deedlog.format.records import Record
from deedlog.log import Log, Selection, about
from deedlog_models.evaluation import evaluations

METHOD = 2

# Facts hold no free text, so a check keeps a code and figures, and these put them into words.
_WORDS = {
    "complete": "Every required field is recorded.",
    "nothing_required": "None of the required fields applies to this episode.",
    "incomplete": "Readiness is {value:.4g} and {threshold:g} is asked for; lacking: {lacking}.",
    "intact": "Every hash and signature matches (records: {records}, signed: {signatures}).",
    "altered": "These do not match what was recorded: {faults}.",
    "no_plan": "No plan names its steps.",
    "compared": "Steps in common: {common}, of {planned} planned and {executed} executed.",
    "nothing_cited": "Nothing is cited.",
    "cited": "{retrieved} of {cited} cited artifacts had been retrieved.",
    "no_violation": "No violation of a policy is recorded.",
    "violated": "{open} of {violations} violations are unresolved.",
    "no_cohort": "The episode names no cohort.",
    "too_few": "Too few to tell: this cohort and another each need {min_group} outcomes.",
    "gap": "Across {groups} cohorts of the {within}, success runs from {lowest_ok} of {lowest_n} "
    "to {highest_ok} of {highest_n}.",
}
_EXCUSED = " Does not apply, since a trace or transcript cannot record it: {not_applicable}."


def in_words(gate: Gate) -> Gate:
    """With each check's `detail`."""

    def detail(check: Check) -> str:
        given = {k: ", ".join(v) if isinstance(v, list) else v for k, v in check["figures"].items()}
        words = _WORDS.get(check["code"], check["code"]) + _EXCUSED * ("not_applicable" in given)
        return words.format_map({**check, **given})

    return gate | {"checks": [each | {"detail": detail(each)} for each in gate["checks"]]}


@dataclass(frozen=True)
class HeldPacket:
    facts: Facts
    record: Record | None  # None for the provisional packet of an episode that has not ended

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(facts_of(record.event, Facts), record)

    @classmethod
    def recorded(cls, log: Log, episode: str, start: int = 0) -> Iterator[Self]:
        """The episode's packets of both kinds, oldest first."""
        found = log.scan(Selection(start, episode=about(episode), content=False))
        return (cls.of(record) for record in found if record.event.type == "packet")

    @classmethod
    def holding(cls, log: Log, episode: str) -> Self | None:
        """The packet of the evaluation that holds, once it is recorded."""
        if not (evaluation := evaluations.RecordedEvaluation.latest(log, episode)):
            return None
        index = evaluation.record.index
        scored = ((each, each.facts["evaluation"]) for each in cls.recorded(log, episode, index))
        return next((each for each, scores in scored if scores and scores["index"] == index), None)
