"""Answers a person who asks for an explanation, and a running agent that asks for advice."""

import asyncio
import logging
import threading
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

from deedlog.answers.explanations import Counsel, Explanation
from deedlog.errors import Unavailable
from deedlog.events import Head
from deedlog.format import strictjson
from deedlog.log import about
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.reviews import failed_reviews
from prov_models.evaluation.metrics import tool_sequence
from prov_models.evaluation.thresholds import ThresholdHistory
from prov_models.explanation import explanations
from prov_models.explanation.cases import Case, Situation
from prov_models.explanation.triggers import Trigger, Watches
from prov_models.questions import AboutEpisode, AboutSituation
from services.explainer.explaining import Explaining, explanation_id
from services.explainer.follower import check_size

_PERSON_SECONDS = 30  # how long each waits for a memory that is loading or behind
_AGENT_SECONDS = 3
_RECORDING_SECONDS = 5
logger = logging.getLogger(__name__)


class Answers:
    """Both read the log itself, so neither waits for the explainer's follower."""

    def __init__(self, explaining: Explaining) -> None:
        self._explaining = explaining
        self._log = explaining.log
        self._watches = Watches(explaining.log)
        self._lock = threading.Lock()

    async def explain(self, asked: AboutSituation) -> Explanation:
        await check_size(self._log, asked.size)
        situation = await asyncio.to_thread(self._situation, asked)
        case = await self._case(situation, asked.size, _PERSON_SECONDS, asked.context)
        if situation.at is None:
            return (await self._explaining.explain(case)).to_json(None)
        # Asking again repeats nothing, unless the episode or its evidence has changed since.
        cited = [each["index"] for each in case.precedents]
        grounds = [case.memory, situation.failure_type, situation.rejected, cited]
        digest = sha256(strictjson.dumps(grounds)).hexdigest()[:12]
        place = about(situation.at.episode), explanation_id(situation.at.head, f"asked-{digest}")
        if recorded := await self._recorded(*place):
            return recorded
        explanation = await self._explaining.explain(case)
        try:
            await self._explaining.record([(place[1], explanation)], _RECORDING_SECONDS)
        except Unavailable as error:
            logger.warning("an explanation was given, but not recorded: %s", error)
        return await self._recorded(*place) or explanation.to_json(None)

    async def advise(self, asked: AboutEpisode) -> Counsel:
        await check_size(self._log, asked.size)
        head, pei, mode, situation = await asyncio.to_thread(self._standing, asked.episode)
        case = await self._case(situation, asked.size, _AGENT_SECONDS)
        best = case.precedents[0] if case.precedents else None
        return {
            "episode": asked.episode,
            "head": head,
            "pei": pei,
            "mode": mode,
            "failure_type": situation.failure_type,
            "recovery": best["recovery"]["tools"] if best and best["recovery"] else None,
            "precedent": best,
            "memory": case.memory,
        }

    async def _recorded(self, episode: str, id: str) -> Explanation | None:
        record = await asyncio.to_thread(self._log.find, episode, id)
        return explanations.read(record, datetime.now(UTC)) if record and record.content else None

    async def _case(
        self, situation: Situation, size: int | None, patience: float, context: Any = None
    ) -> Case:
        try:
            return await self._explaining.case(situation, size, patience=patience, context=context)
        except Unavailable:
            return Case(situation, "unavailable")

    def _standing(
        self, name: str
    ) -> tuple[int, float | None, Literal["strategic", "tactical"], Situation]:
        thresholds = ThresholdHistory(self._log)
        with self._lock:
            watch = self._watches.latest(name, thresholds)
            failure = next(reversed(watch.open_failures.values()), None)
            trigger = Trigger("asked", failure=failure, drift=watch.drift)
            at = Head(episode=name, head=watch.head)
            situation = Situation(trigger, at, watch.started)
            return watch.head, watch.progress.pei, watch.mode(thresholds.latest), situation

    def _situation(self, asked: AboutSituation) -> Situation:
        """An episode is explained by its last failure, else by its drift, else by its course."""
        if asked.episode is None:
            return Situation(Trigger("asked"), wanted_failure=asked.failure_type)
        standing = self._standing(asked.episode)[-1]
        assert standing.at
        # The whole log, since another episode may have reviewed this one after its head.
        episode = Episodes(self._log, content=False).get(asked.episode)
        rejected = bool(failed_reviews(episode))
        if episode.head != standing.at.head:  # it has gone on meanwhile
            episode = Episodes(self._log.at(standing.at.head + 1), content=False).get(asked.episode)
        last = episode.failures[-1].event if episode.failures else None
        return Situation(
            Trigger("asked", None, standing.trigger.failure or last, standing.trigger.drift),
            standing.at,
            standing.has_goal,
            tool_sequence(episode),
            episode.outcome if episode.end else None,
            asked.failure_type,
            rejected,
        )
