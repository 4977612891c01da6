"""Follows the log, evaluates each episode that ends or changes, and remembers it."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from deedlog.events import is_step
from deedlog.format.records import Record
from deedlog.log import Selection
from deedlog_models.analysis.cache import AnalysedLog
from deedlog_models.analysis.reads import keys_of
from deedlog_models.attribution.weight import is_heavy
from deedlog_models.concerns.standing import kinds_that_count
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.evaluation.checked import CheckedRun, check_run
from deedlog_models.evaluation.evaluations import (
    RecordedEvaluation,
    has_other_concerns,
    is_due,
    is_erased,
)
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_services.evaluator import store
from deedlog_services.evaluator.embedding import ModelLoader
from deedlog_services.evaluator.heads import KnownHeads
from deedlog_services.evaluator.memory import PrecedentMemory
from deedlog_services.evaluator.profiles import Profile
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.feed import EpisodeChange, Why, changes_in
from deedlog_services.runtime.following.follower import Follower

VERSION = "4"
_REASONS = Why.EVENT | Why.VERDICT | Why.JUDGEMENT | Why.LINK | Why.ERASURE
_LATE_SECONDS = 1
_RECORDS_PER_BATCH = 20_000


def _keys_reached(record: Record) -> set[str]:
    """One more step of a busy episode changes nothing for the thousands that read earlier ones."""
    event = record.event
    return keys_of(record) - (set() if event.supersedes else {event.episode})


class Evaluator(Follower):
    """The follower that records an evaluation for each episode that ends or changes.

    An episode is always evaluated as the log now has it, never as it was at the page in hand.

    So a rebuild, whose pages fall otherwise, finds every evaluation made and makes none.

    The checks of a heavy episode run in a worker process, and hold up no other episode.
    """

    name = "evaluator"
    reads_content = False

    def __init__(
        self,
        analyser: Analyser,
        bookmark: Bookmark,
        conclusions: ConclusionRecorder,
        loader: ModelLoader,
    ) -> None:
        super().__init__(log := analyser.log, bookmark)
        # Held from reading content to storing what is made of it, so that no erasure is missed.
        self._no_forgetting = asyncio.Lock()
        self._workers = analyser.workers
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

    def has_reached(self, size: int, episode: str | None) -> bool:
        """A heavy episode holds up only the questions about itself."""
        return self._applied >= size and episode not in self.heavy_episodes

    async def apply(self, records: list[Record]) -> None:
        self.idle = False
        tasks: set[str] = set()
        changes, changed = await asyncio.to_thread(self._find_changes, records)
        await self._evaluate({name: changes[name].first_index for name in changed}, tasks)
        # Late steps seldom come alone, and each evaluation brings a packet with it.
        ended = {record.event.episode for record in records if not is_step(record.event.type)}
        if not ended.issuperset(changed):
            self.rest_after(records, _LATE_SECONDS)
        await self._evaluate_those_awaiting(tasks, records[0].index)
        if erased := {name for name, change in changes.items() if Why.ERASURE in change.why}:
            async with self._no_forgetting:
                await asyncio.to_thread(self.memory.forget, erased)

    async def _evaluate(self, due: Mapping[str, int], tasks: set[str]) -> None:
        """Evaluate these episodes, and add to `tasks` the inferred tasks of those that succeeded.

        With each episode goes the record that calls for its evaluation.
        """
        names = iter(due)
        while True:
            async with self._no_forgetting:
                episodes = await asyncio.to_thread(Episodes, self._log_with_heads)
                checked, heavy = await asyncio.to_thread(self._check_some, episodes, names)
                if not (checked or heavy):
                    break
                for name in heavy:
                    self.heavy_episodes.add(name, due[name])
                await self._conclude(episodes, checked, tasks)

    async def evaluate_heavy_episode(self, name: str) -> None:
        """Have a worker run the checks on an episode, and evaluate it as the log then stood."""
        size, tasks = await asyncio.to_thread(self.log.size), set[str]()
        checked = await self._workers.run(name, check_run, name, size)
        async with self._no_forgetting:
            episodes = await asyncio.to_thread(Episodes, self._log_with_heads.at(size))
            await self._conclude(episodes, {name: checked}, tasks)
        await self._evaluate_those_awaiting(tasks, size - 1)

        def has_changed_meanwhile() -> bool:
            since = list(self.log.scan(Selection(size, content=False)))
            change = changes_in(self.log, since, _REASONS, self.store, _keys_reached).get(name)
            return bool(change and change.why != Why.ERASURE)

        if await asyncio.to_thread(has_changed_meanwhile):
            self.heavy_episodes.add(name, size)

    async def _evaluate_those_awaiting(self, tasks: set[str], index: int) -> None:
        for task in sorted(tasks):
            if waiting := await asyncio.to_thread(self.store.awaiting, task):
                await self._evaluate(dict.fromkeys(waiting, index), set())

    async def _conclude(
        self, episodes: Episodes, checked: Mapping[str, CheckedRun], tasks: set[str]
    ) -> None:
        events = await asyncio.to_thread(self._assess, episodes, checked, tasks)
        await self._conclusions.record(events)
        await asyncio.to_thread(self._remember, episodes, checked)

    def _find_changes(self, records: list[Record]) -> tuple[dict[str, EpisodeChange], list[str]]:
        """What these records changed, and the episodes among those that may need an evaluation."""
        self._heads.take(records)
        changes = changes_in(self.log, records, _REASONS, self.store, _keys_reached)

        def may_be_due(name: str, change: EpisodeChange) -> bool:
            if (evaluated_up_to := self.store.as_of(name)) is None:
                return Why.VERDICT in change.why
            return change.why != Why.ERASURE and evaluated_up_to < change.last_index

        return changes, [name for name, change in changes.items() if may_be_due(name, change)]

    def _check_some(
        self, episodes: Episodes, names: Iterator[str]
    ) -> tuple[dict[str, CheckedRun], list[str]]:
        """What the checks find in the next few episodes, and the heavy ones among those."""
        log, checked, heavy, room = episodes.log, {}, [], _RECORDS_PER_BATCH
        for name in islice(names, 200):
            if name in self.heavy_episodes or is_heavy(log, name):
                heavy.append(name)
                continue
            checked[name] = check_run(log, name, log.size())
            if (room := room - len(episodes.records(name))) <= 0:
                break
        return checked, heavy

    def _assess(
        self, episodes: Episodes, checked: Mapping[str, CheckedRun], tasks: set[str]
    ) -> list[dict[str, Any]]:
        """The evaluations that are due for these episodes."""
        log, thresholds = episodes.log, ThresholdHistory(episodes.log)
        taken, events = [], []
        for episode in map(episodes.get, checked):
            start = None if episode.task or is_erased(episode) else episode.start
            taken.append((episode, task_of(start.record) if start else None))
        self.store.note_successes(
            (episode, None if kinds_that_count(checked[episode.name].concerns) else task)
            for episode, task in taken
        )
        tasks.update(task for episode, task in taken if task and episode.outcome == "ok")
        for episode, task in taken:
            earlier, alike = RecordedEvaluation.latest(log, episode.name), self.store.shortest(task)
            run = checked[episode.name]
            is_outdated = earlier and has_other_concerns(earlier, run)
            if is_outdated or is_due(log, episode, earlier, alike):
                events.append(evaluation_event(log, episode, thresholds, earlier, alike, run))
        return events

    def _remember(self, episodes: Episodes, checked: Mapping[str, CheckedRun]) -> None:
        runs = []
        for episode in map(episodes.get, checked):
            evaluation = RecordedEvaluation.latest(self.log, episode.name)
            if evaluation and evaluation.facts["head"] != episode.head:  # another evaluator's
                episode = Episodes(self.log.at(evaluation.facts["as_of"] + 1)).get(episode.name)
            if evaluation:
                runs.append(Profile.of(episode, evaluation))
        with self.store.batch():
            self.store.put(runs)
            for name, run in checked.items():
                self.store.note_reads(name, run.keys)
