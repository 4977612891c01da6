"""Finds work that has no span of its own, but shows in another span's content.

Each such piece of work gets a node, which cites the record of the span that shows it.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.message import ToolCall
from deedlog_services.formats.messages.pairing import halt_of, has_failed
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.statuses import set_halt
from deedlog_services.formats.spans.tree import SpanNode
from deedlog_services.formats.tools import FINISHING, TRANSFER, passes_on, plain


def reported_by(nodes: list[SpanNode]) -> set[str]:
    """The call ids, and the normalised names of tools and agents, that these spans report."""
    ended = [node for node in nodes if not node.said.paused]
    ids = {node.said.call or "" for node in ended}
    calls = [node for node in ended if node.kind not in (Kind.MODEL, Kind.PLUMBING)]
    names = (name for node in calls for name in (node.said.name, node.said.agent, node.span.name))
    halted = (_halted(node.said.name or "") for node in calls if node.said.halt)
    return ids | {plain(name) for name in names if name} | {*halted}


def _halted(tool: str) -> str:
    """A call that never ran often has no span, though the same tool's other calls have."""
    return f"halted {plain(tool)}"


def tool_calls(
    forest: list[SpanNode], reported: Collection[str], was_declined: Callable[[ToolCall, int], bool]
) -> Iterator[SpanNode]:
    """Yield a node for each tool call that no span reports, but whose result is in a prompt.

    This recovers the tool calls of a run in which only the models are traced, and the calls that
    were declined.
    """
    seen: set[str] = set()
    around: dict[SpanNode | None, SpanNode] = {}  # the outermost span of one model call
    for node in forest:
        if node.kind is not Kind.MODEL:
            continue
        outer = around[node] = around.get(node.parent) or node
        calls, results = node.said.of_input(chat.latest_results)
        calls_by_id = {call.id: call for call in calls}
        for number, result in enumerate(results):
            if not (result.id and (call := calls_by_id.get(result.id)) and (name := call.name)):
                continue
            is_special = (
                name in FINISHING or passes_on(name) is not None or TRANSFER.fullmatch(name)
            )
            halt = halt_of(result)
            if not halt and was_declined(call, node.span.start):
                halt = DECLINED
            is_reported = (
                result.id in reported or (_halted(name) if halt else plain(name)) in reported
            )
            if not (is_special or is_reported or halt == WAITING or result.id in seen):
                seen.add(result.id)
                said = Reading(
                    Kind.TOOL, name, input=call.input, output=result.output, call=call.id
                )
                said.failed = has_failed(result, name)
                said.is_failure_guessed = not (result.failed or result.halt)
                set_halt(said, halt)
                yield shown_by(node, f"call{number}", said, outer.span.parent, outer.span.start - 1)


def answers(forest: list[SpanNode]) -> Iterator[SpanNode]:
    """Yield a message node for a delegate's answer that only the delegating call's output holds."""
    speaking: set[SpanNode | None] = set()
    working: set[SpanNode | None] = set()
    helpers: dict[SpanNode | None, str] = {}
    for node in reversed(forest):
        said = node.said
        is_turn = node.kind is Kind.AGENT and node not in working  # such a turn is itself a step
        if (is_turn or node.kind in (Kind.MODEL, Kind.MESSAGE)) and said.of_output(chat.answer):
            speaking.add(node)
        helper = helpers.get(node) or said.agent_below
        if node.kind is Kind.TOOL and helper and node not in speaking and not said.failed:
            if said.output is not None:
                reply = Reading(Kind.MESSAGE, agent=helper, output=as_text(said.output))
                yield shown_by(node, "answer", reply, node.span.id, node.span.end)
        elif node.kind is not Kind.TOOL:
            speaking.update([node.parent] if node in speaking else [])
        is_other = node.parent and node.agent and node.agent != node.parent.agent
        if name := node.agent if is_other else None if node.kind is Kind.TOOL else helper:
            helpers.setdefault(node.parent, name)
        working.update([node.parent] if node in working or node.kind is not Kind.PLUMBING else [])


def shown_by(node: SpanNode, suffix: str, said: Reading, parent: str | None, time: int) -> SpanNode:
    """Make a node at `time` for work that only the content of `node` shows."""
    span = replace(node.span, id=f"{node.span.id}-{suffix}", parent=parent, start=time, end=time)
    span = replace(
        span, guessed_times=("started", "time"), dropped=0, attributes={}, events=(), message=""
    )
    return SpanNode(span, said, {})
