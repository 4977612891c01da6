"""Runs the explainer: attribution, links, triggers, explanations, advice, packets and the gate."""

import asyncio

from deedlog_services.explainer.alerts import TriggerExplainer
from deedlog_services.explainer.answers import ExplanationQueries
from deedlog_services.explainer.attribution import AttributionQueries
from deedlog_services.explainer.explaining import ExplanationWriter
from deedlog_services.explainer.follower import VERSION, Explainer
from deedlog_services.explainer.linker import LINKS_PARTS, LINKS_VERSION, Linker
from deedlog_services.explainer.packets import PacketRecorder
from deedlog_services.explainer.retrying import ExplanationRetrier
from deedlog_services.explainer.settings import ExplainerSettings as Settings
from deedlog_services.explainer.situations import SituationReader
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.analyser import shared_analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.jobs import Job, kept_running, until_one_ends


async def serve(settings: Settings) -> None:
    analyser = shared_analyser(settings)
    log = analyser.log
    async with connect(settings, "explainer") as bus:
        await wait_for_charter(analyser.store, bus, settings)
        bookmark = await asyncio.to_thread(Bookmark, settings, "explainer", log, VERSION)
        conclusions = ConclusionRecorder("explainer", settings, bus, log)
        links_bookmark = await asyncio.to_thread(
            Bookmark, settings, "explainer/links", log, LINKS_VERSION, LINKS_PARTS
        )
        linker = await asyncio.to_thread(Linker, log, links_bookmark, conclusions)
        rewriter, judge = settings.chat("reword"), settings.chat("judge")
        writer = ExplanationWriter(bus, log, conclusions, rewriter)
        courses = linker.tables.courses
        situations = SituationReader(log, courses)
        answers = ExplanationQueries(writer, situations, analyser)
        retrier = ExplanationRetrier(writer, situations, linker.tables)
        packets = PacketRecorder(settings, analyser, conclusions, linker)
        await bus.answer(queries.GATE, packets.judge)
        await bus.answer(queries.PACKET, packets.find)
        await bus.answer(queries.EXPLAIN, answers.explain)
        await bus.answer(queries.ADVICE, answers.advise)
        attributions = AttributionQueries(bus, analyser, linker, conclusions, judge)
        await bus.answer(queries.ATTRIBUTION, attributions.answer)
        await bus.answer(queries.LINEAGE, attributions.lineage)
        await bus.answer(queries.AGREEMENT, attributions.agreement)
        has_backlog = await asyncio.to_thread(log.size) > max(bookmark.position, 1)
        alerts = TriggerExplainer(writer, courses, has_backlog)
        explainer = Explainer(log, bookmark, linker, alerts, packets)
        jobs: dict[str, Job] = {
            "explaining again": retrier.keep_making,
            "making heavy episodes' packets": lambda: explainer.heavy_episodes.work(packets.record),
        }
        async with kept_running(jobs):
            await until_one_ends(linker.follow(bus), explainer.follow(bus))
