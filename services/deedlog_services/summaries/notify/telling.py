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

_MAX_LISTED = 10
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
    "concern": "run with a concern",
}
logger = logging.getLogger(__name__)


@dataclass
class TopicDebounce:
    """Decides when a topic's new notices are sent.

    While a topic keeps having news, the time between its messages doubles.
    """

    least: float
    gap: float = 0
    sent: float = -1e9
    heard: float | None = None

    def is_due(self, now: float) -> bool:
        """Whether to send the topic's new notices now. Call this only while there are some."""
        if self.heard is None:
            self.heard = now
            self.gap = self.gap if now < self.sent + 2 * self.gap else 0
        if now < max(self.heard + self.least, self.sent + self.gap):
            return False
        self.gap = min(2 * max(self.gap, self.least), max(_LONGEST_GAP, self.least))
        self.sent, self.heard = now, None
        return True


class Notifier:
    """Looks for new notices, queues them as messages, and delivers those to each receiver."""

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
        self._debounce_by_topic: dict[str, TopicDebounce] = defaultdict(
            lambda: TopicDebounce(settings.notify_after)
        )
        self._cached_notices: tuple[int, list[Notice]] = -1, []
        self._search_seconds = 0.0
        path = settings.folder.part("notify") / "outbox.db"
        if path.exists() and not is_sound(path):
            logger.warning("%s is damaged and is set aside, so old news may be told again", path)
            path.replace(path.with_suffix(".damaged"))
        self.box = NotificationOutbox(path)
        self.box.keep_only([receiver.id for receiver in receivers])

    def jobs(self) -> dict[str, Job]:
        sending = {
            receiver.called: partial(self._keep_sending, receiver) for receiver in self._receivers
        }
        return {"looking for news": self._keep_looking, **sending}

    async def _keep_looking(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._look()
                self._projection.unsent = await asyncio.to_thread(self.box.waiting)
            await asyncio.sleep(max(1, _SHARE * self._search_seconds))

    async def _look(self) -> None:
        topics = defaultdict(list)
        for notice in await self._projection.read(self._news, patience=None):
            topics[notice["topic"]].append(notice)
        for topic, news in topics.items():
            if self._debounce_by_topic[topic].is_due(time.monotonic()):
                body = message(self._settings.ledger, await self._address(), topic, news)
                receivers = [receiver.id for receiver in self._receivers]
                await asyncio.to_thread(self.box.post, news, receivers, f"msg_{uuid4().hex}", body)

    def _news(self, rows: RowsAt) -> list[Notice]:
        began = time.thread_time()
        if self._cached_notices[0] != rows.log.size():
            self._cached_notices = (
                rows.log.size(),
                [*notices.of_failures(rows), *notices.of_changes(rows)],
            )
        found = self.box.news([*self._cached_notices[1], *notices.of_waiting(rows)])
        self._search_seconds = time.thread_time() - began
        return found

    async def _address(self) -> str:
        if url := self._settings.public_url:
            return url.rstrip("/")
        if not (gateway := await self._bus.status("gateway")):
            return (self._settings.follow or DEFAULT_URL).rstrip("/")
        return str(gateway["url"])

    async def _keep_sending(self, receiver: NotificationTarget) -> None:
        while True:
            if not (notification := await asyncio.to_thread(self.box.next_for, receiver.id)):
                await asyncio.sleep(0.5)
                continue
            try:
                await receiver.send(notification.id, notification.body)
            except ReceiverGone as error:
                logger.error(
                    "%s gets no more messages until this service starts again: %s",
                    receiver.called,
                    error,
                )
                return
            except Unavailable as error:
                if not notification.tries:
                    logger.warning("a message to %s will be sent again: %s", receiver.called, error)
                await asyncio.to_thread(self.box.failed, notification)
                if isinstance(error, ReceiverBusy):
                    await asyncio.to_thread(self.box.pause, receiver.id, error.seconds)
                await asyncio.sleep(1)
            else:
                await asyncio.to_thread(self.box.arrived, notification)


def message(ledger: str, address: str, topic: str, news: Sequence[Notice]) -> dict[str, Any]:
    """The body of a notification, in the shape of Standard Webhooks, with the `text` that a chat's
    incoming webhook shows.
    """
    items = [
        {"id": notice["id"], "text": notice["text"], "link": address + notice["path"]}
        for notice in news[:_MAX_LISTED]
    ]
    page = {"failure": "/episodes?failed=true", "change": "/teams"}.get(
        topic, f"/episodes?waiting={topic}"
    )
    link = items[0]["link"] if len(news) == 1 else address + page
    lines = [f"Deedlog {ledger}: {_HEADINGS[topic]}" + f" ({len(news):,})" * (len(news) > 1)]
    lines += [f"{item['text']} {item['link']}" for item in items]
    lines += [f"And {len(news) - _MAX_LISTED:,} more: {link}"] * (len(news) > _MAX_LISTED)
    return {
        "type": f"deedlog.{topic}",
        "timestamp": times.stamp(),
        "text": "\n".join(lines),
        "data": {"ledger": ledger, "count": len(news), "link": link, "notices": items},
    }
