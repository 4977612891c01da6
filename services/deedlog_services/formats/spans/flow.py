"""What each step depends on, and where work passed from one agent to another.

Spans state few dependencies: a tool call on the model call that asked for it, a model call on the
results in its input, an agent's work on the handoff to it. The rest is inferred from order, within
each agent's turn, so that agents that ran side by side do not come to depend on each other.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import FRAME_KINDS, Kind, Reading
from deedlog_services.formats.spans.steps import SpanStep
from deedlog_services.formats.spans.tree import SpanNode

_MAX_PARENTS = 200  # keeps an envelope within its limit, however wide the fan


@dataclass(eq=False)
class _Part:
    """A step, or a span that frames steps."""

    node: SpanNode | None
    step: SpanStep | None = None
    outer: "_Part | None" = None
    inner: list["_Part"] = field(default_factory=list)
    start: int = 0
    end: int = 0
    after: list["_Part"] = field(default_factory=list)  # the siblings that it directly follows
    entries: list[SpanStep] = field(default_factory=list)  # the steps that lead into it
    exits: list[SpanStep] = field(default_factory=list)  # its own last steps
    callers: tuple[str, ...] = ()  # the agents whose turns enclose it, the innermost last
    top: "_Part | None" = None


def connect(forest: list[SpanNode], steps: list[SpanStep]) -> list[SpanStep]:
    """Give each step its parents and agent, add the implied handoffs, and put parents first."""
    parts = _parts(forest, steps)
    for part in reversed(parts):
        _order_inner(part)
    for part in parts[1:]:
        _enter(part)
    passes = _Passes(forest)
    ordered = []
    for part in _in_order(parts[0]):
        ordered += passes.lead_to(part)
    return ordered


def _parts(forest: list[SpanNode], steps: list[SpanStep]) -> list[_Part]:
    """The whole run and then its parts, each after the one around it."""
    run = _Part(None)
    own = {step: _Part(step.node, step, start=step.start, end=step.end) for step in steps}
    calls = {n: own[s] for s in steps for n in s.nodes if n.kind not in FRAME_KINDS}
    around: dict[SpanNode | None, _Part] = {None: run}
    for node in forest:
        outer = around[node.parent]
        if node.kind in FRAME_KINDS:
            around[node] = _Part(node, outer=outer, start=node.span.start)
            outer.inner.append(around[node])
        elif (call := calls.get(node)) and call.outer is None:
            around[node], call.outer = call, outer
            outer.inner.append(call)
        else:
            around[node] = outer
    for step, part in own.items():
        if part.outer is None:
            part.outer = around[step.inside]
            part.outer.inner.append(part)
    parts = [run]
    for part in parts:
        parts += part.inner
    return parts


def _order_inner(part: _Part) -> None:
    part.inner = [each for each in part.inner if each.exits]
    part.inner.sort(key=lambda each: (each.start, each.end, each.exits[0].key))
    running: list[tuple[int, int, _Part]] = []
    latest: dict[_Part, None] = {}  # ended, and followed by nothing that has ended

    def finish(until: float) -> list[_Part]:
        while running and running[0][0] <= until:
            ended = heapq.heappop(running)[2]
            for earlier in ended.after:
                latest.pop(earlier, None)
            latest[ended] = None
        return list(islice(reversed(latest), _MAX_PARENTS))[::-1]

    for number, each in enumerate(part.inner):
        each.after = finish(each.start)
        heapq.heappush(running, (each.end, number, each))
    part.exits = _exits(finish(float("inf")))
    # A frame's own span lingers after its work, often past the start of what follows.
    part.end = max([part.end, *(each.end for each in part.inner)])
    if part.step and not (part.step.type == "delegation" and part.exits):
        part.step.parents, part.exits = part.exits, [part.step]


def _exits(parts: list[_Part]) -> list[SpanStep]:
    return [step for part in parts for step in part.exits][-_MAX_PARENTS:]


def _enter(part: _Part) -> None:
    outer = part.outer
    assert outer is not None
    is_delegated = outer.step is not None and outer.step.type == "delegation"
    given = [outer.step] if outer.step and is_delegated else outer.entries
    part.entries = _exits(part.after) or given
    part.top = outer.top or part
    part.callers = outer.callers
    if outer.node and (agent := outer.node.agent) and agent not in outer.callers:
        part.callers = (*outer.callers[-31:], agent)


def _in_order(run: _Part) -> Iterator[_Part]:
    """The steps' parts: a delegation before the work inside it, any other call after."""
    waiting = [(run, False)]
    while waiting:
        part, is_leaving = waiting.pop()
        if part.step and is_leaving != (part.step.type == "delegation"):
            yield part
        if not is_leaving:
            waiting += [(part, True), *((each, False) for each in reversed(part.inner))]


