"""Decides which spans are steps. A call that several spans report becomes one step."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import groupby

from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans.reading import STEP_KINDS, Kind, Reading
from deedlog_services.formats.spans.tree import SpanNode
from deedlog_services.formats.tools import TRANSFER, passes_on, receiver_of


@dataclass(eq=False)
class SpanStep:
    """A step that was found in the spans, and that will become one event."""

    key: str  # the same whenever it is made from the same span
    type: str
    nodes: list[SpanNode]  # the spans that report it, the innermost first
    said: Reading
    agent: str | None
    start: int
    end: int
    inside: SpanNode | None  # the nearest span around it
    inferred: set[str] = field(default_factory=set)
    to: list[str] = field(default_factory=list)
    failure: SpanNode | None = None  # the span that tells how it failed
    is_broken_off: bool = False  # its failure is that of a step inside it
    parents: list["SpanStep"] = field(default_factory=list)
    is_implied: bool = False  # a handoff with no span; `nodes` are those of the work after it
    giver: SpanNode | None = None  # for such a handoff from another source, a span of its agent

    @property
    def node(self) -> SpanNode:
        """The innermost span that reports the step."""
        return self.nodes[0]

    @property
    def has_failed(self) -> bool:
        """Whether it failed, and was not merely declined or stopped."""
        return bool(self.failure and not self.failure.said.halt)

    @property
    def source(self) -> str:
        """The source whose spans name the step's agent."""
        return (self.giver or self.node).source


def step_of(node: SpanNode, type: str, suffix: str = "") -> SpanStep:
    """Make a step from one span. `suffix` keeps apart the keys of several steps from one span."""
    span = node.span
    # A span's id is unique only within its trace.
    key = f"{span.id}-{_digest(span.trace)}{suffix}"
    step = SpanStep(
        key, type, [node], copy(node.said), node.agent, span.start, span.end, node.parent
    )
    step.inferred.update(["agent"] if node.is_guess else [], span.guessed_times)
    return step


def find_steps(forest: list[SpanNode]) -> list[SpanStep]:
    """Find the steps in one source's spans: calls, handoffs, and turns that show no other work."""
    steps = _without_duplicates(_innermost_calls(forest))
    steps += _listed_replies(forest, steps)
    steps += _silent_turns(forest, steps)
    _mark_handoffs(forest, steps)
    return steps


def across_sources(forest: list[SpanNode], steps: list[SpanStep]) -> list[SpanStep]:
    """Merge the steps that were found for each source, once all their spans are in one forest.

    A model proxy or an MCP server that only reports its client's call again adds no step. Otherwise
    the call and its tokens would count twice.
    """
    own = {node: step for step in steps for node in step.nodes if step.node.kind in STEP_KINDS}
    around: dict[SpanNode | None, SpanStep | None] = {None: None}
    repeated = set()
    for node in forest:
        step, outer = own.get(node), around[node.parent]
        if step and outer and step.source != outer.source and _repeats(step, outer):
            repeated.add(step)
        around[node] = None if node.kind is Kind.AGENT else step or outer
    steps = [step for step in steps if step not in repeated]
    busy = {step.inside for step in steps if step.inside is not step.node}
    turns = {step.node: step for step in steps if step.inside is step.node}
    for node in reversed(forest):
        if node in busy and node in turns:  # it follows the work inside it
            turns[node].start = turns[node].end
        busy.update([node.parent] if node in busy or node in turns else [])
    return steps


def _repeats(step: SpanStep, outer: SpanStep) -> bool:
    says_more = step.failure or (step.said.usage and not outer.said.usage)
    if _is_mcp(step) and _is_mcp(outer):  # a server's report of its client's call
        return step.said.name == outer.said.name and bool(outer.failure or not step.failure)
    return step.type == outer.type == "model" and not says_more


def _is_mcp(step: SpanStep) -> bool:
    return "mcp.method.name" in step.node.span.attributes


def _innermost_calls(forest: list[SpanNode]) -> list[SpanStep]:
    """Make a step of each innermost call, and merge into it the wrappers that report it too."""
    steps = []
    below: dict[SpanNode | None, list[SpanStep]] = defaultdict(list)  # the nearest steps under it
    for node in reversed(forest):
        inner = below.pop(node, [])
        if node.kind is None or node.kind not in STEP_KINDS:
            below[node.parent] += [] if node.kind is Kind.AGENT else inner
            continue
        same = [step for step in inner if _is_same_call(step, node)]
        if len(same) == 1:
            _absorb(same[0], node)
            same[0].inside = node.parent
            same[0].start, same[0].end = node.span.start, node.span.end
        elif not same:
            same = [step_of(node, node.kind.value)]
            same[0].said.name = node.said.name or as_name(node.span.name)
            steps += same
        below[node.parent] += same
    return steps[::-1]


