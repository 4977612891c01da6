"""Keeps a row for each episode, level with the log. An answer's rows all stand at one checkpoint.

The row of a heavy episode that has failed is made in two steps, so that it holds up no other row.
It is first stored without its fault. A worker process then searches for that, and the row is stored
again. Questions about faults wait for the second step, and lists of episodes do not.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from deedlog.errors import Unavailable
from deedlog.events import is_step
from deedlog.format.records import Record
from deedlog.log import LEDGER_EPISODE, Log, Selection, Tag, is_run
from deedlog.proofs import Checkpoint
from deedlog_models.analysis.reads import Reads, is_naming_key, keys_of, noting, tag_key
from deedlog_models.attribution.weight import is_heavy
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.starts import start_of
from deedlog_models.summaries.conduct import Blame
from deedlog_models.summaries.rows import blame_of, needs_blame, row_of
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.bookmark import NOT_A_RECORDS_FAULT, Bookmark
from deedlog_services.runtime.following.feed import changes_in
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.store import RowStore

Answer = TypeVar("Answer")
RECORDS_AT_ONCE = 5000
_PATIENCE = 45.0
_LEAST_REST, _LONGEST_REST = 0.1, 3.0  # seconds
logger = logging.getLogger(__name__)


class NotedBlame(NamedTuple):
    """How an episode failed, with the keys of the reads that this rests on."""

    blame: Blame | None
    keys: set[str]


def noted_blame(log: Log, name: str, size: int) -> NotedBlame:
    """Search for an episode's fault among the log's first `size` records."""
    with noting(Reads.at(size)) as reads:
        return NotedBlame(blame_of(Episodes(log.at(size)), name), reads.keys)


def put_row(store: RowStore, episodes: Episodes, name: str, blamed: NotedBlame) -> None:
    """Store an episode's row, and the reads that a later record could put out of date."""
    with noting(Reads.at(episodes.log.size())) as reads:
        row = row_of(episodes, name, blamed.blame)
    store.put(row, [key for key in reads.keys | blamed.keys if not is_naming_key(key)])


def update_rows(
    store: RowStore,
    log: Log,
    records: Sequence[Record],
    pass_over: Callable[[int], None],
    blame_meanwhile: Callable[[str, int], NotedBlame] | None = None,
) -> None:
    """Make anew the rows that these records change, as the log stood after the last of them.

    `blame_meanwhile` is told of each heavy episode whose fault is yet to be searched for, and of
    the record that calls for that. Without it, such an episode is searched here.
    """
    episodes = Episodes(log.at(size := records[-1].index + 1))
    keys_reached = partial(_keys_that_reach_other_rows, episodes.log, store)
    changes = changes_in(episodes.log, records, read_index=store, keys_reached=keys_reached)
    with store.batch():
        for name, change in changes.items():
            try:
                if not episodes.records(name):  # it was named before it came
                    continue
                if blame_meanwhile and needs_blame(episodes, name) and is_heavy(episodes.log, name):
                    put_row(store, episodes, name, blame_meanwhile(name, change.first_index))
                else:
                    put_row(store, episodes, name, noted_blame(episodes.log, name, size))
            except NOT_A_RECORDS_FAULT:
                raise
            except Exception:
                logger.exception("the episode of record %d is passed over", change.last_index)
                pass_over(change.last_index)


def _keys_that_reach_other_rows(log: Log, store: RowStore, record: Record) -> Iterable[str]:
    """The keys of the reads that a record answers, less those that cannot change another row.

    A busy episode may be upstream of thousands, and most of its records mean nothing to them.
    """
    event = record.event
    keys = keys_of(record) - {tag_key(Tag.task(event.task or ""))}
    if not is_run(event.episode):
        return keys
    mends, fails = bool(event.supersedes or event.recovers), event.status == "error"
    if is_step(event.type) and not (fails or mends):
        # One more step that went well matters downstream only if there is a failure to mend.
        return keys if store.has_failures(event.episode) else keys - {event.episode}
    # A run bears on the others of its task only once it may have succeeded.
    if record.header.seq and (mends or not fails) and (start := start_of(log, event.episode)):
        keys.add(tag_key(Tag.task(start.event.task or "")))
    return keys