class _Passes:
    """Walks the steps in order, remembering what later ones may depend on."""

    def __init__(self, forest: list[SpanNode]) -> None:
        self._parts: dict[SpanStep, _Part] = {}
        self._asked: dict[str, SpanStep] = {}  # by call id, the model call that made it
        self._offers: dict[str, SpanStep] = {}  # by agent, a transfer that it has not yet taken up
        self._unnamed: set[SpanStep] = set()
        self._latest: dict[str, SpanStep] = {}  # by source
        self._stated: dict[str | None, set[str | None]] = defaultdict(set)  # to whom, from whom
        for node in forest:
            self._stated[node.said.goes_to].add(node.agent)
            self._stated[node.agent].add(node.said.comes_from or node.agent)

    def lead_to(self, part: _Part) -> list[SpanStep]:
        """A part's step, after any handoffs that lead to it."""
        step = part.step
        assert step is not None
        self._parts[step] = part
        asker = self._asked.get(step.said.call or "")
        self._name_agent(step, asker or next(reversed(part.entries), None))
        self._latest[step.source] = step
        offer = self._offers.pop(step.agent or "", None)
        stated = {*step.parents, *filter(None, [asker, offer])}
        before = list(dict.fromkeys([*part.entries, *filter(None, [asker, offer])]))
        handed = [each for each in before if step.agent in each.to]
        handoffs = [] if handed or asker else self._handoffs(part, step, before)
        replaced = {parent for handoff in handoffs for parent in handoff.parents}
        step.parents = [*(it for it in before if it not in replaced), *handoffs, *step.parents]
        stated.update(handed, (each for each in handoffs if "to" not in each.inferred))
        if step.type == "model":
            read = {each.id for each in step.said.of_input(chat.latest_results)[1] if each.id}
            stated.update(each for each in before if each.said.call in read)
            self._asked |= {each.id: step for each in step.said.of_output(chat.calls) if each.id}
        if not stated.issuperset(step.parents):
            step.inferred.add("parents")
        if step.type == "delegation" and step.said.name == "transfer" and not step.failure:
            self._offers |= dict.fromkeys(step.to, step)
        return [*handoffs, step]

    def _name_agent(self, step: SpanStep, previous: SpanStep | None) -> None:
        if step.agent:
            return
        step.inferred.add("agent")
        if previous and previous.source != step.source:
            previous = self._latest.get(step.source)
        # A graph may run tools in a node of their own, for whichever agent asked.
        if previous and previous.type in ("model", "tool") and step.type in ("tool", "x.failure"):
            step.agent = previous.agent
            self._unnamed.update([step] if previous in self._unnamed else [])
        else:
            step.agent = next(iter(step.node.workflows), step.node.span.service)
            self._unnamed.add(step)

    def _handoffs(self, part: _Part, step: SpanStep, before: list[SpanStep]) -> list[SpanStep]:
        if step in self._unnamed or step.type == "x.failure":
            return []
        callers = [agent for agent in part.callers if agent != step.agent]
        if callers and all(each.agent == callers[-1] for each in before):
            return [self._handoff(step, "delegate", callers[-1], before, 0)]
        senders: dict[str | None, list[SpanStep]] = defaultdict(list)
        for each in before:
            if each.agent != step.agent and self._passes_on(each, part):
                senders[each.agent].append(each)
        if callers and senders and self._stated[step.agent].isdisjoint(senders):
            # Helpers that a lead calls in turn hand nothing to each other.
            lead = next((it for it in step.node.ancestors() if it.agent == callers[-1]), None)
            turns = (lead, *lead.ancestors()) if lead else ()
            if any(it.kind is Kind.AGENT and it.said.agent == callers[-1] for it in turns):
                return [self._handoff(step, "delegate", callers[-1], before, 0)]
        return [
            self._handoff(step, "transfer", agent, parents, number)
            for number, (agent, parents) in enumerate(senders.items())
        ]

    def _passes_on(self, earlier: SpanStep, part: _Part) -> bool:
        """False if work only came back from a delegate, or a workflow was started anew."""
        source = self._parts.get(earlier)
        if source is None or earlier in self._unnamed or part.step is None:
            return False
        top = part.top.node if part.top else None
        is_new_turn = source.top is not part.top and top is not None and top.kind is Kind.WORKFLOW
        return not is_new_turn and part.step.agent not in source.callers

    def _handoff(
        self, step: SpanStep, how: str, agent: str | None, parents: list[SpanStep], number: int
    ) -> SpanStep:
        above = (node for node in step.node.ancestors() if node.agent == agent)
        sender = next(above, step.node) if how == "delegate" else parents[-1].node
        giver = sender if sender.source != step.source else None
        # No source can state what another's agent did.
        is_stated = not giver and (how == "delegate" or agent in self._stated[step.agent])
        return SpanStep(
            key=f"{step.key}-handoff{number or ''}",
            type="delegation",
            nodes=step.nodes,
            said=Reading(name=how),
            agent=agent,
            start=step.start,
            end=step.start,
            inside=parents[-1].inside if parents else step.inside,
            inferred={"parents", "time"} | (set() if is_stated else {"type", "to"}),
            to=[step.agent] if step.agent else [],
            parents=parents,
            is_implied=True,
            giver=giver,
        )
