"""Turns a question's filters into a choice of rows."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from deedlog.answers.trends import Census
from deedlog.log import Log
from deedlog_models.episodes.model import stale_before
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.questions import EpisodeFilter, Period
from deedlog_models.summaries.counts import read_path
from deedlog_models.summaries.rows import LABELS
from deedlog_services.summaries.store import RowStore, column

_EQUAL = ("outcome", "certified", "task", "finished", "evaluated", "fault")


@dataclass(frozen=True)
class RowsAt:
    """The summary rows, together with the log and the checkpoint that they reflect."""

    store: RowStore
    log: Log  # as far as the rows reflect it
    checkpoint: str

    @cached_property
    def stale_before(self) -> str:
        return stale_before(datetime.now(UTC), ThresholdHistory(self.log).latest.stale_after)

    @property
    def is_waiting(self) -> str:
        """An SQL condition on the table `waiting` that leaves out runs which are not stale yet."""
        return f"(kind != 'stale' OR since < {literal(self.stale_before)})"

    def choose(self, asked: Period) -> "RowSelection":
        """Select episodes by those of `EpisodeFilter`'s fields that the question has."""
        known = {name: value for name, value in asked if name in EpisodeFilter.model_fields}
        wanted = EpisodeFilter.model_construct(**known)
        given = {name: value for name, value in wanted if value is not None}
        found = [f"{name} = {literal(given[name])}" for name in _EQUAL if name in given]
        found += [f"{name} IS {literal(given[name] or None)}" for name in LABELS if name in given]
        for bound, relation in ((wanted.since, ">="), (wanted.until, "<")):
            found += [f"{wanted.clock} {relation} {literal(bound)}"] if bound else []
        if wanted.failed is not None:
            found.append("failure NOTNULL" if wanted.failed else "failure ISNULL")
        if wanted.failure is not None:
            found.append(in_group(wanted.failure))
        inside = [
            self._counted(("with", level, given[level]), "episodes")
            for level in ("agent", "role", "team")
            if level in given
        ]
        inside += [self._counted(("tool", wanted.tool), "episodes")] if "tool" in given else []
        inside += [self._counted(*read_path(wanted.counted))] if wanted.counted else []
        if wanted.concern:
            inside.append(f"concerns WHERE {literal(wanted.concern)} IN ('any', kind)")
        if wanted.waiting:
            inside.append(f"waiting WHERE kind = {literal(wanted.waiting)} AND {self.is_waiting}")
        if wanted.episode:
            inside.append(f"kept WHERE name IN ({', '.join(map(literal, wanted.episode))})")
        found += [f"first IN (SELECT first FROM {subquery})" for subquery in inside]
        return RowSelection(self.store, wanted.clock, tuple(found))

    def _counted(self, key: tuple[Any, ...], measure: str) -> str:
        return f"counts WHERE key = {self.store.key_id(key)} AND {column(key[0], measure)} > 0"


@dataclass(frozen=True)
class RowSelection:
    """A set of episodes, expressed as SQL conditions on the table `episodes`."""

    store: RowStore
    clock: str  # the column that says when an episode began
    conditions: tuple[str, ...]

    def also(self, *conditions: str) -> "RowSelection":
        """This selection, narrowed by more conditions."""
        return replace(self, conditions=(*self.conditions, *conditions))

    @property
    def episodes(self) -> str:
        """The table and WHERE clause of this selection, to follow a FROM."""
        return f"episodes WHERE {' AND '.join(self.conditions) or 'true'}"

    def select(self, what: str, rest: str = "") -> list[Any]:
        return self.store.rows(f"SELECT {what} FROM {self.episodes} {rest}")

    @cached_property
    def within(self) -> str:
        """An SQL condition that limits another table's `first` to these episodes.

        The unary plus keeps SQLite from looking up each episode by the index.
        """
        if not self.conditions:
            return "true"
        [(low, high)] = self.select("coalesce(min(first), 0), coalesce(max(first), -1)")
        return f"first BETWEEN {low} AND {high} AND +first IN (SELECT first FROM {self.episodes})"

    def newest(self, most: int | None, weight: str = "1") -> tuple["RowSelection", bool]:
        """The newest episodes whose weights add up to `most`, and whether those are all of them."""
        if most is None:
            return self, True
        before = f"sum({weight}) OVER (ORDER BY first DESC) - {weight}"
        weighed = f"SELECT first, {before} AS taken FROM {self.episodes}"
        cut = self.store.one(f"SELECT max(first) FROM ({weighed}) WHERE taken >= ?", most)
        return (self, True) if cut is None else (self.also(f"first > {cut}"), False)

    def census(self) -> Census:
        figures = "count(*), total(NOT finished), count(failure), total(fault = 'unclear')"
        figures += ", total(first IN (SELECT first FROM concerns))"
        episodes, running, failures, unclear, concerned = map(int, self.select(figures)[0])
        return Census(
            episodes=episodes,
            running=running,
            failures=failures,
            unclear=unclear,
            concerned=concerned,
        )

    def outcomes(self) -> dict[str, int]:
        names = ("ok", "error", "unknown")
        [counts] = self.select(", ".join(f"total(outcome = '{name}')" for name in names))
        return dict(zip(names, map(int, counts), strict=True))


def in_group(id: str) -> str:
    """An SQL condition on the table `episodes`: it is in this group of failures or of concerns."""
    members = f"SELECT first FROM concerns WHERE group_id = {literal(id)}"
    return f"(failure = {literal(id)} OR first IN ({members}))"


def literal(value: str | bool | None) -> str:
    """A value as an SQL literal. Text goes as hex, so that nothing in it can be read as SQL."""
    if isinstance(value, str):
        return f"CAST(x'{value.encode(errors='replace').hex()}' AS TEXT)"
    return "NULL" if value is None else str(int(value))
