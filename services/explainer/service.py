"""Runs the explainer: attribution, triggers, explanations, advice, packets and the gate."""

import asyncio

from prov_models.questions import AboutEpisode, AboutSituation
from services.explainer import attribution as attribution
from services.explainer.alerts import Alerts
from services.explainer.answers import Answers
from services.explainer.chat import Chat
from services.explainer.explaining import Explaining
from services.explainer.follower import VERSION, Explainer
from services.explainer.packets import Packets
from services.explainer.settings import ExplainerSettings as Settings
from services.runtime.bus import connect
from services.runtime.conclusions import Conclusions
from services.runtime.follower import Bookmark, wait_for_charter


async def serve(settings: Settings) -> None:
    log = settings.open_log()
    async with connect(settings, "explainer") as bus:
        await wait_for_charter(log)
        bookmark = await asyncio.to_thread(Bookmark, settings, "explainer", log, VERSION)
        conclusions = Conclusions("explainer", settings, bus, log)
        explaining = Explaining(bus, log, conclusions, _rewriter(settings))
        answers = Answers(explaining)
        packets = Packets(settings, log, conclusions)
        await packets.register(bus)
        await bus.answer("explain", AboutSituation, answers.explain)
        await bus.answer("advice", AboutEpisode, answers.advise)
        await attribution.register(bus, log, settings)
        has_backlog = await asyncio.to_thread(log.size) > max(bookmark.position, 1)
        makers = [Alerts(explaining, has_backlog).apply, packets.apply]
        await Explainer(log, bookmark, makers).follow(bus)


def _rewriter(settings: Settings) -> Chat | None:
    if not settings.reword_url:
        return None
    key = settings.reword_key.get_secret_value() if settings.reword_key else None
    return Chat(settings.reword_url, settings.reword_model, key, settings.reword_timeout)
