"""Gathers news into few messages, and sends each until it arrives."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from deedlog.answers.trends import Notice
from deedlog.errors import Unavailable
from deedlog.format import times
from deedlog.http.transport import DEFAULT_URL
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.following.tables import is_sound
from deedlog_services.runtime.jobs import Job
from deedlog_services.summaries.answers import notices
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.notify.outbox import NotificationOutbox
from deedlog_services.summaries.notify.targets import NotificationTarget, ReceiverBusy, ReceiverGone
from deedlog_services.summaries.projection import SummaryProjection
from deedlog_services.summaries.settings import SummariesSettings

_LISTED = 10
_LONGEST_GAP = 900
_SHARE = 20  # looking for news takes at most one part in so many of the time
_HEADINGS = {
    "failure": "new group of failures",
    "change": "change beyond chance",
    "appeal": "new appeal",
    "incident": "new incident",
    "gate": "blocked gate",
    "uncertain": "uncertain run",
    "stale": "stale run",
}
logger = logging.getLogger(__name__)


@dataclass
class TopicDebounce:
    """While a topic keeps having news, the time between its messages doubles."""

    least: float
    gap: float = 0
    sent: float = -1e9
    heard: float | None = None

    def is_due(self, now: float) -> bool:
        """Call it while there is news. If it says so, send that."""
        if self.heard is None:
            self.heard = now
            self.gap = self.gap if now < self.sent + 2 * self.gap else 0
        if now < max(self.heard + self.least, self.sent + self.gap):
            return False
        self.gap = min(2 * max(self.gap, self.least), max(_LONGEST_GAP, self.least))
        self.sent, self.heard = now, None
        return True


class Notifier:
    def __init__(
        self,
        settings: SummariesSettings,
        bus: Bus,
        projection: SummaryProjection,
        receivers: Sequence[NotificationTarget],
    ) -> None:
        self._settings = settings
        self._bus = bus
        self._projection = projection
        self._receivers = receivers
        self._paces: dict[str, TopicDebounce] = defaultdict(
            lambda: TopicDebounce(settings.notify_after)
        )
        self._seen: tuple[int, list[Notice]] = -1, []
        self._spent = 0.0
        path = settings.folder.part("notify") / "outbox.db"
        if path.exists() and not is_sound(path):
            logger.warning("%s is damaged and is set aside, so old news may be told again", path)
            path.replace(path.with_suffix(".damaged"))
        self.box = NotificationOutbox(path)
        self.box.keep_only([each.id for each in receivers])

    def jobs(self) -> dict[str, Job]:
        sending = {it.called: partial(self._keep_sending, it) for it in self._receivers}
        return {"looking for news": self._keep_looking, **sending}

    async def _keep_looking(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._look()
                self._projection.unsent = await asyncio.to_thread(self.box.waiting)
            await asyncio.sleep(max(1, _SHARE * self._spent))

    async def _look(self) -> None:
        topics = defaultdict(list)
        for notice in await self._projection.read(self._news, patience=None):
            topics[notice["topic"]].append(notice)
        for topic, news in topics.items():
            if self._paces[topic].is_due(time.monotonic()):
                body = message(self._settings.ledger, await self._address(), topic, news)
                receivers = [each.id for each in self._receivers]
                await asyncio.to_thread(self.box.post, news, receivers, f"msg_{uuid4().hex}", body)

    def _news(self, rows: RowsAt) -> list[Notice]:
        began = time.thread_time()
        if self._seen[0] != rows.log.size():
            self._seen = rows.log.size(), [*notices.of_failures(rows), *notices.of_changes(rows)]
        found = self.box.news([*self._seen[1], *notices.of_waiting(rows)])
        self._spent = time.thread_time() - began
        return found

    async def _address(self) -> str:
        if url := self._settings.public_url:
            return url.rstrip("/")
        if not (gateway := await self._bus.status("gateway")):
            return (self._settings.follow or DEFAULT_URL).rstrip("/")
        return str(gateway["url"])

    async def _keep_sending(self, receiver: NotificationTarget) -> None:
        while True:
            if not (letter := await asyncio.to_thread(self.box.next_for, receiver.id)):
                await asyncio.sleep(0.5)
                continue
            try:
                await receiver.send(letter.id, letter.body)
            except ReceiverGone as error:
                logger.error(
                    "%s gets no more messages until this service starts again: %s",
                    receiver.called,
                    error,
                )
                return
            except Unavailable as error:
                if not letter.tries:
                    logger.warning("a message to %s will be sent again: %s", receiver.called, error)
                await asyncio.to_thread(self.box.failed, letter)
                if isinstance(error, ReceiverBusy):
                    await asyncio.to_thread(self.box.pause, receiver.id, error.seconds)
                await asyncio.sleep(1)
            else:
                await asyncio.to_thread(self.box.arrived, letter)


def message(ledger: str, address: str, topic: str, news: Sequence[Notice]) -> dict[str, Any]:
    """In the shape of Standard Webhooks, with the `text` that a chat's incoming webhook shows."""
    items = [
        {"id": it["id"], "text": it["text"], "link": address + it["path"]} for it in news[:_LISTED]
    ]
    page = {"failure": "/episodes?failed=true", "change": "/teams"}.get(
        topic, f"/episodes?waiting={topic}"
    )
    link = items[0]["link"] if len(news) == 1 else address + page
    lines = [f"Deedlog {ledger}: {_HEADINGS[topic]}" + f" ({len(news):,})" * (len(news) > 1)]
    lines += [f"{each['text']} {each['link']}" for each in items]
    lines += [f"And {len(news) - _LISTED:,} more: {link}"] * (len(news) > _LISTED)
    return {
        "type": f"deedlog.{topic}",
        "timestamp": times.stamp(),
        "text": "\n".join(lines),
        "data": {"ledger": ledger, "count": len(news), "link": link, "notices": items},
    }
