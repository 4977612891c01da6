"""Reads `packet` records back, and puts their checks into words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, cast

from deedlog.answers.gate import Check, Facts, Gate
from deedlog.format.acts import facts_of
from deedlog.format.records import Record
from deedlog.log import Log, Selection, about
from deedlog_models.concerns.standing import meaning_of
from deedlog_models.evaluation import evaluations

METHOD = 2

# Facts hold no free text, so a check keeps a code and figures, and these put them into words.
_WORDS = {
    "complete": "Every required field is recorded.",
    "nothing_required": "None of the required fields applies to this episode.",
    "incomplete": "Completeness is {value:.4g}, below the {threshold:g} that is required. "
    "Lacking: {lacking}.",
    "intact": "Every hash and signature matches (records: {records}, signed: {signatures}).",
    "altered": "These do not match what was recorded: {faults}.",
    "no_plan": "No plan names its steps.",
    "compared": "Steps in common: {common}, of {planned} planned and {executed} executed.",
    "nothing_cited": "Nothing is cited.",
    "cited": "{retrieved} of {cited} cited artifacts had been retrieved.",
    "no_violation": "No violation of a policy is recorded.",
    "violated": "{open} of {violations} violations are unresolved.",
    "no_concern": "The checks found no concern.",
    "not_checked": "Its content was not checked for concerns.",
    "no_cohort": "The episode names no cohort.",
    "too_few": "Too few to tell: this cohort and another each need {min_group} outcomes.",
    "gap": "Across {groups} cohorts of the {within}, success runs from {lowest_ok} of {lowest_n} "
    "to {highest_ok} of {highest_n}.",
}
_EXCUSED = " Does not apply, since a trace or transcript cannot record it: {not_applicable}."


def in_words(gate: Gate) -> Gate:
    """Copy a gate's result, adding to each check a `detail` that says its result in words."""

    def detail(check: Check) -> str:
        if check["code"] == "concerns":
            return _concerns_in_words(check)
        if check["code"] == "no_concern" and check["figures"].get("dismissed"):
            return "A reviewer has dismissed each concern that the checks found."
        given = {
            name: ", ".join(figure) if isinstance(figure, list) else figure
            for name, figure in check["figures"].items()
        }
        words = _WORDS.get(check["code"], check["code"]) + _EXCUSED * ("not_applicable" in given)
        return words.format_map({**check, **given})

    return gate | {"checks": [check | {"detail": detail(check)} for check in gate["checks"]]}


def _concerns_in_words(check: Check) -> str:
    return " ".join(
        f"The {subject} {meaning_of(kind)} ({kind}; inferred)."
        for subject in ("output", "run")
        for kind in cast(list[str], check["figures"][f"of_{subject}"])
    )


@dataclass(frozen=True)
class HeldPacket:
    """A packet's facts, with the record that holds them if there is one."""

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
        """The packet of the episode's latest evaluation, or None if it is not recorded yet."""
        if not (evaluation := evaluations.RecordedEvaluation.latest(log, episode)):
            return None
        index = evaluation.record.index
        scored = (
            (packet, packet.facts["evaluation"]) for packet in cls.recorded(log, episode, index)
        )
        return next(
            (packet for packet, scores in scored if scores and scores["index"] == index), None
        )
