"""Keeps the rows level with the log. All the rows of an answer stand at one checkpoint."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeVar

from deedlog.errors import Unavailable
from deedlog.log import Log, Selection
from deedlog.proofs import Checkpoint
from deedlog_ledger.store import SignedLog
from deedlog_models.summaries.rows import conduct_of, row_of
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import NOT_A_RECORDS_FAULT
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.dependence import NotedEpisodes, outdated
from deedlog_services.summaries.store import RowStore

if TYPE_CHECKING:
    from deedlog.http.remote import RemoteLog

_T = TypeVar("_T")
RECORDS_AT_ONCE = 5000
_CONDUCTS_KEPT = 500  # conclusions come within seconds
_PATIENCE = 45.0
logger = logging.getLogger(__name__)


def advance(store: RowStore, log: Log, start: int, pass_over: Callable[[int], None]) -> None:
    """Make the rows anew that the records from `start` to the end of `log` bear on."""
    episodes = NotedEpisodes(log)
    with store.advancing(log.size()):
        for name, is_only_scored in outdated(log, start, store).items():
            try:
                known = store.conducts.pop(name, None)
                if not (known and is_only_scored):
                    known = conduct_of(episodes, name), set()
                row = row_of(episodes, name, known[0])
                store.put(row, reads := known[1] | episodes.asked(name))
                store.conducts[name] = known[0], reads
                if len(store.conducts) > _CONDUCTS_KEPT:
                    del store.conducts[next(iter(store.conducts))]
            except NOT_A_RECORDS_FAULT:
                raise
            except Exception:
                episodes.asked(name)
                # An episode may be named before it has come.
                if last := log.first(Selection(episode=name, reverse=True, content=False)):
                    logger.exception("the episode of record %d is passed over", last.index)
                    pass_over(last.index)


class Keeper:
    """Without a bookmark the rows are held in memory."""

    def __init__(self, log: "SignedLog | RemoteLog", bookmark: Bookmark | None = None) -> None:
        self.log = log
        self._bookmark = bookmark
        self._store = RowStore(bookmark.folder / "rows.db") if bookmark else RowStore()
        self._turn = asyncio.Lock()
        self._levelling: asyncio.Task[str] | None = None
        self._failures: list[int] = []
        self.position = min(self._store.position, bookmark.position) if bookmark else 0

    def status(self) -> dict[str, Any]:
        kept = self._bookmark.status() if self._bookmark else {"failures": self._failures}
        return kept | {"position": self.position}

    async def read(self, answer: Callable[[RowsAt], _T], patience: float | None = _PATIENCE) -> _T:
        """What `answer` makes of rows that reflect all that is recorded by now."""
        size = await asyncio.to_thread(self.log.size)
        try:
            async with asyncio.timeout(patience) as limit, self._turn:
                note = await self._level()
                while self.position < size:  # that was begun for an earlier question
                    note = await self._level()
                limit.reschedule(None)
                rows = RowsAt(self._store, self.log.at(self.position), note)
                return await asyncio.to_thread(answer, rows)
        except TimeoutError:
            raise Unavailable(
                f"the summaries have reached record {self.position:,} of {size:,}; "
                "try again when they have caught up"
            ) from None

    async def _level(self) -> str:
        """The work goes on if whoever asked for it gives up."""
        if self._levelling is None or self._levelling.done():
            self._levelling = asyncio.create_task(self._reach_checkpoint(), context=Context())
        return await asyncio.shield(self._levelling)

    async def _reach_checkpoint(self) -> str:
        note = await asyncio.to_thread(self.log.checkpoint)
        size = Checkpoint.unverified(note).size
        while self.position < size:
            await asyncio.to_thread(self._advance, min(size, self.position + RECORDS_AT_ONCE))
        if self._bookmark:
            self._bookmark.note_progress()
        return note

    def _advance(self, stop: int) -> None:
        pass_over = self._bookmark.pass_over if self._bookmark else self._failures.append
        advance(self._store, self.log.at(stop), self.position, pass_over)
        if self._bookmark:
            self._bookmark.save(stop)
        self.position = stop
