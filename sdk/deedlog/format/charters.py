"""Keeps a ledger's current rules at hand, for a process that needs them often."""

from copy import deepcopy

from deedlog.format.charter import Charter
from deedlog.log import Log, Selection, Tag


class Charters:
    """A cache of the ledger's current charter.

    It reads only new acts. Any thread may use it, since no charter changes once given out.
    """

    def __init__(self) -> None:
        self._known: tuple[int, bytes, Charter] | None = None  # with its last act's index and leaf

    def read(self, log: Log) -> Charter:
        index, leaf, charter = self._known or (0, b"", None)
        acts = list(log.scan(Selection(index, tag=Tag.RULES, content=False)))
        if charter is None or not acts or acts[0].leaf != leaf:
            if index:  # a shorter log, or a restored one with another history
                acts = list(log.scan(Selection(tag=Tag.RULES, content=False)))
            charter = Charter.fold(record.event for record in acts)
        elif acts[1:]:
            charter = deepcopy(charter)
            for record in acts[1:]:
                charter.apply(record.event)
        self._known = acts[-1].index, acts[-1].leaf, charter
        return charter
