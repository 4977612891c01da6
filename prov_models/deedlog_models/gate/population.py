"""The cohorts and outcomes of the ledger's latest episodes, which the parity check compares."""

from dataclasses import dataclass
from itertools import islice
from threading import Lock

from deedlog.format.erasures import erased_in, erasures
from deedlog.log import Log, Selection, Tag
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.cohorts import cohort_of

WINDOW = 5000
_STARTS = Tag.type("episode.started")


@dataclass(slots=True)
class CohortMember:
    """An episode in the parity check: the index of its start, its task, cohort and outcome."""

    start: int
    task: str | None
    cohort: str | None
    outcome: str = "unknown"


class CohortPopulation:
    """Keeps the cohort and outcome of the latest `WINDOW` episodes in memory.

    Each call reads only the records that are new, erasures included.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._members: dict[str, CohortMember] = {}
        self._size = 0
        self._lock = Lock()

    def now(self) -> tuple[int, list[CohortMember]]:
        """The log's size, and the episodes that have a cohort."""
        with self._lock:
            log = self._log.at()
            if log.size() > self._size:
                self._catch_up(log)
                self._size = log.size()
            return self._size, [member for member in self._members.values() if member.cohort]

    def _catch_up(self, log: Log) -> None:
        newest = log.scan(Selection(self._size, tag=_STARTS, reverse=True))
        started = [
            (start.event.episode, CohortMember(start.index, start.event.task, cohort_of(start)))
            for start in islice(newest, WINDOW)
        ]
        members = self._members | dict(reversed(started))
        members = dict(islice(members.items(), max(0, len(members) - WINDOW), None))
        changed = {name for name, _ in started}
        if self._size:
            for type in ("episode.ended", "review"):
                judged = log.scan(Selection(self._size, tag=Tag.type(type), content=False))
                changed.update(record.event.episode for record in judged)
            erased = erased_in(erasures(log, self._size))
            for member in members.values() if erased else ():
                member.cohort = None if member.start in erased else member.cohort
        episodes = Episodes(log, content=False)
        for name in changed:
            if name in members and members[name].cohort:
                members[name].outcome = episodes.get(name).outcome
        self._members = members
