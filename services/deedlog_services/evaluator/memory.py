"""Finds the episodes that are like a situation.

The index and the side tables only put candidates forward. Whatever an answer says of one is read
from the ledger, and its similarity is worked out again from the goal that the ledger holds.
"""

import heapq
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, cast

from deedlog.answers.evaluation import Metrics
from deedlog.answers.explanations import Precedent, Precedents, Similar, Strategies, Strategy
from deedlog.errors import Unavailable
from deedlog.http.paths import episode_path
from deedlog.log import Log
from deedlog_models.episodes.gists import INFERRED, gist, inferred_task
from deedlog_models.evaluation.intervals import wilson
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.explanation.explanations import aged
from deedlog_models.parts import pick
from deedlog_models.questions import AboutSituation
from deedlog_services.evaluator.embedding import Model, ModelLoader, Vector, situation_text
from deedlog_services.evaluator.profiles import MAX_TOOLS, Profile, Profiles, read_situation
from deedlog_services.evaluator.store import RunTables

TOP = 3
MAX_COMPARED = 50
_BATCH = 32
_SLACK = 1e-4  # the index rounds otherwise than the final comparison does
_CERTIFIED = """
SELECT pei, evaluation, episode FROM runs
WHERE {} = :among AND certified = 1 AND episode IS NOT :own AND (:failure IS NULL OR EXISTS (
    SELECT 1 FROM recoveries WHERE episode = runs.episode AND failure = :failure))
ORDER BY pei DESC, evaluation DESC LIMIT 32
"""


