"""Runs the explainer: attribution, triggers, explanations, advice, packets and the gate."""

import asyncio
from functools import partial

from services.explainer import attribution
from services.explainer.alerts import Alerts
from services.explainer.answers import Answers
from services.explainer.chat import Chat
from services.explainer.explaining import Explaining
from services.explainer.follower import VERSION, Explainer
from services.explainer.packets import Packets
from services.explainer.settings import ExplainerSettings as Settings
from services.runtime import queries
from services.runtime.bus import connect
from services.runtime.conclusions import Conclusions
from services.runtime.follower import Bookmark, wait_for_charter


async def serve(settings: Settings) -> None:
    log = settings.open_log()
    async with connect(settings, "explainer") as bus:
        await wait_for_charter(log)
        bookmark = await asyncio.to_thread(Bookmark, settings, "explainer", log, VERSION)
        conclusions = Conclusions("explainer", settings, bus, log)
        rewriter, judge = (_chat(settings, role) for role in ("reword", "judge"))
        explaining = Explaining(bus, log, conclusions, rewriter)
        answers = Answers(explaining)
        packets = Packets(settings, log, conclusions)
        await bus.answer(queries.GATE, packets.judge)
        await bus.answer(queries.PACKET, packets.find)
        await bus.answer(queries.EXPLAIN, answers.explain)
        await bus.answer(queries.ADVICE, answers.advise)
        await bus.answer(queries.ATTRIBUTION, partial(attribution.answer, log, judge))
        has_backlog = await asyncio.to_thread(log.size) > max(bookmark.position, 1)
        makers = [Alerts(explaining, has_backlog).apply, packets.apply]
        await Explainer(log, bookmark, makers).follow(bus)


def _chat(settings: Settings, role: str) -> Chat | None:
    parts = ("url", "model", "key", "timeout")
    url, model, key, timeout = (getattr(settings, f"{role}_{each}") for each in parts)
    return Chat(url, model, key and key.get_secret_value(), timeout) if url else None
