"""Gives the followers of one process the same analysis of each episode."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate
from weakref import WeakValueDictionary

from deedlog.log import Log
from deedlog_models.analysis.cache import AnalysedLog, AnalysisCache
from deedlog_models.attribution.weight import is_heavy
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.workers import Arguments, Result, Workers


class Analyser:
    """The analysis cache and worker processes that the followers of one process share.

    A follower reads episodes through `log`, and finds there what the others have worked out.
    """

    def __init__(self, settings: Settings) -> None:
        self.store = settings.open_log()  # for checkpoints and proofs, and reads of everything
        self.log = AnalysedLog(self.store, AnalysisCache(self.store))
        self.workers = Workers(settings, self.store, keeps_analyses=True)

    async def run(
        self,
        episode: str,
        work: Callable[Concatenate[Log, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Run `work(log, ...)` on a thread, or in a worker process if the episode is heavy."""
        if await asyncio.to_thread(is_heavy, self.log, episode):
            return await self.workers.run(episode, work, *arguments, **keywords)
        return await asyncio.to_thread(work, self.log, *arguments, **keywords)


_IN_USE: WeakValueDictionary[tuple[Path, str | None], Analyser] = WeakValueDictionary()


def shared_analyser(settings: Settings) -> Analyser:
    """The analyser that this process's followers of that log have in common."""
    where = settings.dir, settings.follow
    analyser = _IN_USE[where] = _IN_USE.get(where) or Analyser(settings)
    return analyser
