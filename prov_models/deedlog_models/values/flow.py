"""Follows each value through the steps of some episodes, from its first holder to its last.

The rules:

1. Steps are read once, in causal order. Each receives the new lines of its prompt, then puts out
   its own words or arguments, then receives its result (see `sides.py`).
2. A value that a step receives, and that its episode did not yet know, is `observed` if it comes
   from a call, from memory or from a page that a browsing agent passes on, and otherwise `given`.
3. A value that the episode already knew, in any spelling, is `copied` from its first holder. An
   episode also knows the values of the episodes that it has links to. But figures are often equal
   by chance. So a call that returns a known figure, which no call was sent, observes it anew, and a
   step copies a figure only from a step that it could have seen (`sight.py`).
4. Any other value that a step puts out is `unsourced`. So is a copy that was taken from the wrong
   row of a table, or that takes cents for whole units.
5. An unsourced value is confirmed if a successful call later returns it, unless that result only
   echoes what was sent to a call or said by the agent that the call ran.
6. On request, `explain` compares an unsourced value with a bounded number of those that its step
   had. It is `computed` if a simple calculation gives it (`sums.py`), and `altered` if it looks
   like a miscopy (`slips.py`). An explanation that chance would often give does not count.
7. A value is never called altered if it was confirmed, or if some of what its step had is erased,
   was cut, was not recorded, or was an attachment.

Example: the call `lookup` returns a price of $1,840.50 and a fee of $25.00, so both are `observed`.
The agent then writes "price 1840.5 USD, total $1,865.50". The price is `copied` from `lookup`, and
the total is `computed` as the price plus the fee. Had the agent written only "price $1,480.50",
that value would be `altered`: the price with two digits swapped.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from deedlog.answers.attribution import How
from deedlog_models.episodes.content import CALLS, browsing_agents
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.values import sides, slips, spellings, units
from deedlog_models.values.holdings import Holding, ValueDerivation
from deedlog_models.values.phrases import Phrases, spaced
from deedlog_models.values.sight import Sight
from deedlog_models.values.stock import RECENT, EpisodeValues, ValuesAtStep
from deedlog_models.values.tables import tables_in
from deedlog_models.values.texts import Mention, TextLeaf

_NEAR_MISSES_PER_END = 25  # how many near misses are examined at each end of the run
_MAX_VALUES = 20_000  # the most that are read from one result or message
# A calculation that chance would have given more often than this explains nothing.
_MAX_CHANCE = 0.35
_SLIPS_ARE_RARER = 10  # slips are taken to be this many times rarer than calculations


class ValueFlow:
    """The values that each step held, and where each of them came from.

    `held` lists the values that each event received or put out.
    """

    def __init__(self, nodes: Sequence[Node], phrase: str = "") -> None:
        """`nodes` must be in causal order. `phrase` is an extra passage to follow as a value."""
        self.held: dict[EventRef, list[Holding]] = {}
        self.confirmed: set[Holding] = set()  # first said with no source, and later seen in one
        self._runs: dict[str, EpisodeValues] = defaultdict(EpisodeValues)
        self._values_at_step: dict[EventRef, ValuesAtStep] = {}
        self._derivations: dict[Holding, ValueDerivation] = {}
        self._slips: dict[Holding, ValueDerivation | None] = {}
        self._sent: set[Holding] = set()  # values sent to a call, which may hand them back
        self._used: set[Holding] = set()  # the origins of values that some step has put out
        # Copies that were taken from the wrong row of a table, or given in the wrong unit.
        self._misread: dict[Holding, ValueDerivation] = {}
        self._out_of_sight: set[Holding] = set()  # figures that only an independent step had held
        self._sight = Sight()
        self._phrases = Phrases(phrase)
        self._browsing = browsing_agents(nodes)
        said = {node.place: [] if self.is_page(node) else sides.said(node) for node in nodes}
        for text in dict.fromkeys(leaf.text for leaves in said.values() for leaf in leaves):
            self._phrases.collect(text)
        for node in _starts_first(nodes):
            self._read_event(node, said[node.place])

    def said(self, node: Node) -> list[Holding]:
        """The values that a step put out, such as a call's arguments or a message's figures."""
        return at_step.said if (at_step := self._values_at_step.get(node.place)) else []

    def is_page(self, node: Node) -> bool:
        """Whether a step is a browsing agent's message, whose values are not its own."""
        return node.event.type == "message" and node.event.agent in self._browsing

    def is_baseless(self, holding: Holding) -> bool:
        """Whether a value has no earlier holder, though all that its step had is on record, and no
        later call confirmed it. It may still have been computed from other values."""
        is_new = holding.how == "unsourced" and holding not in self.confirmed
        is_new &= holding not in self._out_of_sight  # a link may just be missing from the record
        return is_new and not self._values_at_step[holding.node.place].is_blind

    def may_be_invented(self, holding: Holding) -> bool:
        """Whether a value is baseless, and the run's request is on record to show that it did not
        give the value."""
        return self.is_baseless(holding) and self._values_at_step[holding.node.place].has_request

    def explain(self, holding: Holding) -> ValueDerivation:
        """How the step came by this value, and from which other values."""
        if holding.how != "unsourced":
            return ValueDerivation(holding.how, (holding.source,) if holding.source else ())
        if holding not in self._derivations:
            self._derivations[holding] = self._explain(holding)
        return self._derivations[holding]

    def is_altered(self, holding: Holding) -> bool:
        """Whether a value is a near miss that no calculation explains."""
        return self._slip(holding) is not None and self.explain(holding).how == "altered"

    @cached_property
    def near_misses(self) -> list[Holding]:
        """The values that look like a miscopy of another. No other value can be an altered one."""
        said = (holding for at_step in self._values_at_step.values() for holding in at_step.said)
        return [holding for holding in said if self._slip(holding)]

    @cached_property
    def altered(self) -> list[Holding]:
        """The near misses that no calculation explains. In a long run, only the first and the last
        near misses are examined."""
        slipped = list(self.near_misses)
        slipped[_NEAR_MISSES_PER_END:-_NEAR_MISSES_PER_END] = []
        return [holding for holding in slipped if self.explain(holding).how == "altered"]

    def _explain(self, holding: Holding) -> ValueDerivation:
        from deedlog_models.values.sums import calculations  # NumPy is slow to load

        slip, at_step = self._slip(holding), self._values_at_step[holding.node.place]
        if slip and holding in self._misread:
            return slip
        operands = at_step.operands(holding)
        firm_operands = [operand for operand in operands if not self._is_remark(operand)]
        attempts = [firm_operands]
        if not slip and len(firm_operands) < len(operands):
            attempts.append(operands)
        if not slip and (working := holding.value.working):
            shown = {key for spelt in spellings.find(working) for key in spelt.keys}
            attempts.insert(0, [operand for operand in operands if operand.value.key in shown])
        for candidates in attempts:
            for calculation in calculations(holding.value, candidates, at_step.tables):
                if calculation.chance <= _MAX_CHANCE and not (
                    slip and _is_slip_likelier(slip, calculation, holding)
                ):
                    return calculation
        return slip or ValueDerivation("unsourced")

    def _is_remark(self, holding: Holding) -> bool:
        """Whether a value is an agent's own count or estimate, as in "step 2 of about 8"."""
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
        at_step = self._values_at_step[holding.node.place]
        # A step that gives both values has not mistaken one for the other.
        earlier = [
            other
            for other in at_step.had(holding.value.kind)
            if other.value.key not in at_step.keys
        ]
        return slips.near_miss(holding, earlier)

    def _read_event(self, node: Node, said: list[TextLeaf]) -> None:
        """Record the values that one event received and put out."""
        run, event = self._runs[node.event.episode], node.event
        self.held[node.place] = []
        self._sight.add(node)
        for link in node.links:
            if link.to.episode != event.episode and link.to in self.held:
                written = {holding.value.key: holding.origin for holding in self.held[link.to]}
                is_shared = link.via == "content"
                run.handed.append(written if is_shared else self._runs[link.to.episode].known)
                run.has_request |= not is_shared and self._runs[link.to.episode].has_request
        run.has_request |= sides.shows_request(node)
        for prompt_part in sides.prompt(node, run.prompts[event.agent], run.read):
            self._record_received(run, node, prompt_part, only_news=True)
        has_prompt = event.type == "model" and "input" in node.data
        run.is_incomplete |= node.is_partly_missing or bool(node.data.get("attachments"))
        at_step = ValuesAtStep(run, run.is_incomplete or (run.has_gaps and not has_prompt))
        self._values_at_step[node.place] = at_step
        self._record_said(run, node, at_step, said)
        received = sides.page(node) if self.is_page(node) else sides.got(node)
        # A transcript repeats a call's result as a message, which need not be read again.
        if node.data.get("role") != "tool" or any(
            leaf.whole not in run.read for leaf in received.texts
        ):
            held = self._record_received(run, node, received)
            run.tables += tables_in(received.texts, held) if received.how == "observed" else ()
        run.read.update(leaf.whole for leaf in chain(said, received.texts))
        run.has_gaps |= event.type in CALLS and not node.failed and "output" not in node.data

    def _values(self, run: EpisodeValues, leaves: Iterable[TextLeaf]) -> Iterator[Mention]:
        mentions = (
            Mention(text, spelt)
            for text in leaves
            for spelt in chain(spellings.find(text.text), self._phrases.find(text.text))
        )
        yield from islice(mentions, _MAX_VALUES)
        run.is_incomplete |= next(mentions, None) is not None

    def _record_received(
        self,
        run: EpisodeValues,
        node: Node,
        received: sides.ReceivedTexts,
        *,
        only_news: bool = False,
    ) -> list[Holding]:
        """Record the values that a step received. With `only_news`, skip those already known."""
        held = []
        can_confirm = (node.event.type in CALLS or self.is_page(node)) and not node.failed
        for value in self._values(run, received.texts):
            first = run.holder(value)
            if first and only_news:
                continue
            if first and can_confirm and first.is_said and not self._is_echo(first, node, value):
                self.confirmed.add(first)
                first = None
            if first and node.event.type in CALLS and self._is_equal_by_chance(first, node, value):
                first = None
            how = "copied" if first else received.how
            held.append(Holding(node, value, how, False, first, received.is_instruction))
            self._keep(run, held[-1])
        return held

    def _is_equal_by_chance(self, first: Holding, call: Node, value: Mention) -> bool:
        """Whether a figure in a call's result owes nothing to an equal one that another call gave.

        It may, if that one was sent to a call, or was passed on and comes back under the same name.
        """
        is_other_result = first.how == "observed" and first.node is not call
        if value.kind != "number" or not is_other_result or first in self._sent:
            return False
        is_same_run = first.node.event.episode == call.event.episode
        return is_same_run and not (first in self._used and value.shares_words(first.value))

    def _is_echo(self, first: Holding, call: Node, value: Mention) -> bool:
        """Whether a call's result only repeats a value, and so does not confirm it.

        That is so if the value was sent to a call, if this call ran the agent that said it, or if
        the result quotes the whole text in which it was said.
        """
        agent, words = first.node.event.agent, first.value.text.text
        is_asked = agent != call.event.agent and spaced(agent or "") in spaced(
            call.event.name or ""
        )
        return first in self._sent or is_asked or (" " in words and words in value.text.text)

    def _record_said(
        self, run: EpisodeValues, node: Node, at_step: ValuesAtStep, said: list[TextLeaf]
    ) -> None:
        """Record the values that a step put out, each with its first holder if it has one."""
        by_key: dict[str, Holding] = {}
        for value in self._values(run, said):
            if value.key not in by_key:
                known = run.holder(value)
                first = known and self._source_in_sight(run, node, known)
                how: How = "copied" if first else "unsourced"
                by_key[value.key] = Holding(node, value, how, True, first)
                self._out_of_sight.update([by_key[value.key]] if known and not first else [])
        at_step.said = list(by_key.values())
        if at_step.tables and len(by_key) <= RECENT:
            self._check_rows(at_step, spaced(" ".join(leaf.text for leaf in said)))
        for holding in at_step.said:
            if (
                holding.source
                and holding.source.is_data
                and units.is_lost(holding.source.value, holding.value)
            ):
                self._mark_misread(holding, holding.source, "cents taken for whole units")
            self._keep(run, holding)
            self._used.add(holding.origin)
            if node.event.type in CALLS or not self._browsing.isdisjoint(node.event.to):
                self._sent.add(holding.origin)

    def _source_in_sight(self, run: EpisodeValues, node: Node, first: Holding) -> Holding | None:
        """`first`, unless it is a figure that only independent steps have held. In that case the
        first holder of an equal figure that the step could have seen, if there is one."""
        if first.value.kind != "number" or self._sight.could_see(node, first):
            return first
        holdings = run.figures.get(first.value.key, ())
        origins = [holding.origin for holding in holdings if self._sight.could_see(node, holding)]
        return first if first in origins else next(iter(origins), None)

    def _check_rows(self, at_step: ValuesAtStep, words: str) -> None:
        """Mark the values that this step was the first to take from a table, but took from the
        wrong row."""
        for holding in at_step.said:
            first, value = holding.source, holding.value
            if not first or first.how != "observed" or first in self._used:
                continue
            if not value.is_small or value.shares_words(first.value):
                intended_cells = (
                    table.meant(holding, at_step.keys, words) for table in at_step.tables
                )
                if right := next(filter(None, intended_cells), None):
                    self._mark_misread(holding, right, "a neighbouring row's value")

    def _mark_misread(self, copy: Holding, right: Holding, note: str) -> None:
        copy.how, copy.source = "unsourced", None
        self._misread[copy] = ValueDerivation("altered", (right,), note, 0.01)

    def _keep(self, run: EpisodeValues, holding: Holding) -> None:
        self.held[holding.node.place].append(holding)
        run.keep(holding)


