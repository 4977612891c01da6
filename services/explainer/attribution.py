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
from prov_models.attribution.agreement import agreement
from prov_models.attribution.answer import Inquiry
from prov_models.attribution.lineage import lineage
from prov_models.episodes.assembly import Episodes
from prov_models.questions import AcrossQuestion, AgreementQuestion, EpisodeQuestion, ValueQuestion
from services.explainer import judge
from services.explainer.chat import Chat
from services.explainer.follower import Linker
from services.runtime import queries
from services.runtime.bus import Bus
from services.runtime.following.conclusions import Conclusions
from services.runtime.lanes import enter_by_size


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
