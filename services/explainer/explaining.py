"""From a situation to an explanation: ask memory, check it, word it, record it, announce it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deedlog.format import strictjson
from deedlog.log import Log, about
from prov_models.explanation import explanations
from prov_models.explanation.cases import Case, Grounds, Situation
from services.explainer.chat import Chat
from services.explainer.wording import word
from services.runtime.bus import Bus
from services.runtime.conclusions import Conclusions

METHOD = 1


def explanation_id(head: int, trigger: str) -> str:
    return f"explanation-v{METHOD}-{head}-{trigger}"


@dataclass(frozen=True)
class Explanation:
    case: Case
    text: str
    wording: str

    @property
    def facts(self) -> dict[str, Any]:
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
        }

    @property
    def data(self) -> dict[str, Any]:
        # Without the ages, so that two explainers make the same record.
        cited = [{k: v for k, v in p.items() if k != "age_seconds"} for p in self.case.precedents]
        return {"text": self.text, "precedents": cited}

    def event(self, id: str) -> dict[str, Any]:
        at = self.case.situation.at
        assert at, "only an episode's explanation is recorded"
        cited = [[each["index"], each["index"]] for each in self.case.precedents]
        return {
            "episode": about(at.episode),
            "id": id,
            "type": "explanation",
            "facts": self.facts,
            "evidence": [at.model_dump(), *cited],
            "data": self.data,
        }

    def to_json(self, index: int | None) -> dict[str, Any]:
        at = self.case.situation.at
        return explanations.to_json(at.episode if at else None, self.facts, self.data, index)


class Explaining:
    def __init__(self, bus: Bus, log: Log, conclusions: Conclusions, chat: Chat | None) -> None:
        self.bus = bus
        self.log = log
        self.conclusions = conclusions
        self.chat = chat
        self._grounds = Grounds(log)

    async def case(self, situation: Situation, size: int | None, **asked: Any) -> Case:
        """The situation with its precedents. `Unavailable` if the evaluator does not answer."""
        if not situation.has_goal:
            return Case(situation, "no_goal")
        asked |= {"size": size, "failure_type": situation.failure_type}
        asked |= {"episode": situation.at.episode} if situation.at else {}
        # A trigger has no `patience`: it asks again, so a question lost in a crash costs little.
        found = await self.bus.ask("precedents", asked, asked.get("patience", 5) + 5)
        if not found["precedents"]:
            return Case(situation, found["memory"])
        return await asyncio.to_thread(self._grounds.case, situation, found)

    async def explain(self, case: Case, *, reword: bool = True) -> Explanation:
        return Explanation(case, *await word(case, self.log, self.chat if reword else None))

    async def record(self, made: Sequence[tuple[str, Explanation]], timeout: float = 30) -> None:
        """Record explanations by their ids, and announce those that were not in the log before."""
        events = [explanation.event(id) for id, explanation in made]
        by_place = {
            (e["episode"], e["id"]): each for e, (_, each) in zip(events, made, strict=True)
        }
        for receipt in await self.conclusions.record(events, timeout):
            answer = by_place[receipt.episode, receipt.id].to_json(receipt.index)
            await self.bus.connection.publish(
                self.bus.subjects.explanations, strictjson.dumps(answer)
            )