def _is_same_call(step: SpanStep, outer: SpanNode) -> bool:
    if step.type != (outer.kind and outer.kind.value):
        return False
    if outer.kind is Kind.TOOL:
        # A framework may put its server's name before that of an MCP tool.
        is_served = _is_mcp(step) and (outer.said.name or "").endswith(step.said.name or "\n")
        is_named_so = is_served or step.said.name == outer.said.name
        return is_named_so and not _are_different_calls(step.said, outer.said)
    # A wrapper with tokens that its failed attempt lacks got its answer elsewhere: a fallback.
    if step.said.failed and outer.said.usage and not (outer.said.failed or step.said.usage):
        return False
    return outer.kind is not Kind.GUARDRAIL


def _are_different_calls(one: Reading, other: Reading) -> bool:
    """Whether ids or a tool's arguments show two different calls. Mere formatting does not."""
    if one.call and other.call:
        return one.call != other.call
    first, second = one.input, other.input
    if one.kind is not Kind.TOOL or not (isinstance(first, dict) and isinstance(second, dict)):
        return False
    return any(
        type(first[key]) is type(second[key]) in (str, int) and first[key] != second[key]
        for key in first.keys() & second
    )


def _absorb(step: SpanStep, node: SpanNode) -> None:
    step.nodes.append(node)
    step.said.fill(node.said)


def _without_duplicates(steps: list[SpanStep]) -> list[SpanStep]:
    """Merge the sibling reports of one call that two independent instrumentations make."""
    kept = []
    running: dict[Hashable, list[SpanStep]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: (step.start, -step.end)):
        tokens = tuple(map(step.said.usage.get, ("input_tokens", "output_tokens")))
        signatures = {"model": tokens if any(tokens) else "no tokens", "tool": step.said.name}
        signature = (step.type, signatures.get(step.type) or step.key)
        running[signature] = [other for other in running[signature][-64:] if other.end >= step.end]
        twins = (
            other
            for other in running[signature]
            if all(node.span.scope != step.node.span.scope for node in other.nodes)
            and not _are_different_calls(other.said, step.said)
            and (signature != ("model", "no tokens") or _is_as_long(other, step))
            and (other.agent == step.agent or not (other.agent and step.agent))
        )
        if twin := next(twins, None):
            for node in step.nodes:
                _absorb(twin, node)
            twin.agent = twin.agent or step.agent
        else:
            running[signature].append(step)
            kept.append(step)
    return kept


def _is_as_long(outer: SpanStep, inner: SpanStep) -> bool:
    """Whether two reports last about as long. Without tokens, nothing else shows them to be one."""
    return inner.end - inner.start >= 0.8 * (outer.end - outer.start) > 0


def _listed_replies(forest: list[SpanNode], steps: list[SpanStep]) -> list[SpanStep]:
    """Make model steps from a run's result, for agents whose models are not instrumented."""
    instrumented = {step.agent for step in steps if step.type == "model"}
    turns: dict[str | None, list[SpanNode]] = defaultdict(list)
    for node in sorted(forest, key=lambda node: node.span.start):
        if node.kind is Kind.AGENT:
            turns[node.agent].append(node)
    found: dict[str, SpanStep] = {}
    for node in reversed(forest):  # an agent's own span ends, and comes, before its team's
        for reply in node.said.replies:
            if reply.id not in found and reply.agent not in instrumented:
                said = Reading(output=reply.output, usage=reply.usage)
                inside = _turn_at(turns[reply.agent], reply.time) or node
                key = "reply-" + _digest(f"{node.source} {reply.id}", 16)
                found[reply.id] = SpanStep(
                    key, "model", [node], said, reply.agent, reply.time, reply.time, inside
                )
    return list(found.values())


def _turn_at(turns: list[SpanNode], time: int) -> SpanNode | None:
    count = bisect_right(turns, time, key=lambda node: node.span.start)
    return turns[count - 1] if count and turns[count - 1].span.end >= time else None


