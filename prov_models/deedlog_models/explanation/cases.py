"""The facts that an explanation may state: a situation, and precedents checked in the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import Literal

from deedlog.answers.episodes import Outcome
from deedlog.answers.evaluation import Metrics
from deedlog.answers.explanations import Precedent, Precedents, Recall, Template
from deedlog.events import Head
from deedlog.log import Log
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.evaluations import RecordedEvaluation
from deedlog_models.evaluation.metrics import failure_type, tool_sequence
from deedlog_models.explanation.triggers import Trigger
from deedlog_models.parts import pick

_COURSES = 8192  # a run's start asks for ten, and many tasks may take turns


@dataclass(frozen=True)
class Situation:
    """The state of the run, or the described context, that an explanation is about."""

    trigger: Trigger
    at: Head | None = None  # None for a context in words
    has_goal: bool = True
    tools: Sequence[str] = ()
    outcome: Outcome | None = None  # None while the episode runs
    wanted_failure: str | None = None  # a failure type that the asker named
    rejected: bool = False  # a review of the episode, or of a step in it, failed
    mended_by: int | None = None  # the retry that got past an outage, if nothing else is amiss
    has_concern: bool = False  # an open or a confirmed one

    @property
    def failure_type(self) -> str | None:
        failure = self.trigger.failure
        return self.wanted_failure or (failure_type(failure) if failure else None)


@dataclass(frozen=True)
class Case:
    """A situation with its checked precedents. It decides the template and the figures to state."""

    situation: Situation
    memory: Recall
    precedents: Sequence[Precedent] = ()
    best_tools: Sequence[str] = field(default=(), repr=False)  # the first precedent's

    @property
    def template(self) -> Template:
        if not self.precedents:
            return "uncertain"
        if self.situation.failure_type:
            return "recovery"
        return "drift" if self.situation.trigger.drift else "success"

    @property
    def needs_oversight(self) -> bool:
        situation = self.situation
        is_bad = situation.outcome == "error" or situation.rejected or situation.has_concern
        return is_bad or (self.template == "uncertain" and situation.mended_by is None)

    @property
    def agreement(self) -> Literal["same", "so far", "different"] | None:
        """How the episode's tool sequence compares with the precedent's, if there are any."""
        own, cited = list(self.situation.tools), list(self.best_tools)
        running = self.situation.outcome is None
        if not self.precedents or not (own or (cited and not running)):
            return None
        if own == cited:
            return "same"
        return "so far" if running and own == cited[: len(own)] else "different"

    @property
    def figures(self) -> list[tuple[str, float]]:
        """Every number that the text must give, with its label, in order."""
        trigger = self.situation.trigger
        found = []
        if trigger.probability is not None:
            found.append(("probability", trigger.probability))
        if trigger.kind == "confidence" and trigger.event:
            found.append(("confidence", trigger.event.confidence or 0.0))
        found += [("PEI", pei) for pei in trigger.drift or ()]
        for best in self.precedents[:1]:
            given = best["similarity"], best["pei"], best["frr"], best["ti"]
            labelled = zip(("similarity", "PEI", "FRR", "TI"), given, strict=True)
            found += [(label, figure) for label, figure in labelled if figure is not None]
        return found


class PrecedentChecker:
    """Checks precedents from memory against the ledger, since anyone may answer on an open bus."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.tools = lru_cache(_COURSES)(self._read_tools)

    def case(self, situation: Situation, found: Precedents) -> Case:
        """Build the case for a situation from those precedents that the ledger confirms."""
        sound = [precedent for precedent in found["precedents"] if self._stands(precedent)]
        tools = self.tools(sound[0]["episode"], sound[0]["head"]) if sound else ()
        return Case(situation, found["memory"], sound, tools)

    def _stands(self, precedent: Precedent) -> bool:
        recorded = RecordedEvaluation.latest(self._log, precedent["episode"])
        if recorded is None or recorded.record.index != precedent["index"]:
            return False
        facts = recorded.facts
        same = pick(Metrics, facts) == pick(Metrics, precedent)
        return facts["certified"] and same and facts["head"] == precedent["head"]

    def _read_tools(self, name: str, head: int) -> tuple[str, ...]:
        episode = Episodes(self._log.at(head + 1), content=False).get(name)
        return tuple(map(intern, tool_sequence(episode)))
