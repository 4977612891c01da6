"""Works out what each step depends on, and where work passed from one agent to another.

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
    """A node in the tree of a run's work: a step, or a span that encloses steps."""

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
        _set_entries(part)
    linker = _StepLinker(forest)
    ordered = []
    for part in _in_order(parts[0]):
        ordered += linker.lead_to(part)
    return ordered


def _parts(forest: list[SpanNode], steps: list[SpanStep]) -> list[_Part]:
    """List the part for the whole run and then all other parts, each after the one around it."""
    run = _Part(None)
    own = {step: _Part(step.node, step, start=step.start, end=step.end) for step in steps}
    calls = {
        call_node: own[step]
        for step in steps
        for call_node in step.nodes
        if call_node.kind not in FRAME_KINDS
    }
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
    """Work out which siblings each child of a part follows, and the part's own last steps."""
    part.inner = [child for child in part.inner if child.exits]
    part.inner.sort(key=lambda child: (child.start, child.end, child.exits[0].key))
    running: list[tuple[int, int, _Part]] = []
    latest: dict[_Part, None] = {}  # ended, and followed by nothing that has ended

    def finish(until: float) -> list[_Part]:
        while running and running[0][0] <= until:
            ended = heapq.heappop(running)[2]
            for earlier in ended.after:
                latest.pop(earlier, None)
            latest[ended] = None
        return list(islice(reversed(latest), _MAX_PARENTS))[::-1]

    for number, child in enumerate(part.inner):
        child.after = finish(child.start)
        heapq.heappush(running, (child.end, number, child))
    part.exits = _exits(finish(float("inf")))
    # A frame's own span lingers after its work, often past the start of what follows.
    part.end = max([part.end, *(child.end for child in part.inner)])
    if part.step and not (part.step.type == "delegation" and part.exits):
        part.step.parents, part.exits = part.exits, [part.step]


def _exits(parts: list[_Part]) -> list[SpanStep]:
    return [step for part in parts for step in part.exits][-_MAX_PARENTS:]


def _set_entries(part: _Part) -> None:
    """Work out the steps that lead into a part, and the agents whose turns enclose it."""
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
    """Yield the steps' parts: a delegation before the work inside it, any other call after."""
    waiting = [(run, False)]
    while waiting:
        part, is_leaving = waiting.pop()
        if part.step and is_leaving != (part.step.type == "delegation"):
            yield part
        if not is_leaving:
            waiting += [(part, True), *((child, False) for child in reversed(part.inner))]


class _StepLinker:
    """Sets parents and adds handoffs, step by step, remembering what later steps may depend on."""

    def __init__(self, forest: list[SpanNode]) -> None:
        self._parts: dict[SpanStep, _Part] = {}
        self._requested_by: dict[str, SpanStep] = {}  # by call id, the model call that made it
        self._pending_transfers: dict[
            str, SpanStep
        ] = {}  # by agent, a transfer to it that is still pending
        self._unnamed: set[SpanStep] = set()
        self._latest: dict[str, SpanStep] = {}  # the latest step of each source
        # by receiver, the senders that spans state
        self._stated: dict[str | None, set[str | None]] = defaultdict(set)
        for node in forest:
            self._stated[node.said.goes_to].add(node.agent)
            self._stated[node.agent].add(node.said.comes_from or node.agent)

    def lead_to(self, part: _Part) -> list[SpanStep]:
        """Set the agent and parents of a part's step.

        Return it, after any handoffs that it implies.
        """
        step = part.step
        assert step is not None
        self._parts[step] = part
        asker = self._requested_by.get(step.said.call or "")
        self._name_agent(step, asker or next(reversed(part.entries), None))
        self._latest[step.source] = step
        offer = self._pending_transfers.pop(step.agent or "", None)
        stated = {*step.parents, *filter(None, [asker, offer])}
        before = list(dict.fromkeys([*part.entries, *filter(None, [asker, offer])]))
        handed = [earlier for earlier in before if step.agent in earlier.to]
        handoffs = [] if handed or asker else self._handoffs(part, step, before)
        replaced = {parent for handoff in handoffs for parent in handoff.parents}
        step.parents = [
            *(earlier for earlier in before if earlier not in replaced),
            *handoffs,
            *step.parents,
        ]
        stated.update(handed, (handoff for handoff in handoffs if "to" not in handoff.inferred))
        if step.type == "model":
            result_ids = {
                result.id for result in step.said.of_input(chat.latest_results)[1] if result.id
            }
            stated.update(earlier for earlier in before if earlier.said.call in result_ids)
            self._requested_by |= {
                call.id: step for call in step.said.of_output(chat.calls) if call.id
            }
        if not stated.issuperset(step.parents):
            step.inferred.add("parents")
        if step.type == "delegation" and step.said.name == "transfer" and not step.failure:
            self._pending_transfers |= dict.fromkeys(step.to, step)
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
        if step.said.is_in_session and any(earlier.said.is_in_session for earlier in before):
            return []
        callers = [agent for agent in part.callers if agent != step.agent]
        if callers and all(earlier.agent == callers[-1] for earlier in before):
            return [self._handoff(step, "delegate", callers[-1], before, 0)]
        senders: dict[str | None, list[SpanStep]] = defaultdict(list)
        for earlier in before:
            if earlier.agent != step.agent and self._passes_on(earlier, part):
                senders[earlier.agent].append(earlier)
        if callers and senders and self._stated[step.agent].isdisjoint(senders):
            # Helpers that a lead calls in turn hand nothing to each other.
            lead = next(
                (ancestor for ancestor in step.node.ancestors() if ancestor.agent == callers[-1]),
                None,
            )
            turns = (lead, *lead.ancestors()) if lead else ()
            if any(
                ancestor.kind is Kind.AGENT and ancestor.said.agent == callers[-1]
                for ancestor in turns
            ):
                return [self._handoff(step, "delegate", callers[-1], before, 0)]
        return [
            self._handoff(step, "transfer", agent, parents, number)
            for number, (agent, parents) in enumerate(senders.items())
        ]

    def _passes_on(self, earlier: SpanStep, part: _Part) -> bool:
        """Whether going from `earlier` to this part is a handoff.

        It is not if the work only came back from a delegate, or if a workflow was started anew.
        """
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
