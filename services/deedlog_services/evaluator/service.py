"""Runs the evaluator: its follower, its memory and their queries."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from deedlog.answers.evaluation import Evaluation
from deedlog.answers.explanations import Precedents, Strategies
from deedlog.errors import Unavailable
from deedlog_models.evaluation import evaluations
from deedlog_models.questions import AboutEpisode, AboutPrecedents, AboutSituation
from deedlog_services.evaluator.embedding import ModelLoader
from deedlog_services.evaluator.follower import VERSION, Evaluator
from deedlog_services.evaluator.settings import EvaluatorSettings as Settings
from deedlog_services.evaluator.store import PARTS
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus, connect
from deedlog_services.runtime.election import Election, wait_for_folder
from deedlog_services.runtime.following.analyser import shared_analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.instances import tracking_instances
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.queries import Answered

_PATIENCE = 45.0
_SAVE_SECONDS = 10


async def serve(settings: Settings) -> None:
    analyser = shared_analyser(settings)
    log = analyser.log
    await wait_for_folder(settings, "evaluator")
    async with connect(settings, "evaluator") as bus, tracking_instances(bus) as instances:
        await wait_for_charter(analyser.store, bus, settings)
        bookmark = await asyncio.to_thread(Bookmark, settings, "evaluator", log, VERSION, PARTS)
        election = Election(bus, instances, "evaluator")
        conclusions = ConclusionRecorder("evaluator", settings, bus, log, election)
        evaluator = await asyncio.to_thread(
            Evaluator, analyser, bookmark, conclusions, ModelLoader(settings)
        )
        await _answer(bus, evaluator)
        try:
            async with (
                election.held(),
                kept_running(
                    {
                        "embedding": lambda: _keep_embedding(evaluator),
                        "heavy episodes": lambda: evaluator.heavy_episodes.work(
                            evaluator.evaluate_heavy_episode
                        ),
                    }
                ),
            ):
                await evaluator.follow(bus)
        finally:
            evaluator.store.save()


async def _keep_embedding(evaluator: Evaluator) -> None:
    """Embed certified episodes at once, and the others only while the evaluator is idle."""
    saved = 0.0
    while True:
        with contextlib.suppress(Unavailable):
            if await asyncio.to_thread(evaluator.memory.embed_some, not evaluator.idle):
                continue
        if evaluator.idle and time.monotonic() - saved > _SAVE_SECONDS:
            await asyncio.to_thread(evaluator.store.save)
            saved = time.monotonic()
        await asyncio.sleep(0.25)


async def _answer(bus: Bus, evaluator: Evaluator) -> None:
    log, memory = evaluator.log, evaluator.memory
    searchers = ThreadPoolExecutor(8)  # of their own, so that no search holds up an evaluation

    async def catch_up(
        size: int | None, patience: float = _PATIENCE, episode: str | None = None
    ) -> float:
        """Catch up, and return the moment at which the patience ends."""
        deadline = time.monotonic() + patience
        wanted = await asyncio.to_thread(log.size) if size is None else size
        await evaluator.catch_up(wanted, patience, episode)
        return deadline

    async def search(
        find: Callable[[AboutSituation, float], Answered], asked: AboutSituation, deadline: float
    ) -> Answered:
        await evaluator.loader.wait(deadline - time.monotonic())
        left = deadline - time.monotonic()
        return await asyncio.wrap_future(searchers.submit(find, asked, left))

    async def evaluation(asked: AboutEpisode) -> Evaluation:
        await catch_up(asked.size, episode=asked.episode)
        return await asyncio.to_thread(evaluations.latest, log, asked.episode, datetime.now(UTC))

    async def precedents(asked: AboutPrecedents) -> Precedents:
        patience = _PATIENCE if asked.patience is None else asked.patience
        try:
            deadline = await catch_up(asked.size, patience)
        except Unavailable as error:
            if asked.patience is None:
                raise
            return {"precedents": [], "memory": "unavailable", "reason": str(error)}
        return await search(memory.precedents, asked, deadline)

    async def strategies(asked: AboutSituation) -> Strategies:
        return await search(memory.strategies, asked, await catch_up(asked.size))

    await bus.answer(queries.EVALUATION, evaluation)
    await bus.answer(queries.PRECEDENTS, precedents)
    await bus.answer(queries.STRATEGIES, strategies)
