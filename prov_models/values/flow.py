"""Follows each value through the steps of some episodes, from its first holder to its last.

One pass finds what was given, observed or copied. How a step came by any other value is worked out
when asked, from a bounded number of those that it had.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from prov_models.episodes.content import CALLS
from prov_models.episodes.model import Node, Place
from prov_models.values import sides, slips, spellings
from prov_models.values.holdings import Account, Holding, distinct
from prov_models.values.phrases import Phrases
from prov_models.values.tables import Grid, spaced, tables_in
from prov_models.values.texts import Leaf, Mention

_RECENT = 60  # values of a kind that a new one is held against, besides those that were given
_GIVEN = 30
_LOOK_BACK = 1000  # holdings, among which those are sought
_TABLES = 4
_EXAMINED = 25
_HANDED = 8  # steps of other episodes whose values a run is taken to have
_LIKELY = 0.35  # a calculation that chance would have given more often than this explains nothing
_SLIPS_ARE_RARER = 10  # than calculations, by so many times


def _latest() -> deque[Holding]:
    return deque(maxlen=12)


@dataclass
class _Run:
    """What the steps of one episode have held so far."""

    known: dict[str, Holding] = field(default_factory=dict)
    handed: list[dict[str, Holding]] = field(default_factory=list)  # from other episodes
    small: dict[str, deque[Holding]] = field(default_factory=lambda: defaultdict(_latest))
    trail: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))  # by kind
    given: dict[str, list[Holding]] = field(default_factory=lambda: defaultdict(list))
    tables: list[Grid] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    prompts: dict[str | None, list[object]] = field(default_factory=lambda: defaultdict(list))
    is_erased: bool = False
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

    def _first(self, value: Mention) -> Holding | None:
        for known in (self.known, *self.handed[-_HANDED:]):
            for key in value.spelt.keys:
                if key in known:
                    return known[key]
            for key in value.spelt.completes:
                if key in known and known[key].value.key == key:
                    return known[key]
        return None


class _Moment:
    """What a run had when one of its steps spoke."""

    def __init__(self, run: _Run, is_blind: bool) -> None:
        self.is_blind = is_blind
        self.tables = run.tables[-_TABLES:]
        self.said: list[Holding] = []
        self._lists = [(run.trail, _RECENT), (run.given, _GIVEN)]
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
        before, after = self.said[max(0, at - _RECENT) : at], self.said[at + 1 : at + _RECENT]
        shown = chain(reversed(before), (each for each in after if each.source))
        found = distinct(chain(shown, self.had("number"), self.had("date")))
        # Instructions are full of figures that are no operands, but they do give rates and fees.
        units = {"$", "%", "rate", "day"}
        return [it for it in found if not it.is_instruction or units & it.value.context]


class ValueFlow:
    def __init__(self, nodes: Sequence[Node], phrase: str = "") -> None:
        """`nodes` come in causal order. `phrase` is one to follow besides those in them."""
        self.held: dict[Place, list[Holding]] = {}
        self.confirmed: set[Holding] = set()  # first said with no source, and later seen in one
        self._runs: dict[str, _Run] = defaultdict(_Run)
        self._moments: dict[Place, _Moment] = {}
        self._accounts: dict[Holding, Account] = {}
        self._slips: dict[Holding, Account | None] = {}
        self._sent: set[Holding] = set()  # to a call, which may hand them back
        self._used: set[Holding] = set()
        self._misread: dict[Holding, Holding] = {}  # from a wrong row, with the right row's
        self._phrases = Phrases()
        self._phrases.add(phrase)
        said = {node.place: sides.said(node) for node in nodes}
        for text in dict.fromkeys(each.text for found in said.values() for each in found):
            self._phrases.collect(text)
        for node in _starts_first(nodes):
            self._take(node, said[node.place])

    def said(self, node: Node) -> list[Holding]:
        return moment.said if (moment := self._moments.get(node.place)) else []

    def is_baseless(self, holding: Holding) -> bool:
        """Whether a step first put it out, while all that it had is on record, and no call bore
        it out later."""
        is_new = holding.how == "unsourced" and holding not in self.confirmed
        return is_new and not self._moments[holding.node.place].is_blind

    def explain(self, holding: Holding) -> Account:
        """How the step came by it."""
        if holding.how != "unsourced":
            return Account(holding.how, (holding.source,) if holding.source else ())
        if holding not in self._accounts:
            self._accounts[holding] = self._explain(holding)
        return self._accounts[holding]

    @cached_property
    def altered(self) -> list[Holding]:
        """Of the first and the last near misses, those that no calculation explains."""
        slipped = [it for moment in self._moments.values() for it in moment.said if self._slip(it)]
        slipped[_EXAMINED:-_EXAMINED] = []
        return [each for each in slipped if self.explain(each).how == "altered"]

    def _explain(self, holding: Holding) -> Account:
        from prov_models.values.sums import calculations  # NumPy is slow to load

        slip, moment = self._slip(holding), self._moments[holding.node.place]
        if slip and holding in self._misread:
            return slip
        operands = moment.operands(holding)
        firm = [each for each in operands if not self._is_remark(each)]
        for had in [firm] if slip or len(firm) == len(operands) else [firm, operands]:
            for worked in calculations(holding.value, had, moment.tables):
                if worked.chance <= _LIKELY and not (slip and _is_likelier(slip, worked, holding)):
                    return worked
        return slip or Account("unsourced")

    def _is_remark(self, holding: Holding) -> bool:
        """Whether it is a count or an estimate of an agent's own, as in "step 2 of about 8"."""
        value, first = holding.value, holding.origin
        is_own = first.how == "unsourced" and (value.is_small or value.is_hedged)
        return is_own and not self._slip(first)

    def _slip(self, holding: Holding) -> Account | None:
        if holding not in self._slips:
            self._slips[holding] = self._near_miss(holding) if self.is_baseless(holding) else None
        return self._slips[holding]

    def _near_miss(self, holding: Holding) -> Account | None:
        if right := self._misread.get(holding):
            return Account("altered", (right,), "a neighbouring row's value", 0.01)
        moment = self._moments[holding.node.place]
        # A step that gives both values has not mistaken one for the other.
        had = [it for it in moment.had(holding.value.kind) if it.value.key not in moment.keys]
        return slips.near_miss(holding, had)

    def _take(self, node: Node, said: list[Leaf]) -> None:
        run, event = self._runs[node.event.episode], node.event
        self.held[node.place] = []
        for link in node.links:
            if link.to.episode != event.episode and link.to in self.held:
                written = {it.value.key: it.origin for it in self.held[link.to]}
                is_shared = link.via == "content"
                run.handed.append(written if is_shared else self._runs[link.to.episode].known)
        for heard in sides.prompt(node, run.prompts[event.agent], run.read):
            self._hear(run, node, heard, only_news=True)
        has_prompt = event.type == "model" and "input" in node.data
        moment = _Moment(run, run.is_erased or (run.has_gaps and not has_prompt))
        self._moments[node.place] = moment
        self._say(run, node, moment, said)
        got = sides.got(node)
        # A transcript has a call's result once more, as a message.
        if node.data.get("role") != "tool" or any(it.whole not in run.read for it in got.texts):
            held = self._hear(run, node, got)
            run.tables += tables_in(got.texts, held) if got.how == "observed" else ()
        run.read.update(each.whole for each in chain(said, got.texts))
        run.is_erased |= node.record.content is None
        run.has_gaps |= event.type in CALLS and not node.failed and "output" not in node.data

    def _values(self, found: Iterable[Leaf]) -> Iterator[Mention]:
        for text in found:
            for spelt in chain(spellings.find(text.text), self._phrases.find(text.text)):
                yield Mention(text, spelt)

    def _hear(
        self, run: _Run, node: Node, heard: sides.Heard, *, only_news: bool = False
    ) -> list[Holding]:
        held = []
        # A call bears a value out, unless some call was given it and may be handing it back.
        vouches = node.event.type in CALLS and not node.failed
        for value in self._values(heard.texts):
            first = run.holder(value)
            if first and only_news:
                continue
            if first and vouches and first.is_said and first not in self._sent:
                self.confirmed.add(first)
                first = None
            how = "copied" if first else heard.how
            held.append(Holding(node, value, how, False, first, heard.is_instruction))
            self._keep(run, held[-1])
            run.given[value.kind] += held[-1:] if how == "given" else ()
        return held

    def _say(self, run: _Run, node: Node, moment: _Moment, said: list[Leaf]) -> None:
        found: dict[str, Holding] = {}
        for value in self._values(said):
            if value.key not in found:
                first = run.holder(value)
                found[value.key] = Holding(
                    node, value, "copied" if first else "unsourced", True, first
                )
        moment.said = list(found.values())
        if moment.tables and len(found) <= _RECENT:
            self._check_rows(moment, spaced(" ".join(each.text for each in said)))
        for each in moment.said:
            self._keep(run, each)
            self._used.add(each.origin)
            if node.event.type in CALLS:
                self._sent.add(each.origin)

    def _check_rows(self, moment: _Moment, words: str) -> None:
        """The first to take a value from a table may have taken it from the wrong row."""
        for each in moment.said:
            first, value = each.source, each.value
            if not first or first.how != "observed" or first in self._used:
                continue
            if not value.is_small or value.shares_words(first.value):
                rights = (table.meant(each, moment.keys, words) for table in moment.tables)
                if right := next(filter(None, rights), None):
                    each.how, each.source = "unsourced", None
                    self._misread[each] = right

    def _keep(self, run: _Run, holding: Holding) -> None:
        self.held[holding.node.place].append(holding)
        run.trail[holding.value.kind].append(holding)
        if holding.value.is_small:
            run.small[holding.value.key].appendleft(holding)
        key, *others = holding.value.spelt.keys
        if not holding.source or key not in run.known:
            run.known[key] = holding.origin
        for key in (*others, *holding.value.spelt.parts):
            run.known.setdefault(key, holding.origin)


def _is_likelier(slip: Account, worked: Account, holding: Holding) -> bool:
    """Any slip of a figure is also that figure with some small ones added or multiplied in. Such a
    calculation counts only if it is plain, and has its working shown or a name of its own."""
    [right] = slip.sources
    others = [each for each in worked.sources if each.value.key != right.value.key]
    if len(others) == len(worked.sources):
        return worked.chance > slip.chance * _SLIPS_ARE_RARER
    if len(others) != 1:
        return bool(others) or worked.chance > slip.chance
    [other] = others
    is_operand = other.origin.is_data or not other.value.is_small
    is_renamed = not holding.value.shares_words(right.value)
    return not (is_operand and (is_renamed or other.node is holding.node))


def _starts_first(nodes: Sequence[Node]) -> Iterator[Node]:
    """A goal is known from the outset, whenever its event arrived."""
    starts = {it.event.episode: it for it in nodes if it.event.type == "episode.started"}
    early = (each for node in nodes for each in (starts.get(node.event.episode, node), node))
    return iter({each.place: each for each in early}.values())
