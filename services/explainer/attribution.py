"""Answers `query.attribution` on the bus: about one episode if it names one, else across them."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from pydantic import RootModel, ValidationError

from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.log import Log
from prov_models.attribution.across import across
from prov_models.attribution.answer import Inquiry
from prov_models.episodes.assembly import Episodes
from services.explainer import judge
from services.explainer.chat import Chat
from services.explainer.judge_settings import JudgeSettings
from services.runtime.attribution_questions import AcrossQuestion, EpisodeQuestion
from services.runtime.bus import Bus


async def register(bus: Bus, log: Log, settings: JudgeSettings) -> None:
    chat = _judge(settings)

    async def about_one(asked: EpisodeQuestion) -> dict[str, Any]:
        if asked.judge and chat is None:
            raise InvalidInput("there is no judge; set DEEDLOG_JUDGE_URL for the explainer")
        options = asked.model_dump(exclude={"episode", "judge"})
        options["now"] = datetime.now(UTC)
        inquiry = await asyncio.to_thread(lambda: Inquiry(Episodes(log), asked.episode, **options))
        judged = {"judge": await judge.consult(chat, inquiry)} if chat and asked.judge else {}
        return await asyncio.to_thread(inquiry.to_json) | judged

    async def answer(body: RootModel[dict[str, Any]]) -> dict[str, Any]:
        asked = _question(body.root)
        if isinstance(asked, EpisodeQuestion):
            return await about_one(asked)
        return await asyncio.to_thread(lambda: across(Episodes(log), asked, datetime.now(UTC)))

    await bus.answer("attribution", RootModel[dict[str, Any]], answer)


def _question(fields: dict[str, Any]) -> EpisodeQuestion | AcrossQuestion:
    given = {name: value for name, value in fields.items() if value is not None}
    is_across = "episode" not in given and not given.keys().isdisjoint(AcrossQuestion.model_fields)
    try:
        return (AcrossQuestion if is_across else EpisodeQuestion).model_validate(given)
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None


def _judge(settings: JudgeSettings) -> Chat | None:
    if not settings.judge_url:
        return None
    key = settings.judge_key.get_secret_value() if settings.judge_key else None
    return Chat(settings.judge_url, settings.judge_model, key, settings.judge_timeout)
