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
from deedlog_services.explainer.chat import Chat
from deedlog_services.explainer.follower import Linker
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.conclusions import Conclusions
from deedlog_services.runtime.lanes import enter_by_size


class Attributions:
    def __init__(
        self, bus: Bus, linker: Linker, conclusions: Conclusions, chat: Chat | None
    ) -> None:
        self._bus = bus
        self._linker = linker
        self._conclusions = conclusions
        self._chat = chat

    async def _episodes(self) -> tuple[Episodes, bool]:
        """And whether every link among them has been inferred."""
        is_linked = await self._linker.is_current()
        return await asyncio.to_thread(Episodes, self._linker.log), is_linked

    async def answer(
        self, asked: EpisodeQuestion | AcrossQuestion
    ) -> EpisodeAttribution | AttributionAcross:
        if isinstance(asked, AcrossQuestion):
            return await self._bus.ask(queries.ACROSS, asked)
        await enter_by_size(self._linker.log, asked.episode)
        (episodes, is_linked), now = await self._episodes(), datetime.now(UTC)
        if asked.judge and self._chat is None:
            raise InvalidInput("there is no judge; set DEEDLOG_JUDGE_URL for the explainer")
        inquiry = await asyncio.to_thread(Inquiry, episodes, asked.episode, asked, now=now)
        if self._chat and asked.judge:
            await judge.consult(self._chat, inquiry, self._conclusions)
        found = await asyncio.to_thread(inquiry.to_json)
        found["cone"]["linked"] = is_linked
        return found

    async def lineage(self, asked: ValueQuestion) -> ValueLineage:
        await enter_by_size(self._linker.log, asked.episode)
        episodes, _ = await self._episodes()
        return await asyncio.to_thread(lineage, episodes, asked.episode, asked.value, asked.event)

    async def agreement(self, asked: AgreementQuestion) -> ReviewerAgreement:
        episodes, _ = await self._episodes()
        return await asyncio.to_thread(agreement, episodes.log, asked.limit)
