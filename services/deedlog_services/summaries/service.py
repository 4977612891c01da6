"""Runs the summaries: keeps the rows, answers from them, and tells people."""

import asyncio
from functools import partial
from importlib.metadata import version

from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.analyser import shared_analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.following.tables import is_sound
from deedlog_services.runtime.jobs import Job, kept_running
from deedlog_services.summaries.answering import answer_queries
from deedlog_services.summaries.projection import SummaryProjection
from deedlog_services.summaries.settings import SummariesSettings as Settings

VERSION = f"5 {version('genai-prices')}"  # rows hold what its table gave


async def serve(settings: Settings) -> None:
    analyser, targets = shared_analyser(settings), None
    if settings.notify:  # httpx is 7 MB
        from deedlog_services.summaries.notify.targets import targets_of
        from deedlog_services.summaries.notify.telling import Notifier

        targets = targets_of(settings)
    async with connect(settings, "summaries") as bus:
        await wait_for_charter(analyser.store, bus, settings)
        bookmark = await asyncio.to_thread(
            Bookmark, settings, "summaries", analyser.log, VERSION, {"rows.db": is_sound}
        )
        projection = await asyncio.to_thread(SummaryProjection, analyser, bookmark)
        blaming = partial(projection.heavy_episodes.work, projection.blame_heavy_episode)
        jobs: dict[str, Job] = {"searching heavy episodes for faults": blaming}
        if targets:
            jobs |= Notifier(settings, bus, projection, targets).jobs()
        await answer_queries(bus, projection)
        async with kept_running(jobs):
            await projection.follow(bus)
