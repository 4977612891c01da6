"""The explainer's side tables: certified runs by task, and explanations made without memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from deedlog.events import Head
from deedlog.format.erasures import erased_in
from deedlog.format.records import Record
from deedlog.log import Log
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.episodes.gists import INFERRED, task_of
from deedlog_models.episodes.starts import start_of
from deedlog_models.explanation.cases import PrecedentChecker
from deedlog_services.runtime.following.tables import SideTable, Tables

_RUNS = 10


class ExplainerTables(Tables):
    """Tracks when each run stood certified, and which explanations must be made again."""

    TABLES = (
        SideTable(
            "certified",
            {"since": int, "until": int, "task": str, "episode": str, "start": int, "head": int},
            key="since",
            indexes=["task", "episode"],
        ),
        SideTable(
            "blind", {"record": int, "episode": str, "id": str}, "record", unique=["episode id"]
        ),
    )

    def __init__(self, log: Log, path: Path) -> None:
        super().__init__(path)
        self._log = log
        self._tools = PrecedentChecker(log).tools

    def take(self, records: Sequence[Record]) -> None:
        """Update the tables from the evaluations, explanations and erasures in a page of
        records.
        """
        with self._transaction() as db:
            for record in records:
                event, kind = record.event, kind_of(record.event)
                if kind == "evaluation":
                    self._take_evaluation(record)
                elif kind == "explanation":
                    place = event.episode, event.supersedes
                    db.execute("DELETE FROM blind WHERE episode = ? AND id = ?", place)
                    if (event.facts or {}).get("memory") == "unavailable":
                        row = record.index, event.episode, event.id
                        db.execute("INSERT OR IGNORE INTO blind VALUES (?, ?, ?)", row)
            gone = "DELETE FROM certified WHERE start BETWEEN ? AND ? AND task GLOB ?"
            db.executemany(
                gone, ((*erased_range, f"{INFERRED}*") for erased_range in erased_in(records))
            )

    def _take_evaluation(self, record: Record) -> None:
        event, index = record.event, record.index
        own = next(evidence for evidence in event.evidence if isinstance(evidence, Head))
        ended = """UPDATE certified SET until = :at
            WHERE episode = :name AND since < :at AND until ISNULL"""
        self.rows(ended, {"at": index, "name": own.episode})
        if (event.facts or {}).get("certified"):
            start = start_of(self._log.at(index), own.episode)
            if start and (task := task_of(start)):
                row = index, task, own.episode, start.index, own.head
                self.rows("INSERT OR IGNORE INTO certified VALUES (?, NULL, ?, ?, ?, ?)", row)

    def courses(self, start: Record) -> dict[int, Sequence[str]]:
        """The tool sequences of the latest runs of the same task that stood certified when the
        episode with this start began, by the index of the evaluation that certified each.
        """
        if not self.one("SELECT 1 FROM certified"):
            return {}
        task = start.event.task or task_of(self._log.record(start.index))
        query = """SELECT since, episode, head FROM certified WHERE task = :task AND since < :at
            AND (until ISNULL OR until > :at) AND episode != :own ORDER BY since DESC LIMIT :most"""
        asked = {"task": task, "at": start.index, "own": start.event.episode, "most": _RUNS}
        return {since: self._tools(name, head) for since, name, head in self.rows(query, asked)}

    def blind(self, limit: int) -> list[int]:
        """The explanations that were made while memory was unavailable, and not yet again."""
        return self.column("SELECT record FROM blind ORDER BY record LIMIT ?", limit)

    def settle(self, records: Iterable[int]) -> None:
        """Take these explanations off the list of those to make again."""
        with self._transaction() as db:
            db.executemany("DELETE FROM blind WHERE record = ?", zip(records))
