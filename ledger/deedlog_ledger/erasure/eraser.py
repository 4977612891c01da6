"""The writer's part in erasure. All of it happens inside the writer's transaction.

Whatever was planned, the writer works out the extent again at its own position in the log, and
lists what that adds in erasure records of its own. So nothing can slip in between a plan and its
commit, and content is never missing without a record that says so.
"""

from collections.abc import Iterable

from deedlog.errors import InvalidInput
from deedlog.format.acts import Erasure
from deedlog.format.charter import Charter
from deedlog.format.erasures import Ranges, erasures, is_closed
from deedlog.format.statements import Submission
from deedlog.log import is_run
from deedlog_ledger.erasure.extent import ErasureExtent, as_acts, records_in
from deedlog_ledger.erasure.holds import Holds
from deedlog_ledger.store import Store


class Eraser:
    """Collects the erasures due in a transaction, and carries them out before the commit."""

    def __init__(self, log: Store) -> None:
        self._log = log
        # A ledger that has never erased anything pays nothing for it on arrival.
        self.has_erased = False
        self.ordered: list[Erasure] = []  # recorded, and not yet carried out
        self._due: list[int] = []  # late arrivals to erase, and records freed from a hold
        self._closed: dict[str, bool] = {}

    def resume(self) -> None:
        """Find out from an existing log whether it has ever erased anything."""
        self.has_erased = any(erasures(self._log))

    @property
    def has_work(self) -> bool:
        return bool(self.ordered or self._due)

    def check(self, act: Erasure, charter: Charter, size: int) -> None:
        """Refuse an erasure of a record past the log's end, or of anything under a legal hold."""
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
        """Mark a new record for erasure if its episode is closed or it quotes erased content."""
        event = submission.event
        if not (submission.content or (is_run(event.episode) and event.evidence + event.quotes)):
            return
        if event.episode not in self._closed:
            self._closed[event.episode] = is_closed(self._log, event.episode)
        if self._closed[event.episode] or any(map(self._log.is_erased, event.quotes)):
            self._due.append(index)

    def release(self) -> None:
        """After a hold has ended, mark every record that holds have spared to be examined again."""
        self._due += self._log.take_spared()

    def forget(self) -> None:
        """Clear the cache of which episodes are closed."""
        self._closed.clear()

    def settle(self, charter: Charter) -> list[Erasure]:
        """Erase all that is due, and return the records that must be appended to account for it."""
        ordered, due = self.ordered, self._due
        self.ordered, self._due = [], []
        listed = Ranges(index_range for act in ordered for index_range in act.indexes)
        named = {episode for act in ordered for episode in act.episodes}
        extent = ErasureExtent(self._log, Holds(self._log, charter.holds))
        extent.add(records_in(self._log, Ranges([*listed, *Ranges.of(due)])), named)
        self._log.spare(extent.held)
        self.wipe(Ranges([*listed, *Ranges.of(extent.going)]))
        unlisted = (index for index in extent.going if index not in listed)
        return list(as_acts(unlisted, extent.closing, "consequence"))

    def wipe(self, indexes: Iterable[tuple[int, int]]) -> None:
        self._log.wipe(indexes)
        self.has_erased = True
        self.forget()
