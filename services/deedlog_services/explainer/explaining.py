"""From a situation to an explanation: ask memory, check it, word it, record it, announce it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from deedlog.answers.explanations import Explanation, Occasion
from deedlog.format import strictjson
from deedlog.log import Log, about
from deedlog_models.explanation import explanations
from deedlog_models.explanation.cases import Case, PrecedentChecker, Situation
from deedlog_models.questions import AboutPrecedents
from deedlog_services.explainer.chat import ChatModel
from deedlog_services.explainer.wording import word
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.conclusions import ConclusionRecorder

METHOD = 2


def explanation_id(head: int, trigger: str) -> str:
    """The event id of the explanation for a trigger at this head.

    A trigger has one id under every method, so that none is explained twice.
    """
    return f"explanation-v1-{head}-{trigger}"


@dataclass(frozen=True)
class WordedExplanation:
    """A case with its text, ready to be recorded as an event or returned as an answer."""

    case: Case
    text: str
    wording: str
    supersedes: str | None = None

    @property
    def facts(self) -> Occasion:
        situation = self.case.situation
        trigger = situation.trigger
        return {
            "method": METHOD,
            "trigger": trigger.kind,
            "event": trigger.event.id if trigger.event else None,
            "head": situation.at.head if situation.at else None,
            "template": self.case.template,
            "wording": self.wording,
            "memory": self.case.memory,
            "failure_type": situation.failure_type,
            "pei_from": trigger.drift[0] if trigger.drift else None,
            "pei_to": trigger.drift[1] if trigger.drift else None,
            "agreement": self.case.agreement,
            "oversight": self.case.needs_oversight,
        }

    def event(self, id: str) -> dict[str, Any]:
        situation = self.case.situation
        at = situation.at
        assert at, "only an episode's explanation is recorded"
        grounds = [precedent["index"] for precedent in self.case.precedents]
        grounds += [*situation.trigger.against, *filter(None, [situation.mended_by])]
        cited = [[index, index] for index in dict.fromkeys(grounds)]
        # Without the ages, so that two explainers make the same record.
        kept = [
            {key: value for key, value in precedent.items() if key != "age_seconds"}
            for precedent in self.case.precedents
        ]
        return {
            "episode": about(at.episode),
            "id": id,
            "type": "explanation",
            "supersedes": self.supersedes,
            "facts": self.facts,
            "evidence": [at.model_dump(), *cited],
            "data": {"text": self.text, "precedents": kept},
        }

    def to_json(self, index: int | None) -> Explanation:
        at = self.case.situation.at
        return {
            "episode": at.episode if at else None,
            **self.facts,
            "text": self.text,
            "precedents": explanations.aged(self.case.precedents, datetime.now(UTC)),
            "index": index,
        }


class ExplanationWriter:
    """The steps that make an explanation: finding precedents, wording the case, recording it."""

    def __init__(
        self, bus: Bus, log: Log, conclusions: ConclusionRecorder, chat: ChatModel | None
    ) -> None:
        self.bus = bus
        self.log = log
        self.conclusions = conclusions
        self.chat = chat
        self._precedent_checker = PrecedentChecker(log)

    async def case(
        self,
        situation: Situation,
        size: int | None,
        patience: float | None = None,
        context: Any = None,
    ) -> Case:
        """The situation with its precedents. `Unavailable` if the evaluator does not answer."""
        if not situation.has_goal:
            return Case(situation, "no_goal")
        episode, failure = situation.at.episode if situation.at else None, situation.failure_type
        asked = AboutPrecedents(
            episode=episode, context=context, failure_type=failure, size=size, patience=patience
        )
        # A trigger has no `patience`: it asks again, so a question lost in a crash costs little.
        found = await self.bus.ask(queries.PRECEDENTS, asked, (patience or 5) + 5)
        if not found["precedents"]:
            return Case(situation, found["memory"])
        return await asyncio.to_thread(self._precedent_checker.case, situation, found)

    async def explain(self, case: Case, *, reword: bool = True) -> WordedExplanation:
        return WordedExplanation(case, *await word(case, self.log, self.chat if reword else None))

    async def record(
        self, made: Sequence[tuple[str, WordedExplanation]], timeout: float = 30
    ) -> None:
        """Record explanations by their ids, and announce those that were not in the log before."""
        events = [explanation.event(id) for id, explanation in made]
        by_place = {
            (event["episode"], event["id"]): explanation
            for event, (_, explanation) in zip(events, made, strict=True)
        }
        for receipt in await self.conclusions.record(events, timeout):
            answer = by_place[receipt.episode, receipt.id].to_json(receipt.index)
            await self.bus.announcements.explanations.publish(strictjson.dumps(answer))
