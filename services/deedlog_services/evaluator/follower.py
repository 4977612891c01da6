"""Follows the log, evaluates each episode that ends or changes, and remembers it."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from typing import Any

from deedlog.events import is_step
from deedlog.format.erasures import erased_in
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation.evaluations import Recorded, is_due, is_erased
from deedlog_models.evaluation.making import evaluation_event
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_services.evaluator import store
from deedlog_services.evaluator.embedding import Loader
from deedlog_services.evaluator.heads import KnownHeads
from deedlog_services.evaluator.memory import Memory
from deedlog_services.evaluator.profiles import Profile
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.conclusions import Conclusions
from deedlog_services.runtime.following.follower import Follower

VERSION = "3"
_LATE_SECONDS = 1
_RECORDS_IN_HAND = 20_000


class Evaluator(Follower):
    """An episode is always evaluated as the log now has it, never as it was at the page in hand.

    So a rebuild, whose pages fall otherwise, finds every evaluation made and makes none.
    """

    name = "evaluator"
    reads_content = False

    def __init__(
        self, log: Log, bookmark: Bookmark, conclusions: Conclusions, loader: Loader
    ) -> None:
        super().__init__(log, bookmark)
        self.store = store.RunTables(bookmark.folder)
        self.memory = Memory(log, self.store, loader)
        self.idle = False
        self._heads = KnownHeads(log)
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
        await asyncio.to_thread(self._heads.take, records)
        changed = await asyncio.to_thread(self._changed, records)
        await self._evaluate(changed, tasks)
        # Late steps seldom come alone, and each evaluation brings a packet with it.
        ended = {it.event.episode for it in records if not is_step(it.event.type)}
        if not ended.issuperset(changed):
            self.rest_after(records, _LATE_SECONDS)
        for task in sorted(tasks):
            if waiting := await asyncio.to_thread(self.store.awaiting, task):
                await self._evaluate(waiting, set())
        await asyncio.to_thread(self._erase, records)

    async def _evaluate(self, due: list[str], tasks: set[str]) -> None:
        """`tasks` gains the inferred tasks of those that succeeded."""
        names = iter(due)
        while True:
            episodes, events = await asyncio.to_thread(self._assess, names, tasks)
            if not episodes:
                break
            await self._conclusions.record(events)
            await asyncio.to_thread(self._remember, episodes)

    def _changed(self, records: list[Record]) -> list[str]:
        """The episodes whose evaluation these records may call for, or make out of date."""
        touched: dict[str, int] = {}
        judged = set()
        arrived: dict[str, set[str]] = {}
        for record in records:
            event = record.event
            if not is_run(event.episode):
                continue
            if event.type in ("episode.ended", "review"):
                judged.add(event.episode)
            arrived.setdefault(event.episode, set()).add(event.id)
            touched[event.episode] = record.index
            old = event.supersedes and self.log.find(event.episode, event.supersedes)
            for each in (event, old.event) if old else (event,):
                named = (*each.recovers, *((each.parents or ()) if each.type == "review" else ()))
                touched |= {ref.episode: record.index for ref in named if ref.episode}
        last = records[-1].index
        for name, ids in arrived.items():  # a parent that another episode was missing
            for child in self.log.scan(Selection(stop=last, tag=Tag.names(name), content=False)):
                if any(r.episode == name and r.id in ids for r in child.event.parents or ()):
                    touched[child.event.episode] = last
        return [
            name
            for name, index in touched.items()
            if (name in judged if (known := self.store.as_of(name)) is None else known < index)
        ]

    def _assess(
        self, names: Iterator[str], tasks: set[str]
    ) -> tuple[list[EpisodeGraph], list[dict[str, Any]]]:
        """The next few episodes, and the evaluations that are due for them."""
        episodes = Episodes(self._heads)
        log, thresholds = episodes.log, ThresholdHistory(episodes.log)
        taken, events = [], []
        room = _RECORDS_IN_HAND
        for name in islice(names, 200):
            episode = episodes.get(name)
            start = None if episode.task or is_erased(episode) else episode.start
            taken.append((episode, task_of(start.record) if start else None))
            if (room := room - len(episode.records)) <= 0:
                break
        self.store.note_successes(taken)
        tasks.update(task for episode, task in taken if task and episode.outcome == "ok")
        for episode, task in taken:
            earlier, alike = Recorded.latest(log, episode.name), self.store.shortest(task)
            if is_due(log, episode, earlier, alike):
                events.append(evaluation_event(log, episode, thresholds, earlier, alike))
        return [episode for episode, _ in taken], events

    def _remember(self, episodes: list[EpisodeGraph]) -> None:
        runs = []
        for episode in episodes:
            evaluation = Recorded.latest(self.log, episode.name)
            if evaluation and evaluation.facts["head"] != episode.head:  # another evaluator's
                episode = Episodes(self.log.at(evaluation.facts["as_of"] + 1)).get(episode.name)
            if evaluation:
                runs.append(Profile.of(episode, evaluation))
        self.store.put(runs)

    def _erase(self, records: list[Record]) -> None:
        if erased := erased_in(records):
            ranges = (Selection(first, last + 1, content=False) for first, last in erased)
            self.memory.forget({r.event.episode for each in ranges for r in self.log.scan(each)})