def _silent_turns(forest: list[SpanNode], steps: list[SpanStep]) -> Iterator[SpanStep]:
    """Make a step of each agent's turn whose work, or whose tokens, no other span shows."""
    starts: dict[tuple[str | None, bool], list[int]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: step.start):
        starts[step.agent, False].append(step.start)
        starts[step.agent, True] += [step.start] if step.said.usage else []
    busy = {step.inside for step in steps}
    counted = {step.inside for step in steps if step.said.usage}
    found = []
    for node in reversed(forest):
        has_tokens = bool(node.said.usage)
        if node.kind is Kind.AGENT and node not in (counted if has_tokens else busy):
            times = starts[node.agent, has_tokens]
            if bisect_left(times, node.span.start) == bisect_right(times, node.span.end):
                step = step_of(node, "message")
                step.start = step.end if node in busy else step.start
                step.inside = node
                found.append(step)
                busy.add(node)
                counted.update([node] if has_tokens else [])
        busy.update([node.parent] if node in busy else [])
        counted.update([node.parent] if node in counted else [])
    return reversed(found)


def _mark_handoffs(forest: list[SpanNode], steps: list[SpanStep]) -> None:
    """Turn the tool calls that pass work on into delegations, and find their receivers."""
    agents = {node.agent for node in forest if node.agent}
    tools = {node: step for step in steps if step.type == "tool" for node in step.nodes}
    around: dict[SpanNode | None, SpanStep | None] = {None: None}
    inside = _agents_at_work(steps)
    for node in forest:
        tool = around[node] = tools.get(node) or around[node.parent]
        if tool and node.agent and node.agent != tool.agent and inside.get(node) == node.agent:
            tool.to += [] if node.agent in tool.to else [node.agent]
            around[node] = None
        elif tool and node.said.goes_to:
            tool.said.goes_to = node.said.goes_to
    for step in steps:
        if step.type == "delegation":
            step.to = [step.said.goes_to] if step.said.goes_to else []
            step.said.name = "transfer"
        elif step.to:
            step.type, step.said.name = "delegation", "delegate"
        elif step.type == "tool" and step.said.paused:
            step.type = "x.pause"  # it has done nothing yet, and is called again when resumed
            step.inferred.update(["type"] if step.said.is_failure_guessed else [])
        elif step.type == "tool" and (passed := _passed_on(step.said, agents)):
            step.type, (step.said.name, step.to) = "delegation", passed
    _merge_repeated_handoffs(steps)
    _find_receivers(steps)


def _passed_on(said: Reading, agents: set[str]) -> tuple[str, list[str]] | None:
    """How a tool passes work on, if it does, and to whom, if that is known."""
    is_transfer = passes_on(said.name)
    if said.goes_to and TRANSFER.fullmatch(said.name or ""):
        receiver = receiver_of(said.name, {"agent_name": said.goes_to}, agents)
    else:
        receiver = receiver_of(said.name, said.input, agents)
    if receiver:
        how = "transfer" if receiver.is_transfer else "delegate"
        return how, [said.agent_below or receiver.agent]
    return None if is_transfer is None else ("transfer" if is_transfer else "delegate", [])


def _find_receivers(steps: list[SpanStep]) -> None:
    """Give a delegation that names no receiver the next other agent that acted."""
    waiting: list[SpanStep] = []
    for step in steps:
        if waiting and step.agent and step.agent != waiting[-1].agent:
            waiting[-1].to = [step.agent]
            waiting.pop().inferred.add("to")
        if step.type == "delegation" and not step.to and not step.said.failed:
            waiting = [step]


def _agents_at_work(steps: list[SpanStep]) -> dict[SpanNode, str | None]:
    """Map each step's span, and the spans above it that have the same agent, to that agent."""
    found: dict[SpanNode, str | None] = {}
    for step in steps:
        node: SpanNode | None = step.node
        while node and node not in found and node.agent == step.agent:
            found[node] = step.agent
            node = node.parent
    return found


def _merge_repeated_handoffs(steps: list[SpanStep]) -> None:
    """Merge a transfer that is reported both as a tool call and as a handoff."""

    def mark(step: SpanStep) -> Hashable:
        return (step.agent, *step.to) if step.said.name == "transfer" and step.to else step

    ordered = sorted(steps, key=lambda step: (step.start, step.end, step.key))
    steps.clear()
    for _, group in groupby(ordered, mark):
        first, *others = group
        steps.append(first)
        for other in others:
            if other.node.kind is first.node.kind:
                steps.append(other)
            else:
                first.nodes += other.nodes


def _digest(text: str, length: int = 6) -> str:
    return sha256(text.encode()).hexdigest()[:length]
