"""Answers an attribution: about one episode if it names one, else across them."""

import asyncio
from datetime import UTC, datetime

from deedlog.answers.attribution import AttributionAcross, EpisodeAttribution
from deedlog.errors import InvalidInput
from deedlog.log import Log
from prov_models.attribution.across import across
from prov_models.attribution.answer import Inquiry
from prov_models.episodes.assembly import Episodes
from prov_models.questions import AcrossQuestion, EpisodeQuestion
from services.explainer import judge
from services.explainer.chat import Chat


async def answer(
    log: Log, chat: Chat | None, asked: EpisodeQuestion | AcrossQuestion
) -> EpisodeAttribution | AttributionAcross:
    episodes, now = await asyncio.to_thread(Episodes, log), datetime.now(UTC)
    if isinstance(asked, AcrossQuestion):
        return await asyncio.to_thread(across, episodes, asked, now)
    if asked.judge and chat is None:
        raise InvalidInput("there is no judge; set DEEDLOG_JUDGE_URL for the explainer")
    inquiry = await asyncio.to_thread(Inquiry, episodes, asked.episode, asked, now=now)
    opinion = await judge.consult(chat, inquiry) if chat and asked.judge else None
    found = await asyncio.to_thread(inquiry.to_json)
    return {**found, "judge": opinion} if opinion else found