def _is_slip_likelier(
    slip: ValueDerivation, calculation: ValueDerivation, holding: Holding
) -> bool:
    """Whether a slip explains a value better than a calculation does.

    Any miscopied figure can also be reached from the right one by adding or multiplying in some
    small figures. So a calculation from the right figure wins only if it is simple, and the step
    shows its working or gives the result a name of its own.
    """
    [right] = slip.sources
    others = [source for source in calculation.sources if source.value.key != right.value.key]
    if len(others) == len(calculation.sources):
        return calculation.chance > slip.chance * _SLIPS_ARE_RARER
    if len(others) != 1:
        return bool(others) or calculation.chance > slip.chance
    [other] = others
    is_operand = (
        other.origin.is_data or not other.value.is_small or other.value.written[0].isalpha()
    )
    is_renamed = not holding.value.shares_words(right.value)
    return not (is_operand and (is_renamed or other.node is holding.node))


def _starts_first(nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes, with each episode's start moved before its other events. A goal is known from the
    outset, whenever its event arrived."""
    starts = {node.event.episode: node for node in nodes if node.event.type == "episode.started"}
    with_starts = (
        candidate for node in nodes for candidate in (starts.get(node.event.episode, node), node)
    )
    return iter({node.place: node for node in with_starts}.values())
