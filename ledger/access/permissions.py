"""What each source may write. On an open ledger, that is anything.

On a locked one the gateway and the bus have authenticated the source, which these rules rest on.
"""

import sqlite3

from deedlog.errors import InvalidInput
from deedlog.events import COUNTERFACTUAL, REQUESTS, Event
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.format.statements import Submission
from deedlog.log import Tag
from ledger.access.grants import Grants, Role
from ledger.folder import Folder

_VERDICTS = ("approval", "override", COUNTERFACTUAL)  # the last decides whose fault it was


def starter(db: sqlite3.Connection, episode: str) -> str | None:
    """The source of an episode's first `episode.started`, or else of its first record."""
    first = "SELECT idx, leaf FROM records WHERE episode = ? {} ORDER BY idx LIMIT 1"
    is_start = "AND EXISTS (SELECT 1 FROM tags WHERE tag = ? AND tags.idx = records.idx)"
    row = (
        db.execute(first.format(is_start), (episode, Tag.type("episode.started"))).fetchone()
        or db.execute(first.format(""), (episode,)).fetchone()
    )
    return Record(*row).header.source if row else None


class Permissions:
    def __init__(self, folder: Folder, db: sqlite3.Connection) -> None:
        self._grants = Grants(folder)
        self._db = db

    def refresh(self) -> None:
        """Called at the start of each commit."""
        self._grants.refresh()

    def check(self, source: str, submission: Submission, charter: Charter) -> None:
        """Raise `InvalidInput` for a new event that this source may not write."""
        if not self._grants.locked or submission.key in charter.services:
            return
        event, role = submission.event, self._grants.role_of(source)
        if event.type == "review":
            self._check_review(source, role, event)
        elif role is Role.REVIEWER:
            raise InvalidInput(f"a reviewer may record only reviews, not {event.type!r}")
        elif event.type == "episode.ended" and starter(self._db, event.episode) not in (
            None,
            source,
        ):
            raise InvalidInput("only the source that started an episode may end it")

    def _check_review(self, source: str, role: Role | None, event: Event) -> None:
        decides = self._decides(event)
        if decides and role not in (Role.REVIEWER, Role.ADMIN):
            raise InvalidInput(
                "on a locked ledger only a reviewer may give a verdict, record a counterfactual, "
                "or answer an appeal or incident"
            )
        if (decides or role is Role.REVIEWER) and event.agent != source:
            raise InvalidInput(
                f"a review is recorded under its own name: set 'agent' to {source!r}"
            )

    def _decides(self, review: Event) -> bool:
        if review.name in _VERDICTS or (review.status and review.name not in REQUESTS):
            return True
        # Any review that names a request closes it. A parent yet to arrive could be one, but a
        # request must not be lost for coming early, and stays open itself.
        for parent in review.parents or ():
            row = self._db.execute(
                "SELECT idx, leaf FROM records WHERE episode = ? AND id = ?",
                (parent.episode or review.episode, parent.id),
            ).fetchone()
            if row:
                named = Record(*row).event
                if named.type == "review" and named.name in REQUESTS:
                    return True
            elif review.name not in REQUESTS:
                return True
        return False
