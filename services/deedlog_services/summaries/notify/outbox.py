"""Stores which notices have been sent, and the messages that are still to be delivered.

It lies beside the projections, so a rebuild repeats nothing. If it is lost, all that then stands is
told once more.
"""

import json
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from deedlog.answers.trends import Notice
from deedlog_models.summaries.news import untold
from deedlog_services.runtime.following.tables import SideTable, Tables

_LONGEST_PAUSE = 60


class QueuedNotification(NamedTuple):
    """A message that waits for delivery to one receiver."""

    number: int
    id: str
    body: str
    tries: int


class NotificationOutbox(Tables):
    """A durable queue of messages for each receiver, with the ids of the notices already sent."""

    TABLES = (
        SideTable("told", {"id": str}, key="id"),
        SideTable(
            "letters",
            {"number": int, "receiver": str, "id": str, "body": str, "tries": int, "due": float},
            key="number",
        ),
        SideTable("pauses", {"receiver": str, "until": float, "times": int}, key="receiver"),
    )

    def news(self, standing: Sequence[Notice]) -> list[Notice]:
        """Return those of the current notices that have not been sent yet.

        A notice that no longer stands is forgotten, lest it outlive an erasure. A change is
        remembered, since it may come and go at the edge of statistical significance.
        """
        told = set(self.column("SELECT id FROM told"))
        gone = told.difference(notice["id"] for notice in standing)
        with self._transaction() as db:
            ids = (id for id in gone if not id.startswith("change/"))
            db.executemany("DELETE FROM told WHERE id = ?", zip(ids))
        return untold(standing, told)

    def post(
        self, notices: Sequence[Notice], receivers: Iterable[str], id: str, body: object
    ) -> None:
        """Mark the notices as sent, and queue their message for each receiver."""
        ids = (notice_id for notice in notices for notice_id in (notice["id"], *notice["covers"]))
        with self._transaction() as db:
            db.executemany("INSERT OR IGNORE INTO told VALUES (?)", zip(ids))
            for receiver in receivers:
                db.execute(
                    "INSERT INTO letters VALUES (NULL, ?, ?, ?, 0, 0)",
                    (receiver, id, json.dumps(body)),
                )

    def keep_only(self, receivers: Collection[str]) -> None:
        """Drop the messages of all other receivers, and make the remaining ones due at once."""
        marks = ",".join("?" * len(receivers))
        with self._transaction() as db:
            db.execute(f"DELETE FROM letters WHERE receiver NOT IN ({marks})", list(receivers))
            db.execute("UPDATE letters SET due = 0")

    def next_for(self, receiver: str) -> QueuedNotification | None:
        """The receiver's next message that is due, or None if there is none or it is paused."""
        query = """SELECT number, id, body, tries FROM letters WHERE receiver = ?1 AND due <= ?2
            AND NOT EXISTS (SELECT 1 FROM pauses WHERE receiver = ?1 AND until > ?2)
            ORDER BY due, number LIMIT 1"""
        return next(
            (QueuedNotification(*row) for row in self.rows(query, (receiver, time.time()))), None
        )

    def arrived(self, notification: QueuedNotification) -> None:
        """Remove a delivered message, and end its receiver's pause."""
        with self._transaction() as db:
            its_receiver = "(SELECT receiver FROM letters WHERE number = ?)"
            db.execute(f"DELETE FROM pauses WHERE receiver = {its_receiver}", [notification.number])
            db.execute("DELETE FROM letters WHERE number = ?", [notification.number])

    def failed(self, notification: QueuedNotification) -> None:
        """Put off a message's next try, for twice as long each time, up to a minute."""
        due = time.time() + min(2 ** min(notification.tries, 10), _LONGEST_PAUSE)
        with self._transaction() as db:
            db.execute(
                "UPDATE letters SET tries = tries + 1, due = ? WHERE number = ?",
                (due, notification.number),
            )

    def pause(self, receiver: str, seconds: float) -> None:
        """Hold back all its messages: for as long as it asks, or else twice as long each time."""
        with self._transaction() as db:
            times = (self.one("SELECT times FROM pauses WHERE receiver = ?", receiver) or 0) + 1
            until = time.time() + (seconds or min(2 ** min(times, 10), _LONGEST_PAUSE))
            db.execute("REPLACE INTO pauses VALUES (?, ?, ?)", (receiver, until, times))

    def waiting(self) -> int:
        return int(self.one("SELECT count(*) FROM letters"))
