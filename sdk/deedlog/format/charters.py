"""The ledger's rules as they now stand, for a process that asks again and again."""

from copy import deepcopy

from deedlog.format.charter import Charter
from deedlog.log import Log, Selection, Tag


class Charters:
    """Reads only the acts that are new. Safe from any thread: no charter changes once given out."""

    def __init__(self) -> None:
        self._known: tuple[int, bytes, Charter] | None = None  # with its last act's index and leaf

    def read(self, log: Log) -> Charter:
        index, leaf, charter = self._known or (0, b"", None)
        acts = list(log.scan(Selection(index, tag=Tag.RULES, content=False)))
        if charter is None or not acts or acts[0].leaf != leaf:
            if index:  # a shorter log, or a restored one with another history
                acts = list(log.scan(Selection(tag=Tag.RULES, content=False)))
            charter = Charter.fold(each.event for each in acts)
        elif acts[1:]:
            charter = deepcopy(charter)
            for each in acts[1:]:
                charter.apply(each.event)
        self._known = acts[-1].index, acts[-1].leaf, charter
        return charter
