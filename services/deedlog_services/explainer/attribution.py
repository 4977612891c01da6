"""Answers the questions about fault: in one episode, across them, and of one value."""

import asyncio
from datetime import UTC, datetime

from deedlog.answers.attribution import (
    AttributionAcross,
    EpisodeAttribution,
    ReviewerAgreement,
    ValueLineage,
)
from deedlog.errors import InvalidInput
from deedlog.log import Log
from deedlog_models.attribution.agreement import agreement
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.attribution.lineage import lineage
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.questions import (
    AcrossQuestion,
    AgreementQuestion,
    EpisodeQuestion,
    ValueQuestion,
)
from deedlog_services.explainer import judge
from deedlog_services.explainer.chat import ChatModel
from deedlog_services.explainer.linker import Linker
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.conclusions import ConclusionRecorder


class AttributionQueries:
    """Answers the `attribution`, `lineage` and `agreement` queries.

    Each answer first waits a little for the links among what is recorded.
    """

    def __init__(
        self,
        bus: Bus,
        analyser: Analyser,
        linker: Linker,
        conclusions: ConclusionRecorder,
        judge_chat: ChatModel | None,
    ) -> None:
        self._bus = bus
        self._analyser = analyser
        self._linker = linker
        self._conclusions = conclusions
        self._judge_chat = judge_chat

    async def answer(
        self, asked: EpisodeQuestion | AcrossQuestion
    ) -> EpisodeAttribution | AttributionAcross:
        if isinstance(asked, AcrossQuestion):
            return await self._bus.ask(queries.ACROSS, asked)
        is_linked = await self._linker.is_current()
        if asked.judge:
            found = await self._with_judge(asked)
        else:
            found = await self._analyser.run(asked.episode, _attribution, asked)
        found["cone"]["linked"] = is_linked
        return found

    async def _with_judge(self, asked: EpisodeQuestion) -> EpisodeAttribution:
        if self._judge_chat is None:
            raise InvalidInput("there is no judge; set DEEDLOG_JUDGE_URL for the explainer")
        inquiry = await asyncio.to_thread(_inquiry, self._analyser.log, asked)
        await judge.consult(self._judge_chat, inquiry, self._conclusions)
        return await asyncio.to_thread(inquiry.to_json)

    async def lineage(self, asked: ValueQuestion) -> ValueLineage:
        await self._linker.is_current()
        return await self._analyser.run(asked.episode, _value_lineage, asked)

    async def agreement(self, asked: AgreementQuestion) -> ReviewerAgreement:
        await self._linker.is_current()
        return await self._analyser.workers.run(None, _agreement, asked.limit)


def _inquiry(log: Log, asked: EpisodeQuestion) -> Inquiry:
    return Inquiry(Episodes(log), asked.episode, asked, now=datetime.now(UTC))


def _attribution(log: Log, asked: EpisodeQuestion) -> EpisodeAttribution:
    return _inquiry(log, asked).to_json()


def _value_lineage(log: Log, asked: ValueQuestion) -> ValueLineage:
    return lineage(Episodes(log), asked.episode, asked.value, asked.event)


def _agreement(log: Log, limit: int) -> ReviewerAgreement:
    return agreement(log.at(), limit)
