"""Completes the readings of spans that only the spans around them can explain.

1. A span with no type is a tool call if a model asked for a tool of its name. If it is not, but
   failed, it becomes a frame, so that its failure is counted.
2. An agent whose framework gives it no name takes that of the tool that runs it, or the one that
   the span above has for it.
3. The calls that a span only lists in its output get nodes, unless spans inside it report them.
   An agent that such a call ran is moved under it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import as_text
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import Kind
from deedlog_services.formats.spans.statuses import settle_status
from deedlog_services.formats.spans.tree import SpanNode, arrange
from deedlog_services.formats.spans.unspanned import shown_by


def explained(nodes: list[SpanNode]) -> list[SpanNode]:
    """Complete the readings of one source's nodes, and add a node for each call that is listed."""
    readings = (node.said for node in nodes)
    if not any(said.is_untyped or said.is_named_by_caller or said.inner_calls for said in readings):
        return nodes
    forest = arrange(nodes)
    _classify_untyped(forest)
    if listed := list(_inner_calls(forest)):
        forest = arrange(nodes := [*nodes, *listed])
    _name_agents(forest)
    return nodes


def _classify_untyped(forest: list[SpanNode]) -> None:
    models = (node.said for node in forest if node.kind is Kind.MODEL)
    requested = {call.name for said in models for call in said.of_output(chat.calls)}
    requested -= {node.said.name for node in forest if node.kind is Kind.TOOL}
    for node in forest:
        said, name = node.said, as_name(node.span.name)
        if not (said.is_untyped and node.kind is Kind.PLUMBING):
            continue
        if name and name in requested:
            said.kind, said.name, said.failed = Kind.TOOL, name, said.failed or None
            settle_status(node.span, said)
        elif said.failed:
            said.kind = Kind.NODE


def _name_agents(forest: list[SpanNode]) -> None:
    around: dict[SpanNode | None, SpanNode | None] = {None: None}  # the nearest that is no plumbing
    for node in forest:
        said, outer = node.said, around[node.parent]
        around[node] = outer if node.kind is Kind.PLUMBING else node
        if outer and said.is_named_by_caller and not said.agent:
            listed = outer.said.aliases.get(said.alias or "")
            said.agent = outer.said.name if outer.kind is Kind.TOOL else as_name(listed)


def _inner_calls(forest: list[SpanNode]) -> Iterator[SpanNode]:
    """Yield the listed calls in their order, each just after the model call that came before it."""
    # For each agent or other span that lists calls, the nearest such span around it.
    owners: dict[SpanNode | None, SpanNode | None] = {None: None}
    reported: dict[SpanNode | None, list[SpanNode]] = defaultdict(list)
    for node in forest:
        owner = owners[node.parent]
        is_owner = node.kind in (Kind.AGENT, Kind.MODEL, Kind.TOOL) or node.said.inner_calls
        owners[node] = node if is_owner else owner
        reported[owner] += [node] if is_owner else []
    for node in (node for node in forest if node.said.inner_calls):
        inner = reported[node]
        models = [below for below in inner if below.kind is Kind.MODEL]
        helpers = deque(below for below in inner if below.kind is Kind.AGENT)
        has_tools = any(
            below.kind is Kind.TOOL or (below.kind is Kind.PLUMBING and below.said.inner_calls)
            for below in inner
        )
        time, replies = node.span.start, iter(sorted(models, key=lambda model: model.span.start))
        for number, call in enumerate(node.said.inner_calls):
            time += 1
            if call.kind is Kind.MODEL and models:
                time = max(time, next(replies, models[-1]).span.end)
            elif call.kind is Kind.MODEL or not has_tools:
                added = shown_by(node, f"inner{number}", copy(call), node.span.id, time)
                added.span = replace(added.span, is_error=False)
                settle_status(added.span, added.said)
                if call.kind is Kind.TOOL:
                    time = _adopt_helper(added, helpers, time)
                yield added


def _adopt_helper(call: SpanNode, helpers: deque[SpanNode], time: int) -> int:
    """Put the next agent under this call if it was asked what the call's arguments say.

    Return the time at which the call ended.
    """
    asked = helpers[0].said.of_input(chat.question) if helpers else None
    if not asked or as_text([asked])[2:-2] not in as_text([call.said.input]):  # both as JSON
        return time
    helper = helpers.popleft()
    helper.span = replace(helper.span, parent=call.span.id)
    call.span = replace(call.span, start=helper.span.start, end=helper.span.end)
    return max(time, helper.span.end)
