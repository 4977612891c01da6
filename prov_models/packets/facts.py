"""The facts of a `packet` record: references, figures and gate results, and never content."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from deedlog.events import Value
from deedlog.format.acts import facts_of
from deedlog.format.records import Record
from deedlog.log import Log, Selection, about
from prov_models.episodes.model import Outcome
from prov_models.evaluation import evaluations

METHOD = 1
Mode = Literal["block", "warn"]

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


class Check(Value):
    name: str
    mode: Mode
    passed: bool | None  # None where it does not apply, or there are too few to tell
    value: float | None = None
    threshold: float | None = None
    code: str
    figures: dict[str, int | str | list[str]] = Field(default_factory=dict)
    evidence: tuple[int, ...] = ()  # the first few records at fault

    @property
    def faults(self) -> list[str]:
        """The kinds of thing that the integrity check found altered."""
        kinds = self.figures.get("faults")
        return kinds if isinstance(kinds, list) else []

    @property
    def detail(self) -> str:
        given = {k: ", ".join(v) if isinstance(v, list) else v for k, v in self.figures.items()}
        words = _WORDS.get(self.code, self.code)
        return words.format(value=self.value, threshold=self.threshold, **given)


class Gate(Value):
    passed: bool  # no check that blocks has failed
    policy: str  # the SHA-256 of the policy file
    checks: tuple[Check, ...]

    def to_json(self) -> dict[str, Any]:
        checks = [each.model_dump(mode="json") | {"detail": each.detail} for each in self.checks]
        return {"passed": self.passed, "policy": self.policy, "checks": checks}


class Factors(Value):
    """What the operator configured for estimates. Without a factor there is no estimate."""

    wh_per_1k_tokens: float | None = None
    carbon_g_per_kwh: float | None = None


class Amount(Value):
    value: int | float | None
    basis: Literal["reported", "estimated", "unknown"]
    partial: bool = False  # some calls to models did not report it


class Resources(Value):
    steps: int
    actions: int
    input_tokens: Amount
    output_tokens: Amount
    cost_usd: Amount
    energy_wh: Amount
    carbon_g: Amount
    factors: Factors


class Scores(Value):
    index: int  # of the evaluation's record
    pei: float | None
    frr: float | None
    ti: float
    certified: bool


class Share(Value):
    name: str | None
    steps: int
    share: float
    dependence: float


class Fault(Value):
    episode: str
    event: str
    index: int
    agent: str | None
    tool: str | None
    basis: Literal["recorded", "inferred"]
    path: Literal["recorded", "inferred"]
    signals: tuple[str, ...]
    guessed: tuple[Literal["agent", "status"], ...]  # what the step's publisher guessed
    evidence: tuple[int, ...]


class Attribution(Value):
    agents: tuple[Share, ...]  # those with the most steps
    other_agents: int
    fault: Fault | None


class Facts(Value):
    method: int
    kind: Literal["outcome", "release"]  # of a finished episode, or of a result put to the gate
    head: int
    as_of: int  # the last record that bears on it, as in an evaluation
    outcome: Outcome
    gate: Gate
    resources: Resources
    evaluation: Scores | None = None
    attribution: Attribution | None = None


@dataclass(frozen=True)
class Packet:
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
        if not (evaluation := evaluations.Recorded.latest(log, episode)):
            return None
        index = evaluation.record.index
        found = cls.recorded(log, episode, index)
        return next((p for p in found if (e := p.facts.evaluation) and e.index == index), None)
