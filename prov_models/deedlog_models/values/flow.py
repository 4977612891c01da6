"""Follows each value through the steps of some episodes, from its first holder to its last.

One pass finds what was given, observed or copied. How a step came by any other value is worked out
when asked, from a bounded number of those that it had.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from deedlog_models.episodes.content import CALLS
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.values import sides, slips, spellings, units
from deedlog_models.values.holdings import Holding, ValueDerivation
from deedlog_models.values.phrases import Phrases, spaced
from deedlog_models.values.stock import RECENT, EpisodeValues, ValuesAtStep
from deedlog_models.values.tables import tables_in
from deedlog_models.values.texts import Mention, TextLeaf

_EXAMINED = 25
_MAX_VALUES = 20_000  # read of one result or message
_LIKELY = 0.35  # a calculation that chance would have given more often than this explains nothing
_SLIPS_ARE_RARER = 10  # than calculations, by so many times


class ValueFlow:
    def __init__(self, nodes: Sequence[Node], phrase: str = "") -> None:
        """`nodes` come in causal order. `phrase` is one to follow besides those in them."""
        self.held: dict[EventRef, list[Holding]] = {}
        self.confirmed: set[Holding] = set()  # first said with no source, and later seen in one
        self._runs: dict[str, EpisodeValues] = defaultdict(EpisodeValues)
        self._moments: dict[EventRef, ValuesAtStep] = {}
        self._accounts: dict[Holding, ValueDerivation] = {}
        self._slips: dict[Holding, ValueDerivation | None] = {}
        self._sent: set[Holding] = set()  # to a call, which may hand them back
        self._used: set[Holding] = set()
        self._misread: dict[
            Holding, ValueDerivation
        ] = {}  # copies of a wrong row, or in a wrong unit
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

    def explain(self, holding: Holding) -> ValueDerivation:
        """How the step came by it."""
        if holding.how != "unsourced":
            return ValueDerivation(holding.how, (holding.source,) if holding.source else ())
        if holding not in self._accounts:
            self._accounts[holding] = self._explain(holding)
        return self._accounts[holding]

    @cached_property
    def near_misses(self) -> list[Holding]:
        """The values that look like a miscopy of another. No other value can be an altered one."""
        said = (holding for moment in self._moments.values() for holding in moment.said)
        return [holding for holding in said if self._slip(holding)]

    @cached_property
    def altered(self) -> list[Holding]:
        """Of the first and the last near misses, those that no calculation explains."""
        slipped = list(self.near_misses)
        slipped[_EXAMINED:-_EXAMINED] = []
        return [each for each in slipped if self.explain(each).how == "altered"]

    def _explain(self, holding: Holding) -> ValueDerivation:
        from deedlog_models.values.sums import calculations  # NumPy is slow to load

        slip, moment = self._slip(holding), self._moments[holding.node.place]
        if slip and holding in self._misread:
            return slip
        operands = moment.operands(holding)
        firm = [each for each in operands if not self._is_remark(each)]
        for had in [firm] if slip or len(firm) == len(operands) else [firm, operands]:
            for worked in calculations(holding.value, had, moment.tables):
                if worked.chance <= _LIKELY and not (slip and _is_likelier(slip, worked, holding)):
                    return worked
        return slip or ValueDerivation("unsourced")

    def _is_remark(self, holding: Holding) -> bool:
        """Whether it is a count or an estimate of an agent's own, as in "step 2 of about 8"."""
        value, first = holding.value, holding.origin
        is_own = first.how == "unsourced" and (value.is_small or value.is_hedged)
        is_own &= not value.written[0].isalpha()  # "ten chairs" is no step's number
        return is_own and not self._slip(first)

    def _slip(self, holding: Holding) -> ValueDerivation | None:
        if holding not in self._slips:
            self._slips[holding] = self._near_miss(holding) if self.is_baseless(holding) else None
        return self._slips[holding]

    def _near_miss(self, holding: Holding) -> ValueDerivation | None:
        if holding in self._misread:
            return self._misread[holding]
        moment = self._moments[holding.node.place]
        # A step that gives both values has not mistaken one for the other.
        had = [it for it in moment.had(holding.value.kind) if it.value.key not in moment.keys]
        return slips.near_miss(holding, had)

    def _take(self, node: Node, said: list[TextLeaf]) -> None:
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
        moment = ValuesAtStep(run, run.is_incomplete or (run.has_gaps and not has_prompt))
        self._moments[node.place] = moment
        self._say(run, node, moment, said)
        got = sides.got(node)
        # A transcript has a call's result once more, as a message.
        if node.data.get("role") != "tool" or any(it.whole not in run.read for it in got.texts):
            held = self._hear(run, node, got)
            run.tables += tables_in(got.texts, held) if got.how == "observed" else ()
        run.read.update(each.whole for each in chain(said, got.texts))
        run.is_incomplete |= node.record.content is None
        run.has_gaps |= event.type in CALLS and not node.failed and "output" not in node.data

    def _values(self, run: EpisodeValues, found: Iterable[TextLeaf]) -> Iterator[Mention]:
        mentions = (
            Mention(text, spelt)
            for text in found
            for spelt in chain(spellings.find(text.text), self._phrases.find(text.text))
        )
        yield from islice(mentions, _MAX_VALUES)
        run.is_incomplete |= next(mentions, None) is not None

    def _hear(
        self, run: EpisodeValues, node: Node, heard: sides.ReceivedTexts, *, only_news: bool = False
    ) -> list[Holding]:
        held = []
        vouches = node.event.type in CALLS and not node.failed
        for value in self._values(run, heard.texts):
            first = run.holder(value)
            if first and only_news:
                continue
            if first and vouches and first.is_said and not self._is_echo(first, node, value):
                self.confirmed.add(first)
                first = None
            how = "copied" if first else heard.how
            held.append(Holding(node, value, how, False, first, heard.is_instruction))
            self._keep(run, held[-1])
        return held

    def _is_echo(self, first: Holding, call: Node, value: Mention) -> bool:
        """A result bears a value out, unless a call was given it, or this call ran the agent that
        said it."""
        agent, words = first.node.event.agent, first.value.text.text
        is_asked = agent != call.event.agent and spaced(agent or "") in spaced(
            call.event.name or ""
        )
        return first in self._sent or is_asked or (" " in words and words in value.text.text)

    def _say(
        self, run: EpisodeValues, node: Node, moment: ValuesAtStep, said: list[TextLeaf]
    ) -> None:
        found: dict[str, Holding] = {}
        for value in self._values(run, said):
            if value.key not in found:
                first = run.holder(value)
                found[value.key] = Holding(
                    node, value, "copied" if first else "unsourced", True, first
                )
        moment.said = list(found.values())
        if moment.tables and len(found) <= RECENT:
            self._check_rows(moment, spaced(" ".join(each.text for each in said)))
        for each in moment.said:
            if each.source and each.source.is_data and units.is_lost(each.source.value, each.value):
                self._mistake(each, each.source, "cents taken for whole units")
            self._keep(run, each)
            self._used.add(each.origin)
            if node.event.type in CALLS:
                self._sent.add(each.origin)

    def _check_rows(self, moment: ValuesAtStep, words: str) -> None:
        """The first to take a value from a table may have taken it from the wrong row."""
        for each in moment.said:
            first, value = each.source, each.value
            if not first or first.how != "observed" or first in self._used:
                continue
            if not value.is_small or value.shares_words(first.value):
                rights = (table.meant(each, moment.keys, words) for table in moment.tables)
                if right := next(filter(None, rights), None):
                    self._mistake(each, right, "a neighbouring row's value")

    def _mistake(self, copy: Holding, right: Holding, note: str) -> None:
        copy.how, copy.source = "unsourced", None
        self._misread[copy] = ValueDerivation("altered", (right,), note, 0.01)

    def _keep(self, run: EpisodeValues, holding: Holding) -> None:
        self.held[holding.node.place].append(holding)
        run.keep(holding)


def _is_likelier(slip: ValueDerivation, worked: ValueDerivation, holding: Holding) -> bool:
    """Any slip of a figure is also that figure with some small ones added or multiplied in. Such a
    calculation counts only if it is plain, and has its working shown or a name of its own."""
    [right] = slip.sources
    others = [each for each in worked.sources if each.value.key != right.value.key]
    if len(others) == len(worked.sources):
        return worked.chance > slip.chance * _SLIPS_ARE_RARER
    if len(others) != 1:
        return bool(others) or worked.chance > slip.chance
    [other] = others
    is_operand = (
        other.origin.is_data or not other.value.is_small or other.value.written[0].isalpha()
    )
    is_renamed = not holding.value.shares_words(right.value)
    return not (is_operand and (is_renamed or other.node is holding.node))


def _starts_first(nodes: Sequence[Node]) -> Iterator[Node]:
    """A goal is known from the outset, whenever its event arrived."""
    starts = {it.event.episode: it for it in nodes if it.event.type == "episode.started"}
    early = (each for node in nodes for each in (starts.get(node.event.episode, node), node))
    return iter({each.place: each for each in early}.values())
