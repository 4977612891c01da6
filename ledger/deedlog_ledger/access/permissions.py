"""What each source may write. On an open ledger, that is anything.

On a locked one the gateway and the bus have authenticated the source, which these rules rest on.
"""

from deedlog.errors import InvalidInput
from deedlog.events import COUNTERFACTUAL, REQUESTS, Event
from deedlog.format.charter import Charter
from deedlog.format.concern_reviews import decision_in
from deedlog.format.ownership import read_heading_starts, sender_of
from deedlog.format.statements import Submission
from deedlog.log import Log, Selection
from deedlog_ledger.access.grants import Grants, Role
from deedlog_ledger.folder import Folder

_READERS = (Role.ADMIN, Role.REVIEWER)  # the writing roles that may also read everything
_VERDICTS = ("approval", "override", COUNTERFACTUAL)  # the last decides whose fault it was


class Permissions:
    """Checks each new event against the role that its source has been granted."""

    def __init__(self, folder: Folder, log: Log) -> None:
        self._grants = Grants(folder)
        self._log = log

    def refresh(self) -> None:
        """Reload the grants. The writer calls this at the start of each transaction."""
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
        elif event.type == "episode.ended" and not self._may_end(source, event.episode):
            raise InvalidInput("only the source that started an episode may end it")

    def reads_everything(self, source: str) -> bool:
        """Whether a receipt may tell this source about a record that another one sent."""
        return not self._grants.locked or self._grants.role_of(source) in _READERS

    def _may_end(self, source: str, episode: str) -> bool:
        """Whether this source sent the first start or, with no start yet, the first record."""
        first = self._log.first(Selection(episode=episode, content=False))
        if first and first.event.type != "episode.started":
            first = next(iter(read_heading_starts(self._log, episode, content=False)), first)
        return first is None or first.header.source == source

    def _check_review(self, source: str, role: Role | None, event: Event) -> None:
        decides = self._decides(event)
        if decides and role not in (Role.REVIEWER, Role.ADMIN):
            raise InvalidInput(
                "on a locked ledger only a reviewer may give a verdict, record a counterfactual, "
                "decide a concern, or answer an appeal or incident"
            )
        if (decides or role is Role.REVIEWER) and event.agent != source:
            raise InvalidInput(
                f"a review is recorded under its own name: set 'agent' to {source!r}"
            )
        decided = decision_in(event)
        if decided and decided.decision == "dismissed" and self._took_part(source, event.episode):
            raise InvalidInput(
                f"{source!r} published this run or acted in it, so it may not dismiss its "
                "concerns; use the token of another reviewer"
            )

    def _took_part(self, source: str, episode: str) -> bool:
        records = self._log.scan(Selection(episode=episode, content=False))
        work = (record for record in records if record.event.type != "review")
        return any(source in (sender_of(record), record.event.agent) for record in work)

    def _decides(self, review: Event) -> bool:
        """Whether a review gives a verdict or may answer a request, and so needs a reviewer."""
        if decision_in(review):
            return True
        if review.name in _VERDICTS or (review.status and review.name not in REQUESTS):
            return True
        # Any review that names a request closes it. A parent yet to arrive could be one, but a
        # request must not be lost for coming early, and stays open itself.
        for parent in review.parents or ():
            if named := self._log.find(parent.episode or review.episode, parent.id):
                if named.event.type == "review" and named.event.name in REQUESTS:
                    return True
            elif review.name not in REQUESTS:
                return True
        return False
