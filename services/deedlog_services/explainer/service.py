"""Runs the explainer: attribution, links, triggers, explanations, advice, packets and the gate."""

import asyncio

from deedlog_services.explainer.again import Again
from deedlog_services.explainer.alerts import Alerts
from deedlog_services.explainer.answers import Answers
from deedlog_services.explainer.aside import Aside
from deedlog_services.explainer.attribution import Attributions
from deedlog_services.explainer.explaining import Explaining
from deedlog_services.explainer.follower import (
    LINKS_PARTS,
    LINKS_VERSION,
    VERSION,
    Explainer,
    Linker,
)
from deedlog_services.explainer.packets import Packets
from deedlog_services.explainer.settings import ExplainerSettings as Settings
from deedlog_services.explainer.situations import Situations
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import Conclusions
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.jobs import Job, kept_running


async def serve(settings: Settings) -> None:
    log = settings.open_log()
    async with connect(settings, "explainer") as bus:
        await wait_for_charter(log, bus, settings)
        bookmark = await asyncio.to_thread(Bookmark, settings, "explainer", log, VERSION)
        conclusions = Conclusions("explainer", settings, bus, log)
        own = await asyncio.to_thread(
            Bookmark, settings, "explainer/links", log, LINKS_VERSION, LINKS_PARTS
        )
        linker = await asyncio.to_thread(Linker, log, own, conclusions)
        rewriter, judge = settings.chat("reword"), settings.chat("judge")
        explaining = Explaining(bus, log, conclusions, rewriter)
        courses = linker.recollection.courses
        situations = Situations(log, courses)
        answers = Answers(explaining, situations)
        again = Again(explaining, situations, linker.recollection)
        aside = Aside(bookmark)
        packets = Packets(settings, log, conclusions, linker, aside)
        await bus.answer(queries.GATE, packets.judge)
        await bus.answer(queries.PACKET, packets.find)
        await bus.answer(queries.EXPLAIN, answers.explain)
        await bus.answer(queries.ADVICE, answers.advise)
        attributions = Attributions(bus, linker, conclusions, judge)
        await bus.answer(queries.ATTRIBUTION, attributions.answer)
        await bus.answer(queries.LINEAGE, attributions.lineage)
        await bus.answer(queries.AGREEMENT, attributions.agreement)
        has_backlog = await asyncio.to_thread(log.size) > max(bookmark.position, 1)
        makers = [Alerts(explaining, courses, has_backlog).apply, packets.apply]
        following = [
            asyncio.create_task(each.follow(bus))
            for each in (linker, Explainer(log, bookmark, linker, makers, aside))
        ]
        jobs: dict[str, Job] = {
            "explaining again": again.keep_making,
            "making long episodes' packets": lambda: aside.work(packets.record),
        }
        try:
            async with kept_running(jobs):
                await asyncio.gather(*following)
        finally:
            for task in following:
                task.cancel()