class PrecedentMemory:
    """Searches the evaluated episodes for precedents of a situation, and for strategies tried."""

    def __init__(self, log: Log, store: RunTables, loader: ModelLoader) -> None:
        self._log = log
        self._store = store
        self._loader = loader
        self._profiles = Profiles(log)
        self._embedding = threading.Lock()

    def embed_some(self, certified_only: bool) -> bool:
        """Give vectors to a few of the texts that lack one. False if there were none."""
        model = self._loader.get()
        self._store.use_model(model.fingerprint)
        if not self._store.unembedded(certified_only, 1):
            return False
        with self._embedding:
            read = [
                (id, episode, self._text_as_evaluated(episode) if episode else "")
                for id, episode in self._store.unembedded(certified_only, _BATCH)
            ]
            vectors = model.embed_many(text for *_, text in read)
            self._store.set_vectors((*text_row, vectors[text_row[2]]) for text_row in read)
        return True

    def forget(self, episodes: set[str]) -> None:
        """Remove what was derived from these episodes' erased content, in tables and in caches."""
        self._store.erase(episodes)
        self._profiles.forget()
        if self._loader.model:
            self._loader.model.embed.cache_clear()

    def precedents(self, asked: AboutSituation, patience: float) -> Precedents:
        """The best certified episodes by similarity × PEI."""
        text, task = self._situation(asked)
        try:
            model = self._caught_up(True, patience)
        except Unavailable as error:
            return {"precedents": [], "memory": "unavailable", "reason": str(error)}
        if not text:
            return {"precedents": [], "memory": "no_goal"}
        threshold = ThresholdHistory(self._log).latest.similarity

        def similar(
            names: Iterable[str], form: Callable[[str], str]
        ) -> list[tuple[Profile, float]]:
            vector = model.embed(form(text))
            sound = (
                (run, cosine)
                for run in map(self._profiles.standing, names)
                if run and run.text and run.evaluation.facts["certified"]
                if run.name != asked.episode and asked.failure_type in (None, *run.recoveries)
                if (cosine := _cosine(vector, model.embed(form(run.text)))) >= threshold
            )
            return list(islice(sound, TOP))

        with self._store.lock:
            best = similar(self._candidates(model.embed(text), threshold, asked), str)
        task = inferred_task(text) if asked.episode is None else task
        if not best and task and task.startswith(INFERRED):  # a name weighs much in a short goal
            wanted = {"among": task, "own": asked.episode, "failure": asked.failure_type}
            rows = self._store.rows(_CERTIFIED.format("task"), wanted)
            best = similar((name for *_, name in rows), gist)
        best.sort(
            key=lambda scored_run: -scored_run[1] * (scored_run[0].evaluation.facts["pei"] or 0)
        )
        cited = [
            {**_row(run, cosine), "recovery": run.recoveries.get(asked.failure_type or "")}
            for run, cosine in best
        ]
        found = aged(cast(list[Precedent], cited), datetime.now(UTC))
        return {"precedents": found, "memory": "ready"}

    def strategies(self, asked: AboutSituation, patience: float) -> Strategies:
        """The tool sequences tried on the same task or on similar goals, however they ended."""
        text, task = self._situation(asked)
        model = self._caught_up(False, patience)
        threshold = ThresholdHistory(self._log).latest.similarity
        vector = model.embed(text) if text else None
        latest = "SELECT episode FROM runs WHERE {} = ? ORDER BY evaluation DESC LIMIT ?"
        room = MAX_COMPARED + 1
        names = dict.fromkeys(self._store.rows(latest.format("task"), [task, room]))
        with self._store.lock:
            for id, _ in () if vector is None else self._store.near(vector, threshold - _SLACK):
                if len(names) >= room:
                    break
                names |= dict.fromkeys(self._store.rows(latest.format("text"), [id, room]))
        groups = defaultdict(list)
        for (name,) in islice(names, MAX_COMPARED):
            if run := self._profiles.standing(name):
                comparable = vector is not None and run.text
                cosine = _cosine(vector, model.embed(run.text)) if comparable else None
                if (task and run.task == task) or (cosine is not None and cosine >= threshold):
                    groups[run.tools].append(_row(run, cosine))
        found = [_strategy(tools, rows) for tools, rows in groups.items()]
        found.sort(
            key=lambda strategy: (-strategy["certified"], -(strategy["success_rate"]["low"] or 0))
        )
        return {"strategies": found, "more": len(names) > MAX_COMPARED}

    def _situation(self, asked: AboutSituation) -> tuple[str, str | None]:
        if asked.episode is None:
            return situation_text(asked.context), None
        return read_situation(self._log, asked.episode)

    def _text_as_evaluated(self, episode: str) -> str:
        as_of = self._store.as_of(episode)
        return "" if as_of is None else read_situation(self._log.at(as_of + 1), episode)[0]

    def _caught_up(self, certified_only: bool, patience: float) -> Model:
        deadline = time.monotonic() + patience
        while self.embed_some(certified_only):
            if time.monotonic() > deadline and self._store.unembedded(certified_only, 1):
                raise Unavailable("the index of episodes is still being built")
        return self._loader.get()

    def _candidates(self, vector: Vector, threshold: float, asked: AboutSituation) -> Iterator[str]:
        """Yield certified episodes by descending score, the newest first among equals.

        No score is above its cosine, as PEI ≤ 1, so an episode can be yielded before the search
        ends.
        """
        waiting: list[tuple[float, int, str]] = []
        for text, cosine in self._store.near(vector, threshold - _SLACK):
            while waiting and -waiting[0][0] > cosine:
                yield heapq.heappop(waiting)[2]
            wanted = {"among": text, "own": asked.episode, "failure": asked.failure_type}
            for pei, evaluation, episode in self._store.rows(_CERTIFIED.format("text"), wanted):
                heapq.heappush(waiting, (-cosine * (pei or 0), -evaluation, episode))
        yield from (episode for *_, episode in sorted(waiting))


def _cosine(one: Any, other: Vector) -> float:
    return min(1.0, round(float(one @ other), 5))


def _row(run: Profile, cosine: float | None) -> Similar:
    record, facts = run.evaluation.record, run.evaluation.facts
    return {
        "episode": run.name,
        "similarity": cosine,
        **pick(Metrics, facts),
        "outcome": facts["outcome"],
        "certified": facts["certified"],
        "head": facts["head"],
        "index": record.index,
        "certified_at": record.header.recorded_at if facts["certified"] else None,
        "trace": episode_path(run.name),
    }


def _strategy(tools: tuple[str, ...], rows: list[Similar]) -> Strategy:
    outcomes = [row["outcome"] for row in rows if row["outcome"] != "unknown"]
    return {
        "tools": list(tools[:MAX_TOOLS]),
        "actions": len(tools),
        "certified": sum(row["certified"] for row in rows),
        "success_rate": wilson(outcomes.count("ok"), len(outcomes)),
        "episodes": rows,
    }
