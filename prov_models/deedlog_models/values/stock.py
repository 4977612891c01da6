"""The values that an episode has held so far, and those that it had at the time of one step."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from deedlog_models.values.holdings import Holding, distinct
from deedlog_models.values.tables import ValueTable
from deedlog_models.values.texts import Mention

RECENT = 60  # a new value is compared with this many recent values of its kind
_MAX_GIVEN = 30  # and with this many of those that the run was given
_LOOK_BACK = 1000  # both are sought among this many of the latest holdings
_MAX_TABLES = 4
_MAX_HANDED = 8  # steps of other episodes whose values a run is taken to have


def _latest() -> deque[Holding]:
    return deque(maxlen=12)


@dataclass
class EpisodeValues:
    """The values that one episode has held so far, which grow as its steps are read.

    `known` gives the first holder of each key. `trail` lists all holdings by kind, `given` those
    that were given, and `figures` the latest holdings of each figure. `read` has the texts
    already read, and `prompts` the messages that each agent last sent to a model.
    """

    known: dict[str, Holding] = field(default_factory=dict)
    handed: list[dict[str, Holding]] = field(default_factory=list)  # from other episodes
    figures: dict[str, deque[Holding]] = field(default_factory=lambda: defaultdict(_latest))
    trail: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))  # by kind
    given: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))
    tables: list[ValueTable] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    prompts: dict[str | None, list[object]] = field(default_factory=lambda: defaultdict(list))
    is_incomplete: bool = False  # content is erased, cut or no text, or was too much to read
    has_gaps: bool = False  # a call's result is not on record, and only a prompt would show it
    has_request: bool = False  # what the run was asked is on record

    def holder(self, value: Mention) -> Holding | None:
        """The first holder of a value, if it has one. Figures are often equal by chance, so one
        with a context word in common is preferred."""
        for holding in self.figures.get(value.key, ()):
            if holding.value.shares_words(value):
                return holding.origin
        first = self._first(value)
        if first and value.is_small and not first.is_data:  # a remark may have it by chance
            return None if len(value.key) == 1 or first.value.is_hedged else first
        return first

    def keep(self, holding: Holding) -> None:
        """Add a holding, so that later steps can be found to have copied it."""
        self.trail[holding.value.kind].append(holding)
        if holding.how == "given":
            self.given[holding.value.kind].append(holding)
        if holding.value.kind == "number":
            self.figures[holding.value.key].appendleft(holding)
        key, *others = holding.value.spelt.keys
        if not holding.source or key not in self.known:
            self.known[key] = holding.origin
        for key in (*others, *holding.value.spelt.parts):
            self.known.setdefault(key, holding.origin)

    def _first(self, value: Mention) -> Holding | None:
        for known in (self.known, *self.handed[-_MAX_HANDED:]):
            for key in value.spelt.keys:
                if key in known:
                    return known[key]
            for key in value.spelt.completes:
                if key in known and known[key].value.key == key:
                    return known[key]
        return None


class ValuesAtStep:
    """The values that one step put out, and those that its episode had just before.

    `is_blind` means that the record does not show all that the step had.
    """

    def __init__(self, run: EpisodeValues, is_blind: bool) -> None:
        self.is_blind = is_blind
        self.has_request = run.has_request
        self.tables = run.tables[-_MAX_TABLES:]
        self.said: list[Holding] = []
        self._lists = [(run.trail, RECENT), (run.given, _MAX_GIVEN)]
        self._ends = [
            {kind: len(holdings) for kind, holdings in held.items()} for held, _ in self._lists
        ]
        self._had_by_kind: dict[str, list[Holding]] = {}

    def had(self, kind: str) -> list[Holding]:
        """The values of one kind that the step had: recent ones, newest first, then given ones."""
        if kind not in self._had_by_kind:
            holdings: list[Holding] = []
            for (held, limit), ends in zip(self._lists, self._ends, strict=True):
                end = ends.get(kind, 0)
                holdings += islice(
                    distinct(held[kind][max(0, end - _LOOK_BACK) : end][::-1]), limit
                )
            self._had_by_kind[kind] = list(distinct(holdings))
        return self._had_by_kind[kind]

    @cached_property
    def keys(self) -> set[str]:
        """The keys of all the values that the step put out."""
        return {key for holding in self.said for key in holding.value.spelt.keys}

    @cached_property
    def places(self) -> dict[Holding, int]:
        """The position of each value among those that the step put out."""
        return {holding: at for at, holding in enumerate(self.said)}

    def operands(self, holding: Holding) -> list[Holding]:
        """The values from which `holding` may have been computed, nearest first: those that the
        step put out before it, those that it copies after it, and the figures and dates that it
        had."""
        at = self.places[holding]
        before, after = self.said[max(0, at - RECENT) : at], self.said[at + 1 : at + RECENT]
        shown = chain(reversed(before), (later for later in after if later.source))
        candidates = distinct(chain(shown, self.had("number"), self.had("date")))
        # Instructions are full of figures that are no operands, but they do give rates and fees.
        units = {"$", "%", "rate", "day"}
        return [
            operand
            for operand in candidates
            if not operand.is_instruction or units & operand.value.context
        ]
