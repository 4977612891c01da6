"""The values that an episode has held so far, and those that it had when one step spoke."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from deedlog_models.values.holdings import Holding, distinct
from deedlog_models.values.tables import ValueTable
from deedlog_models.values.texts import Mention

RECENT = 60  # values of a kind that a new one is held against, besides those that were given
_GIVEN = 30
_LOOK_BACK = 1000  # holdings, among which those are sought
_TABLES = 4
_HANDED = 8  # steps of other episodes whose values a run is taken to have


def _latest() -> deque[Holding]:
    return deque(maxlen=12)


@dataclass
class EpisodeValues:
    known: dict[str, Holding] = field(default_factory=dict)
    handed: list[dict[str, Holding]] = field(default_factory=list)  # from other episodes
    small: dict[str, deque[Holding]] = field(default_factory=lambda: defaultdict(_latest))
    trail: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))  # by kind
    given: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))
    tables: list[ValueTable] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    prompts: dict[str | None, list[object]] = field(default_factory=lambda: defaultdict(list))
    is_incomplete: bool = False  # content is erased, or was too much to read
    has_gaps: bool = False  # a call's result is not on record, and only a prompt would show it

    def holder(self, value: Mention) -> Holding | None:
        """Its first holder. Equal small figures are many, so one that is called the same leads."""
        for each in self.small.get(value.key, ()):
            if each.value.shares_words(value):
                return each.origin
        first = self._first(value)
        if first and value.is_small and not first.is_data:  # a remark may have it by chance
            return None if len(value.key) == 1 or first.value.is_hedged else first
        return first

    def keep(self, holding: Holding) -> None:
        self.trail[holding.value.kind].append(holding)
        if holding.how == "given":
            self.given[holding.value.kind].append(holding)
        if holding.value.is_small:
            self.small[holding.value.key].appendleft(holding)
        key, *others = holding.value.spelt.keys
        if not holding.source or key not in self.known:
            self.known[key] = holding.origin
        for key in (*others, *holding.value.spelt.parts):
            self.known.setdefault(key, holding.origin)

    def _first(self, value: Mention) -> Holding | None:
        for known in (self.known, *self.handed[-_HANDED:]):
            for key in value.spelt.keys:
                if key in known:
                    return known[key]
            for key in value.spelt.completes:
                if key in known and known[key].value.key == key:
                    return known[key]
        return None


class ValuesAtStep:
    def __init__(self, run: EpisodeValues, is_blind: bool) -> None:
        self.is_blind = is_blind
        self.tables = run.tables[-_TABLES:]
        self.said: list[Holding] = []
        self._lists = [(run.trail, RECENT), (run.given, _GIVEN)]
        self._ends = [{kind: len(it) for kind, it in held.items()} for held, _ in self._lists]
        self._had: dict[str, list[Holding]] = {}

    def had(self, kind: str) -> list[Holding]:
        """The newest first, and then what the run was given."""
        if kind not in self._had:
            found: list[Holding] = []
            for (held, most), ends in zip(self._lists, self._ends, strict=True):
                end = ends.get(kind, 0)
                found += islice(distinct(held[kind][max(0, end - _LOOK_BACK) : end][::-1]), most)
            self._had[kind] = list(distinct(found))
        return self._had[kind]

    @cached_property
    def keys(self) -> set[str]:
        return {key for each in self.said for key in each.value.spelt.keys}

    @cached_property
    def places(self) -> dict[Holding, int]:
        return {each: at for at, each in enumerate(self.said)}

    def operands(self, holding: Holding) -> list[Holding]:
        """What the step put out just before a value, what it repeats after it, and what it had."""
        at = self.places[holding]
        before, after = self.said[max(0, at - RECENT) : at], self.said[at + 1 : at + RECENT]
        shown = chain(reversed(before), (each for each in after if each.source))
        found = distinct(chain(shown, self.had("number"), self.had("date")))
        # Instructions are full of figures that are no operands, but they do give rates and fees.
        units = {"$", "%", "rate", "day"}
        return [it for it in found if not it.is_instruction or units & it.value.context]
