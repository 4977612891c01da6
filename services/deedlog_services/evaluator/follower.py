"""Follows the log, evaluates each episode that ends or changes, and remembers it."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from typing import Any

from deedlog.events import is_step
from deedlog.format.records import Record
from deedlog_models.analysis.cache import AnalysedLog
from deedlog_models.analysis.reads import event_key
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation.evaluations import RecordedEvaluation, is_due, is_erased
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_services.evaluator import store
from deedlog_services.evaluator.embedding import ModelLoader
from deedlog_services.evaluator.heads import KnownHeads
from deedlog_services.evaluator.memory import PrecedentMemory
from deedlog_services.evaluator.profiles import Profile
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.feed import EpisodeChange, Why, changes_in
from deedlog_services.runtime.following.follower import Follower

VERSION = "4"
_REASONS = Why.EVENT | Why.VERDICT | Why.JUDGEMENT | Why.ERASURE
_LATE_SECONDS = 1
_RECORDS_PER_BATCH = 20_000


class Evaluator(Follower):
    """The follower that records an evaluation for each episode that ends or changes.

    An episode is always evaluated as the log now has it, never as it was at the page in hand.

    So a rebuild, whose pages fall otherwise, finds every evaluation made and makes none.
    """

    name = "evaluator"
    reads_content = False

    def __init__(
        self,
        log: AnalysedLog,
        bookmark: Bookmark,
        conclusions: ConclusionRecorder,
        loader: ModelLoader,
    ) -> None:
        super().__init__(log, bookmark)
        self.store = store.RunTables(bookmark.folder)
        self.memory = PrecedentMemory(log, self.store, loader)
        self.idle = False
        self._heads = KnownHeads(log)
        self._log_with_heads = AnalysedLog(self._heads, log.cache)
        self._conclusions = conclusions
        self.loader = loader

    def status(self) -> dict[str, Any]:
        return super().status() | {"memory": self.loader.state}

    async def advance(self, position: int) -> None:
        self.idle = position == self.bookmark.position
        await super().advance(position)

    async def apply(self, records: list[Record]) -> None:
        self.idle = False
        tasks: set[str] = set()
        changes, changed = await asyncio.to_thread(self._find_changes, records)
        await self._evaluate(changed, tasks)
        # Late steps seldom come alone, and each evaluation brings a packet with it.
        ended = {record.event.episode for record in records if not is_step(record.event.type)}
        if not ended.issuperset(changed):
            self.rest_after(records, _LATE_SECONDS)
        for task in sorted(tasks):
            if waiting := await asyncio.to_thread(self.store.awaiting, task):
                await self._evaluate(waiting, set())
        if erased := {name for name, change in changes.items() if Why.ERASURE in change.why}:
            await asyncio.to_thread(self.memory.forget, erased)

    async def _evaluate(self, due: list[str], tasks: set[str]) -> None:
        """Evaluate these episodes, and add to `tasks` the inferred tasks of those that
        succeeded.
        """
        names = iter(due)
        while True:
            episodes, events = await asyncio.to_thread(self._assess, names, tasks)
            if not episodes:
                break
            await self._conclusions.record(events)
            await asyncio.to_thread(self._remember, episodes)

    def _find_changes(self, records: list[Record]) -> tuple[dict[str, EpisodeChange], list[str]]:
        """What these records changed, and the episodes among those that may need an evaluation."""
        self._heads.take(records)
        changes = changes_in(self.log, records, _REASONS, self.store)

        def may_be_due(name: str, change: EpisodeChange) -> bool:
            if (evaluated_up_to := self.store.as_of(name)) is None:
                return Why.VERDICT in change.why
            return change.why != Why.ERASURE and evaluated_up_to < change.last_index

        return changes, [name for name, change in changes.items() if may_be_due(name, change)]

    def _assess(
        self, names: Iterator[str], tasks: set[str]
    ) -> tuple[list[EpisodeGraph], list[dict[str, Any]]]:
        """The next few episodes, and the evaluations that are due for them."""
        episodes = Episodes(self._log_with_heads)
        log, thresholds = episodes.log, ThresholdHistory(episodes.log)
        taken, events = [], []
        room = _RECORDS_PER_BATCH
        for name in islice(names, 200):
            episode = episodes.get(name)
            start = None if episode.task or is_erased(episode) else episode.start
            taken.append((episode, task_of(start.record) if start else None))
            if (room := room - len(episode.records)) <= 0:
                break
        self.store.note_successes(taken)
        tasks.update(task for episode, task in taken if task and episode.outcome == "ok")
        for episode, task in taken:
            earlier, alike = RecordedEvaluation.latest(log, episode.name), self.store.shortest(task)
            if is_due(log, episode, earlier, alike):
                events.append(evaluation_event(log, episode, thresholds, earlier, alike))
        return [episode for episode, _ in taken], events

    def _remember(self, episodes: list[EpisodeGraph]) -> None:
        runs = []
        for episode in episodes:
            evaluation = RecordedEvaluation.latest(self.log, episode.name)
            if evaluation and evaluation.facts["head"] != episode.head:  # another evaluator's
                episode = Episodes(self.log.at(evaluation.facts["as_of"] + 1)).get(episode.name)
            if evaluation:
                runs.append(Profile.of(episode, evaluation))
        with self.store.batch():
            self.store.put(runs)
            # Of all that lies upstream, only a parent that comes late changes an evaluation.
            for episode in episodes:
                missing = (parent for node in episode.nodes.values() for parent in node.missing)
                self.store.note_reads(episode.name, {event_key(*parent) for parent in missing})
