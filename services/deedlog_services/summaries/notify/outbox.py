"""What has been told, and the messages that have yet to arrive.

It lies beside the projections, so a rebuild repeats nothing. If it is lost, all that then stands is
told once more.
"""

import json
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from deedlog.answers.trends import Notice
from deedlog_models.summaries.news import untold
from deedlog_services.runtime.following.tables import Table, Tables

_LONGEST_PAUSE = 60


class QueuedNotification(NamedTuple):
    number: int
    id: str
    body: str
    tries: int


class NotificationOutbox(Tables):
    TABLES = (
        Table("told", {"id": str}, key=("id",)),
        Table(
            "letters",
            {"number": int, "receiver": str, "id": str, "body": str, "tries": int, "due": float},
            key="number",
        ),
        Table("pauses", {"receiver": str, "until": float, "times": int}, key="receiver"),
    )

    def news(self, standing: Sequence[Notice]) -> list[Notice]:
        """What no longer stands is forgotten, lest it outlive an erasure. A change is not, since it
        may come and go at the edge of chance."""
        told = set(self.column("SELECT id FROM told"))
        gone = told.difference(each["id"] for each in standing)
        with self._transaction() as db:
            ids = (id for id in gone if not id.startswith("change/"))
            db.executemany("DELETE FROM told WHERE id = ?", zip(ids))
        return untold(standing, told)

    def post(
        self, notices: Sequence[Notice], receivers: Iterable[str], id: str, body: object
    ) -> None:
        ids = (each for notice in notices for each in (notice["id"], *notice["covers"]))
        with self._transaction() as db:
            db.executemany("INSERT OR IGNORE INTO told VALUES (?)", zip(ids))
            for each in receivers:
                db.execute(
                    "INSERT INTO letters VALUES (NULL, ?, ?, ?, 0, 0)", (each, id, json.dumps(body))
                )

    def keep_only(self, receivers: Collection[str]) -> None:
        marks = ",".join("?" * len(receivers))
        with self._transaction() as db:
            db.execute(f"DELETE FROM letters WHERE receiver NOT IN ({marks})", list(receivers))
            db.execute("UPDATE letters SET due = 0")

    def next_for(self, receiver: str) -> QueuedNotification | None:
        query = """SELECT number, id, body, tries FROM letters WHERE receiver = ?1 AND due <= ?2
            AND NOT EXISTS (SELECT 1 FROM pauses WHERE receiver = ?1 AND until > ?2)
            ORDER BY due, number LIMIT 1"""
        return next(
            (QueuedNotification(*row) for row in self.rows(query, (receiver, time.time()))), None
        )

    def arrived(self, letter: QueuedNotification) -> None:
        with self._transaction() as db:
            its_receiver = "(SELECT receiver FROM letters WHERE number = ?)"
            db.execute(f"DELETE FROM pauses WHERE receiver = {its_receiver}", [letter.number])
            db.execute("DELETE FROM letters WHERE number = ?", [letter.number])

    def failed(self, letter: QueuedNotification) -> None:
        due = time.time() + min(2 ** min(letter.tries, 10), _LONGEST_PAUSE)
        with self._transaction() as db:
            db.execute(
                "UPDATE letters SET tries = tries + 1, due = ? WHERE number = ?",
                (due, letter.number),
            )

    def pause(self, receiver: str, seconds: float) -> None:
        """Hold back all its messages: for as long as it asks, or else twice as long each time."""
        with self._transaction() as db:
            times = (self.one("SELECT times FROM pauses WHERE receiver = ?", receiver) or 0) + 1
            until = time.time() + (seconds or min(2 ** min(times, 10), _LONGEST_PAUSE))
            db.execute("REPLACE INTO pauses VALUES (?, ?, ?)", (receiver, until, times))

    def waiting(self) -> int:
        return int(self.one("SELECT count(*) FROM letters"))
