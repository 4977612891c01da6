"""The thresholds in force at each place in a log."""

from bisect import bisect_right

from deedlog.format.acts import Thresholds
from deedlog.format.charter import Charter
from deedlog.log import Log, Selection, Tag


class ThresholdHistory:
    """Reads only record 0 and the acts that changed thresholds, however many other acts exist."""

    def __init__(self, log: Log) -> None:
        charter = Charter.fold(each.event for each in log.select(Selection(0, 1, content=False)))
        self.changes = [(0, charter.thresholds)]
        for record in log.scan(Selection(tag=Tag.type("ledger.thresholds"), content=False)):
            charter.apply(record.event)
            self.changes.append((record.index, charter.thresholds))

    def at(self, index: int) -> Thresholds:
        return self.changes[bisect_right(self.changes, index, key=lambda each: each[0]) - 1][1]

    @property
    def latest(self) -> Thresholds:
        return self.changes[-1][1]
