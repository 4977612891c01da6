"""Counts each failure once, at the lowest span that reports it.

The agents, graphs and handoffs that an error passes through have not failed by themselves. A call
that the error interrupts also gets the status `error`, so that it does not look like a success, but
is marked as broken off, so that it does not count as a second failure.
"""

from collections import defaultdict
from collections.abc import Mapping

from deedlog_services.formats.spans.reading import FRAME_KINDS, STEP_KINDS, Reading
from deedlog_services.formats.spans.statuses import error_message, error_type_of
from deedlog_services.formats.spans.steps import SpanStep, step_of
from deedlog_services.formats.spans.tree import SpanNode


def mark_failures(forest: list[SpanNode], steps: list[SpanStep]) -> None:
    """Set each step's `failure`, and add a step for an agent that failed outside any call."""
    calls = {node: step for step in steps if step.inside is not step.node for node in step.nodes}
    calls = {node: step for node, step in calls.items() if node.kind not in FRAME_KINDS}
    turns = {step.node: step for step in steps if step.type == "message"}
    guardrails: dict[tuple[str, str | None], list[SpanStep]] = defaultdict(list)
    for check in steps:
        if check.type == "policy":
            guardrails[check.node.span.trace, check.said.name].append(check)
    # For each span: the end time and failure of the last call or failure under it (`last`), and all
    # the error messages under it (`causes`).
    last: dict[SpanNode | None, tuple[int, bool]] = {}
    causes: dict[SpanNode | None, set[str]] = defaultdict(set)
    raised: dict[tuple[str | None, str], list[SpanNode]] = defaultdict(list)
    for node in reversed(forest):
        step = calls.get(node)
        failed = bool(node.said.failed) and node.kind in (*STEP_KINDS, *FRAME_KINDS)
        cause = message(node)
        if node.said.tripped:
            checks = guardrails[node.span.trace, node.said.tripped]
            tripped = next(
                (guard for guard in reversed(checks) if guard.start <= node.span.end), None
            )
            if tripped is None:  # not every instrumentation gives a guardrail a span
                checks.append(tripped := _failure_step(node, "policy", node.said.tripped))
                steps.append(tripped)
            tripped.failure, failed = tripped.failure or node, True
        elif node.said.halt:
            # It hides no error above it, such as the time limit that cancelled it.
            failed = False
            if step := step or turns.get(node):
                step.failure = step.failure or node
        elif failed and step and step.type != "delegation":
            step.failure = step.failure if step.has_failed else node
        elif failed and not (last.get(node, (0, False))[1] or (cause and cause in causes[node])):
            if step := step or turns.get(node):
                step.failure = step.failure if step.has_failed else node
            else:
                raised[node.agent, cause].append(node)
        below = causes.pop(node, set()) | ({cause} if failed else set())
        causes[node.parent] |= below
        failed = failed or bool(step and step.has_failed)
        if ended := (node.span.end, failed) if failed or step else last.get(node):
            last[node.parent] = max(last.get(node.parent, ended), ended)
    steps += _outside_calls(raised, [step.failure for step in steps if step.failure])


def mark_broken_off(forest: list[SpanNode], steps: list[SpanStep]) -> None:
    """Mark the failed steps whose failure only repeats that of a step inside them.

    That is so if the last step inside failed, or if any step inside failed with the same message.
    """
    own = {node: step for step in steps if not step.key.startswith("reply-") for node in step.nodes}
    last: dict[SpanNode | None, tuple[int, bool]] = {}
    causes: dict[SpanNode | None, set[str]] = defaultdict(set)
    counted = set()
    for node in reversed(forest):
        below, ended = causes.pop(node, set()), last.get(node)
        if (step := own.get(node)) and step not in counted:
            if step.failure and step.has_failed and step.type != "policy":
                cause = message(step.failure)
                step.is_broken_off = bool(ended and ended[1]) or bool(cause and cause in below)
            counted.add(step)  # the step's outer spans only repeat its own failure
        if step:
            ended = (node.span.end, step.has_failed)
            below |= {message(step.failure)} if step.failure else set()
        causes[node.parent] |= below
        if ended:
            last[node.parent] = max(last.get(node.parent, ended), ended)


def _failure_step(node: SpanNode, type: str, name: str | None = None) -> SpanStep:
    """Make a failed step at the end of a span, for a failure that belongs to no call."""
    step = step_of(node, type, "-failure")
    step.said, step.start, step.inside, step.failure = Reading(name=name), step.end, node, node
    return step


def _outside_calls(
    raised: Mapping[tuple[str | None, str], list[SpanNode]], counted: list[SpanNode]
) -> list[SpanStep]:
    """Make a step for each failure outside any call, unless it is already counted.

    Some instrumentations repeat an error on an empty span beside the one that holds the work.
    """
    ends: dict[str, list[int]] = defaultdict(list)
    for node in counted:
        ends[message(node)].append(node.span.end)
    steps = []
    nodes = sorted(
        (failing for group in raised.values() for failing in group),
        key=lambda failing: failing.span.end,
    )
    for node in nodes:
        if not any(node.span.start <= end <= node.span.end for end in ends[message(node)]):
            ends[message(node)].append(node.span.end)
            steps.append(_failure_step(node, "x.failure"))
    return steps


def message(node: SpanNode) -> str:
    return error_message(node.span, node.said)


def error_type(node: SpanNode) -> str | None:
    return error_type_of(node.span, node.said)
