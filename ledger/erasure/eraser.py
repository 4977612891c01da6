"""The writer's part in erasure. All of it happens inside the writer's transaction.

Whatever was planned, the writer works out the extent again at its own position in the log, and
lists what that adds in erasure records of its own. So nothing can slip in between a plan and its
commit, and content is never missing without a record that says so.
"""

import sqlite3
from collections.abc import Iterable

from deedlog.errors import InvalidInput
from deedlog.events import Citation, Head
from deedlog.format.acts import Erasure
from deedlog.format.charter import Charter
from deedlog.format.erasures import ERASURE, Ranges, is_closed
from deedlog.format.statements import Submission
from deedlog.log import Log, Selection, Tag
from ledger.erasure.citations import is_run
from ledger.erasure.extent import Extent, as_acts, records_in
from ledger.erasure.holds import Holds


class Eraser:
    def __init__(self, db: sqlite3.Connection, log: Log) -> None:
        self._db = db
        self._log = log
        # A ledger that has never erased anything pays nothing for it on arrival.
        self.has_erased = log.first(Selection(tag=Tag.type(ERASURE), content=False)) is not None
        self.ordered: list[Erasure] = []  # recorded, and not yet carried out
        self._due: list[int] = []  # arrived for what is erased, or freed from a hold
        self._closed: dict[str, bool] = {}

    @property
    def has_work(self) -> bool:
        return bool(self.ordered or self._due)

    def check(self, act: Erasure, charter: Charter, size: int) -> None:
        if beyond := [last for _, last in act.indexes if last >= size]:
            raise InvalidInput(f"there is no record {beyond[0]} to erase")
        if not charter.holds:
            return
        holds = Holds(self._log, charter.holds)
        for record in records_in(self._log, Ranges(act.indexes)):
            if record.content is not None and (hold := holds.over(record)):
                raise InvalidInput(f"the legal hold {hold} covers record {record.index}")
        for episode in act.episodes:
            if hold := holds.within(episode):
                raise InvalidInput(f"the legal hold {hold} covers the episode {episode!r}")

    def arrive(self, submission: Submission, index: int) -> None:
        event = submission.event
        if not (submission.content or (is_run(event.episode) and event.evidence + event.quotes)):
            return
        if event.episode not in self._closed:
            self._closed[event.episode] = is_closed(self._log, event.episode)
        if self._closed[event.episode] or any(map(self._is_erased, event.quotes)):
            self._due.append(index)

    def release(self) -> None:
        """A hold has ended, so what holds have spared is looked at again."""
        self._due += [index for [index] in self._db.execute("SELECT idx FROM spared")]
        self._db.execute("DELETE FROM spared")

    def forget(self) -> None:
        self._closed.clear()

    def settle(self, charter: Charter) -> list[Erasure]:
        """Erase all that is due, and return the records that must be appended to account for it."""
        ordered, due = self.ordered, self._due
        self.ordered, self._due = [], []
        listed = Ranges(each for act in ordered for each in act.indexes)
        named = {episode for act in ordered for episode in act.episodes}
        extent = Extent(self._log, Holds(self._log, charter.holds))
        extent.add(records_in(self._log, Ranges([*listed, *Ranges.of(due)])), named)
        self._db.executemany("REPLACE INTO spared VALUES (?)", zip(extent.held))
        self.wipe(Ranges([*listed, *Ranges.of(extent.going)]))
        unlisted = (index for index in extent.going if index not in listed)
        return list(as_acts(unlisted, extent.closing, "consequence"))

    def wipe(self, indexes: Iterable[tuple[int, int]]) -> None:
        ranges = list(indexes)
        for statement in (
            "INSERT OR IGNORE INTO erased SELECT idx, episode FROM leaves WHERE",
            "UPDATE contents SET salt = NULL, content = NULL WHERE salt NOT NULL AND",
        ):
            self._db.executemany(f"{statement} idx BETWEEN ? AND ?", ranges)
        self.has_erased = True
        self.forget()

    def _is_erased(self, cited: Citation) -> bool:
        if isinstance(cited, Head):
            rows = self._db.execute(
                "SELECT 1 FROM erased WHERE episode = ? AND idx <= ? LIMIT 1",
                (cited.episode, cited.head),
            )
        else:
            rows = self._db.execute("SELECT 1 FROM erased WHERE idx BETWEEN ? AND ? LIMIT 1", cited)
        return bool(rows.fetchall())
