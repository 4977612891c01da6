"""Runs the bridge: follows the log's spans, and publishes each run once it has gone quiet.

The position stays at the first span whose events are not yet recorded.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from itertools import chain
from typing import Any

from deedlog.answers.episodes import Placed, Reread
from deedlog.errors import DeedlogError, Misconfigured, NotFound, Unavailable
from deedlog.format.erasures import Ranges, is_erasure
from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log, Selection
from deedlog_models.questions import AboutRereading, AboutTraces
from deedlog_services.bridge.assembly import events_for, placement, spans_of, with_neighbours
from deedlog_services.bridge.revision import Fields
from deedlog_services.bridge.settings import BridgeSettings as Settings
from deedlog_services.formats.outcomes import read_outcomes
from deedlog_services.formats.roster import Roster, read_roster
from deedlog_services.formats.spans.mapping import read_mapping
from deedlog_services.grouping.published import SOURCE, first_episode_of
from deedlog_services.grouping.runs import RunGrouper, TracedRun
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus, connect
from deedlog_services.runtime.election import Election, wait_for_folder
from deedlog_services.runtime.following.bookmark import NOT_A_RECORDS_FAULT, Bookmark
from deedlog_services.runtime.following.follower import Follower, wait_for_charter
from deedlog_services.runtime.following.tables import is_sound
from deedlog_services.runtime.instances import tracking_instances
from deedlog_services.runtime.signer import Signer

_VERSION = "4"
_LOOK_EVERY = 0.25
_EVENTS_AT_ONCE = 1000
_TRACES_AT_ONCE, _REREADING_SECONDS = 500, 20
logger = logging.getLogger(__name__)


class Bridge(Follower):
    """Turns the spans in the log into episodes, and corrects those when more spans come."""

    name = SOURCE

    def __init__(
        self,
        log: Log,
        bookmark: Bookmark,
        signer: Signer,
        settings: Settings,
        roster: Roster,
        election: Election | None = None,
    ) -> None:
        super().__init__(log, bookmark)
        self.runs = RunGrouper(bookmark.folder / "runs.db")
        self._signer = signer
        self._settings = settings
        self._roster = roster
        self._election = election
        self._turn = asyncio.Lock()
        # Nothing is published until all that an earlier process published has been read.
        self._inherited = log.size()
        self._read = bookmark.position
        self._began = time.monotonic()
        self._heard: dict[str, tuple[float, float]] = {}  # a trace's first and latest new span
        self._looked = 0.0
        self._hurry = False
        self._unused = self._survey_unused()

    def status(self) -> dict[str, Any]:
        return super().status() | self._unused

    def _survey_unused(self) -> dict[str, Any]:
        return {"unplaced": self.runs.unplaced(), "undecided": self.runs.undecided_scores()}

    async def apply(self, records: list[Record]) -> None:
        async with self._turn:
            await asyncio.to_thread(self.runs.recent.heed_erasures, self.log)
            traces = await asyncio.to_thread(self.runs.take, records)
        now = time.monotonic()
        for trace in traces:
            self._heard[trace] = (self._heard.get(trace, (now,))[0], now)
        # Whoever erases waits for the position, and should not wait for a run to go quiet.
        self._hurry = self._hurry or any(
            b"erasure" in record.leaf and is_erasure(record.event) for record in records
        )

    async def advance(self, position: int) -> None:
        self._read = position
        async with self._turn:
            self.runs.recent.sweep()
            if self._election and not self._election.leads:
                await self._stand_by(self._election.position)
            elif self.runs.first_waiting() is not None and await self._may_publish():
                await self._publish_due()
            first = self.runs.first_waiting()
            self._hurry = self._hurry and first is not None
            self._unused = self._survey_unused()
            await super().advance(position if first is None else min(position, first))

    async def episodes(self, asked: AboutTraces) -> Placed:
        """Publish these traces' runs now, and name their episodes."""
        await self._read_up_to(asked.size or 0)
        async with self._turn:
            waiting = set(await asyncio.to_thread(self.runs.waiting))
            await self._publish([trace for trace in asked.traces if trace in waiting])
            return await asyncio.to_thread(placement, self.log, self.runs, asked.traces)

    async def reread(self, asked: AboutRereading) -> Reread:
        """Convert one episode's spans again, or those of as many traces as there is time for."""
        await self._read_up_to(asked.size or 0)
        if asked.episode is None:
            traces = self.runs.traces_after(asked.after or "", _TRACES_AT_ONCE)
        elif not (traces := sorted(self.runs.traces_of(first_episode_of(asked.episode)))):
            raise NotFound(
                f"no recorded spans made the episode {asked.episode!r}; "
                "a file is read anew by importing it again"
            )
        found = Reread(traces=0, corrected={}, erased=[], next=None)
        done, deadline = set[str](), time.monotonic() + _REREADING_SECONDS
        for trace in traces:
            if trace not in done:
                async with self._turn:
                    done |= await self._reread(trace, found)
            found["traces"] += 1
            if asked.episode is None and (
                found["traces"] == _TRACES_AT_ONCE or time.monotonic() > deadline
            ):
                return found | {"next": trace}
        return found

    async def _reread(self, trace: str, found: Reread) -> frozenset[str]:
        run = await asyncio.to_thread(self.runs.run_of, trace)
        records = await asyncio.to_thread(spans_of, run.traces, self.runs, self.log)
        if any(record.content is None for record in records):
            found["erased"] += filter(None, [run.episode])
            return run.traces
        await asyncio.to_thread(self.runs.read_again, records)
        run = await asyncio.to_thread(self.runs.run_of, trace)
        if count := await self._publish([trace]):
            found["corrected"][self.runs.episode_of(trace) or trace] = count
        return run.traces

    async def _stand_by(self, done: int) -> None:
        """The leader has published the runs of all spans before `done`."""
        if (first := self.runs.first_waiting()) is not None and first < done:
            await asyncio.to_thread(self.runs.settle_before, done)
            self._heard = {
                trace: self._heard[trace] for trace in self.runs.waiting() if trace in self._heard
            }

    @asynccontextmanager
    async def leading(self, bus: Bus) -> AsyncIterator[None]:
        """Answer the queries that make a bridge publish, which only the leading one may do."""
        self._inherited = await asyncio.to_thread(self.log.size)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(await bus.answer(queries.REREAD, self.reread))
            stack.push_async_callback(await bus.answer(queries.TRACES, self.episodes))
            yield

    async def _read_up_to(self, size: int) -> None:
        self._wake.set()
        deadline = time.monotonic() + 45
        while self._read < max(size, self._inherited):
            if time.monotonic() > deadline:
                raise Unavailable(f"the bridge has read {self._read:,} of {size:,} records")
            await asyncio.sleep(0.02)

    async def _may_publish(self) -> bool:
        """A run is not quiet just because its next spans have yet to be read."""
        if self._read < self._inherited or time.monotonic() < self._looked + _LOOK_EVERY:
            return False
        self._looked = time.monotonic()
        return await asyncio.to_thread(self.log.size) - self._read < PAGE_RECORDS

    async def _publish_due(self) -> None:
        await self._publish(await asyncio.to_thread(self._due))
        self._hurry = False

    def _due(self) -> list[str]:
        """A trace of each run that is due. Those with no agent's work are settled here, at once."""
        now, waiting = time.monotonic(), self.runs.waiting()
        self._heard = {trace: self._heard[trace] for trace in waiting if trace in self._heard}
        due, seen, idle, pending = [], set[str](), set[str](), set(waiting)
        for trace in waiting:
            if trace not in seen and self._is_due([trace], now):
                run = self.runs.run_of(trace)
                seen |= run.traces
                if not self._is_due(run.traces & pending, now):
                    continue
                if self.runs.has_work(run):
                    due.append(trace)
                else:
                    idle |= run.traces
        self._settle(idle)
        return due

    def _settle(self, traces: Collection[str]) -> None:
        self.runs.settle(traces)
        for trace in traces:
            self._heard.pop(trace, None)

    def _is_due(self, traces: Collection[str], now: float) -> bool:
        heard = [self._heard.get(trace, (self._began, self._began)) for trace in traces]
        held, quiet = now - min(first for first, _ in heard), now - max(last for _, last in heard)
        limits = self._settings
        if self._hurry or held >= limits.run_held_at_most or quiet >= limits.run_quiet_after:
            return True
        return quiet >= limits.run_ended_after and not any(map(self.runs.lacks_a_parent, traces))

    async def _publish(self, traces: Sequence[str]) -> int:
        """Publish the runs of these traces, many to a message. Returns the number of events."""
        count, waiting = 0, deque(traces)
        while waiting:
            batch = await asyncio.to_thread(self._independent, waiting)
            count += await self._record(batch)
            for run in (run for run in batch if run.neighbours):
                for neighbour in await asyncio.to_thread(with_neighbours, run, self.runs):
                    await self._record({neighbour: await asyncio.to_thread(self._told, neighbour)})
            await asyncio.to_thread(self._settle, [trace for run in batch for trace in run.traces])
        return count

    def _independent(self, waiting: deque[str]) -> dict[TracedRun, list[Fields]]:
        """Take the next runs, up to one that publishing those before it could change."""
        batch: dict[TracedRun, list[Fields]] = {}
        traces, spans, room = set[str](), Ranges(), _EVENTS_AT_ONCE
        while waiting and room > 0:
            if waiting[0] not in traces:
                run = self.runs.run_of(waiting[0])
                if batch and (run.neighbours or not traces.isdisjoint(run.traces)):
                    break
                events = self._told(run)
                cited = [
                    span_range
                    for event in events
                    for key in ("quotes", "evidence")
                    for span_range in event.get(key, ())
                ]
                if any(
                    spans.overlaps(*span_range) for span_range in cited
                ):  # such as an agent's creation
                    break
                for span_range in cited:
                    spans.add(*span_range)
                batch[run], traces = events, traces | run.traces
                room -= _EVENTS_AT_ONCE if run.neighbours else len(events) + 1
            waiting.popleft()
        return batch

    def _told(self, run: TracedRun) -> list[Fields]:
        try:
            return events_for(run, self.runs, self.log, self._roster)
        except NOT_A_RECORDS_FAULT:
            raise
        except Exception:
            logger.exception("the run of trace %s is passed over", min(run.traces))
            self._pass_over(run)
            return []

    async def _record(self, batch: dict[TracedRun, list[Fields]]) -> int:
        receipts = await self._signer.record(
            [event for events in batch.values() for event in events]
        )
        if indexes := [receipt.index for receipt in receipts if receipt.index is not None]:
            ranges = (
                Selection(first, last + 1, content=False) for first, last in Ranges.of(indexes)
            )
            await asyncio.to_thread(self.runs.take, chain.from_iterable(map(self.log.scan, ranges)))
        runs = (run for run, events in batch.items() for _ in events)
        refused = [
            pair for pair in zip(runs, receipts, strict=True) if pair[1].status == "rejected"
        ]
        if any(receipt.code == "conflict" for _, receipt in refused):
            raise Unavailable("an earlier attempt was recorded meanwhile")
        for run, receipt in dict(reversed(refused)).items():
            logger.error("the run of trace %s was refused: %s", min(run.traces), receipt.reason)
            self._pass_over(run)
        return len(indexes)

    def _pass_over(self, run: TracedRun) -> None:
        self.bookmark.pass_over(max(map(self.runs.last_index, run.traces)))


async def serve(settings: Settings) -> None:
    try:
        roster = read_roster(settings.roster) if settings.roster else {}
        rules = read_mapping(settings.mapping), read_outcomes(settings.outcomes)
    except DeedlogError as error:
        raise Misconfigured(str(error)) from None
    log = settings.open_log()
    await wait_for_folder(settings, SOURCE)
    async with connect(settings, SOURCE) as bus, tracking_instances(bus) as roll:
        charter = await wait_for_charter(log, bus, settings)
        parts = {"runs.db": is_sound}
        bookmark = await asyncio.to_thread(Bookmark, settings, SOURCE, log, _VERSION, parts)
        election = Election(bus, roll, SOURCE)
        signer = Signer(bus.publisher(SOURCE), settings.folder.key(SOURCE), charter.origin)
        bridge = await asyncio.to_thread(Bridge, log, bookmark, signer, settings, roster, election)
        bridge.runs.rules, bridge.runs.outcome_rules = rules
        with closing(bridge.runs):
            async with election.held(lambda: bridge.leading(bus)):
                await bridge.follow(bus)
