"""Answers a person who asks for an explanation, and a running agent that asks for advice."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from deedlog.answers.explanations import AdviceAnswer, Explanation
from deedlog.errors import Unavailable
from deedlog.format import strictjson
from deedlog.log import about
from deedlog_models.evaluation.checked import has_concern
from deedlog_models.explanation import explanations
from deedlog_models.explanation.cases import Case, Situation
from deedlog_models.questions import AboutEpisode, AboutSituation
from deedlog_services.explainer.explaining import ExplanationWriter, explanation_id
from deedlog_services.explainer.situations import SituationReader
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.follower import check_size

# How long a person, and an agent, wait for a precedent memory that is loading or behind.
_PERSON_SECONDS = 30
_AGENT_SECONDS = 3
_RECORDING_SECONDS = 5
logger = logging.getLogger(__name__)


class ExplanationQueries:
    """Answers the `explain` and `advice` queries.

    Both read the log itself, so neither waits for the explainer's follower.
    """

    def __init__(
        self, explaining: ExplanationWriter, situations: SituationReader, analyser: Analyser
    ) -> None:
        self._analyser = analyser
        self._writer = explaining
        self._log = explaining.log
        self._situations = situations

    async def explain(self, asked: AboutSituation) -> Explanation:
        """Explain a situation. An explanation of an episode is also recorded, once."""
        await check_size(self._log, asked.size)
        situation = await asyncio.to_thread(self._situations.asked, asked)
        if name := asked.episode:
            size = await asyncio.to_thread(self._log.size)
            is_concerned = await self._analyser.run(name, has_concern, name, size)
            situation = replace(situation, has_concern=is_concerned)
        case = await self._case(situation, asked.size, _PERSON_SECONDS, asked.context)
        if situation.at is None:
            return (await self._writer.explain(case)).to_json(None)
        # Asking again repeats nothing, unless the episode or its evidence has changed since.
        cited = [precedent["index"] for precedent in case.precedents]
        cited += filter(None, [situation.mended_by])
        grounds = [case.memory, situation.failure_type, situation.rejected, cited]
        grounds += ["concern"] * situation.has_concern
        digest = sha256(strictjson.dumps(grounds)).hexdigest()[:12]
        place = about(situation.at.episode), explanation_id(situation.at.head, f"asked-{digest}")
        if recorded := await self._recorded(*place):
            return recorded
        explanation = await self._writer.explain(case)
        try:
            await self._writer.record([(place[1], explanation)], _RECORDING_SECONDS)
        except Unavailable as error:
            logger.warning("an explanation was given, but not recorded: %s", error)
        return await self._recorded(*place) or explanation.to_json(None)

    async def advise(self, asked: AboutEpisode) -> AdviceAnswer:
        """Tell a running agent its PEI and mode, and how the best precedent recovered."""
        await check_size(self._log, asked.size)
        head, pei, mode, situation = await asyncio.to_thread(
            self._situations.standing, asked.episode
        )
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
            return await self._writer.case(situation, size, patience=patience, context=context)
        except Unavailable:
            return Case(situation, "unavailable")
