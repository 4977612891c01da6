"""The thresholds in force at each place in a log."""

from bisect import bisect_right

from deedlog.format.acts import Thresholds
from deedlog.format.charter import Charter
from deedlog.log import Log, Selection, Tag


class ThresholdHistory:
    """Gives the thresholds in force at any index of a log.

    It reads only record 0 and the acts that changed thresholds, however many other acts exist.
    """

    def __init__(self, log: Log) -> None:
        charter = Charter.fold(
            record.event for record in log.select(Selection(0, 1, content=False))
        )
        self.changes = [(0, charter.thresholds)]
        for record in log.scan(Selection(tag=Tag.type("ledger.thresholds"), content=False)):
            charter.apply(record.event)
            self.changes.append((record.index, charter.thresholds))

    def at(self, index: int) -> Thresholds:
        return self.changes[bisect_right(self.changes, index, key=lambda change: change[0]) - 1][1]

    @property
    def latest(self) -> Thresholds:
        return self.changes[-1][1]