class SummaryProjection(Follower):
    """The follower that keeps one summary row for each episode.

    It rests for twice as long as it worked, so that a run that comes in parts, with its conclusions
    after it, is not summed up for each of them.
    """

    name = "summaries"
    reads_content = False

    def __init__(self, analyser: Analyser, bookmark: Bookmark) -> None:
        super().__init__(analyser.log, bookmark)
        self.unsent = 0  # notifications, as the notifier last counted them
        self._analyser = analyser
        self._store = RowStore(bookmark.folder / "rows.db")
        self._rows_free = asyncio.Condition()  # held while rows are written, or an answer is read
        self._checkpoint = ""  # the one that the rows have reached, or are on their way to
        self._checkpoint_size = 0
        self._rows_size = -1  # how many records the rows reflect
        self._blames: dict[str, NotedBlame] = {}  # the last known, of the heavy episodes

    def status(self) -> dict[str, Any]:
        """`searching` counts the heavy episodes whose rows still await their faults."""
        return super().status() | {"unsent": self.unsent, "searching": len(self.heavy_episodes)}

    async def next_page(self, cursor: int) -> list[Record]:
        """The records up to the checkpoint in hand, or else up to the latest."""
        if cursor >= self._checkpoint_size:
            checkpoint = await asyncio.to_thread(self._analyser.store.checkpoint)
            async with self._rows_free:  # those who were waiting for the last one go first
                self._checkpoint, self._rows_size = checkpoint, cursor
                self._checkpoint_size = Checkpoint.unverified(checkpoint).size
                self._rows_free.notify_all()
        stop = min(self._checkpoint_size, cursor + RECORDS_AT_ONCE)
        return await asyncio.to_thread(list, self.log.scan(Selection(cursor, stop, content=False)))

    async def apply(self, records: list[Record]) -> None:
        began, heavy = time.monotonic(), {}

        def blame_meanwhile(name: str, index: int) -> NotedBlame:
            heavy[name] = index
            return self._blames.get(name) or NotedBlame(None, set())

        async with self._rows_free:
            job = self._store, self.log, records, self.bookmark.pass_over, blame_meanwhile
            await asyncio.to_thread(update_rows, *job)
            for name, index in heavy.items():
                self.heavy_episodes.add(name, index)
            self._rows_size = records[-1].index + 1
            self._rows_free.notify_all()
        rest = min(max(_LEAST_REST, 2 * (time.monotonic() - began)), _LONGEST_REST)
        self.rest_after(records, rest)

    async def blame_heavy_episode(self, name: str) -> None:
        """Have a worker search for its fault, and store its row again."""
        searched_at = self._rows_size
        blamed = await self._analyser.workers.run(name, noted_blame, name, searched_at)

        def store_row() -> bool:
            episodes = Episodes(self.log.at(self._rows_size))
            if needs_blame(episodes, name):
                with self._store.batch():
                    put_row(self._store, episodes, name, blamed)
            since = episodes.log.scan(Selection(searched_at, content=False))
            # An erasure answers none of its reads, but may have taken the content that they gave.
            keys = {LEDGER_EPISODE, *(key for key in blamed.keys if not is_naming_key(key))}
            return any(not keys.isdisjoint(keys_of(record)) for record in since)

        async with self._rows_free:
            self._blames[name] = blamed
            if len(self._blames) > RECORDS_AT_ONCE:
                del self._blames[next(iter(self._blames))]
            if await asyncio.to_thread(store_row):  # what it rests on has changed meanwhile
                self.heavy_episodes.add(name, searched_at)

    async def read(
        self,
        answer: Callable[[RowsAt], Answer],
        *,
        needs_faults: bool = True,
        patience: float | None = _PATIENCE,
    ) -> Answer:
        """What `answer` makes of rows that reflect all that is recorded by now."""
        size = await asyncio.to_thread(self.log.size)
        try:
            async with asyncio.timeout(patience) as limit:
                if needs_faults:
                    await self.catch_up(size, None)
                self.hurry_to(size)
                async with self._rows_free:
                    await self._rows_free.wait_for(
                        lambda: size <= self._rows_size == self._checkpoint_size
                    )
                    limit.reschedule(None)
                    rows = RowsAt(self._store, self.log.at(self._rows_size), self._checkpoint)
                    return await asyncio.to_thread(answer, rows)
        except TimeoutError:
            raise Unavailable(
                f"the summaries have reached record {self.bookmark.position:,} of {size:,}; "
                "try again when they have caught up"
            ) from None
