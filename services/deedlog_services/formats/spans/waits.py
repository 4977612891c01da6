"""Finds the waits, refusals and stops that no span states, but that a run's spans show together.

- A call with no result, after which its agent did nothing more, was cut off or is waiting. That
  holds only for a library that records every result (`Reading.without_result`).
- An agent or a graph's node that ends by waiting gets a pause, for the calls that have yet to run.
- A call that waited for approval, and then got a result though it never ran, was declined.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.message import ToolCall
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import STEP_KINDS, Kind, Reading
from deedlog_services.formats.spans.statuses import error_message, error_type_of, set_halt
from deedlog_services.formats.spans.tree import SpanNode
from deedlog_services.formats.spans.unspanned import shown_by

_REPORTS_OF_ONE_CALL = 4


def mark_unanswered(forest: list[SpanNode]) -> None:
    """Mark as stopped or as waiting each call that was still open when its agent's turn ended."""
    silent = [node for node in forest if _lacks_its_result(node.said)]
    if not silent:
        return
    turns: dict[SpanNode | None, SpanNode | None] = {None: None}
    last_asked: dict[SpanNode | None, int] = defaultdict(int)
    last_answered: dict[SpanNode | None, int] = defaultdict(int)
    showing_replies = set()
    for node in forest:
        turn = turns[node] = node if node.kind is Kind.AGENT else turns[node.parent]
        if node.kind is Kind.MODEL:
            last_asked[turn] = max(last_asked[turn], node.span.start)
            if node.said.output or node.said.usage:
                last_answered[turn] = max(last_answered[turn], node.span.end)
            showing_replies.update([turn] if node.said.output else [])
    answered_inside = {
        node.parent for node in forest if node.kind is Kind.TOOL and node.said.output
    }
    for node in silent:
        turn = turns[node]
        if turn is None or node in answered_inside or (turn.said.output and not turn.said.paused):
            continue
        if node.kind is Kind.MODEL:
            is_open = last_answered[turn] <= node.span.start >= last_asked[turn]
        else:
            is_open = turn in showing_replies and last_asked[turn] <= node.span.start
        if is_open:
            set_halt(node.said, WAITING if turn.said.paused else node.said.without_result)
            node.said.is_failure_guessed = True


def spread_stops(forest: list[SpanNode]) -> None:
    """Mark as stopped each span that only says that it failed, around one that was stopped."""
    for node in reversed(forest):
        parent = node.parent
        if parent and node.said.halt == STOPPED and parent.said.failed:
            error = error_message(parent.span, parent.said)
            if not (error or error_type_of(parent.span, parent.said)):
                set_halt(parent.said, STOPPED)


def _lacks_its_result(said: Reading) -> bool:
    is_call = (
        said.without_result and said.kind in (Kind.TOOL, Kind.MODEL) and said.input is not None
    )
    return bool(is_call and said.output is None and not (said.failed or said.paused or said.usage))


class RunWaits:
    """The waits in one source's spans, and the calls that each of them held back."""

    def __init__(self, forest: list[SpanNode]) -> None:
        above_a_wait: set[SpanNode | None] = set()
        self._waits = []
        for node in reversed(forest):
            self._waits += [node] if node.said.paused and node not in above_a_wait else []
            above_a_wait.update([node.parent] if node.said.paused or node in above_a_wait else [])
        self._declined = {id for node in forest for id in node.said.declines}
        self._models: dict[str, list[SpanNode]] = defaultdict(list)  # by trace
        self._runs: dict[str | None, list[int]] = defaultdict(list)  # by a call's id, or else name
        for node in sorted(forest, key=_start) if self._waits else ():
            if node.kind is Kind.MODEL:
                self._models[node.span.trace].append(node)
            elif node.kind is Kind.TOOL and not node.said.paused:
                self._runs[node.said.call or node.said.name].append(node.span.start)
        self._awaiting_approval = {
            call.id: wait.span.start
            for wait in self._waits
            if wait.said.asks_approval
            for call in self._held_back(wait)
        }

    def pauses(self) -> Iterator[SpanNode]:
        """Yield a node for each wait that is not itself a call's span."""
        for wait in (node for node in self._waits if node.kind not in STEP_KINDS):
            calls, asker = self._held_back(wait), self._last_model(wait)
            said = Reading(Kind.TOOL, wait.span.name, paused=True, output=wait.said.question)
            if len(calls) == 1:
                said.name, said.input = calls[0].name, calls[0].input
            elif calls:
                said.input = [{"name": call.name, "arguments": call.input} for call in calls]
            if asker and wait.is_guess:  # a node that only asks a person is no agent
                said.likely_agent = asker.agent
            yield shown_by(wait, "pause", said, wait.span.id, wait.span.end)

    def was_declined(self, call: ToolCall, answered_by: int) -> bool:
        """Whether a call whose result a model read at this time was never allowed to run."""
        if call.id in self._awaiting_approval:
            return not self._ran(call, self._awaiting_approval[call.id], answered_by)
        return call.id in self._declined

    def _last_model(self, wait: SpanNode) -> SpanNode | None:
        models = self._models[wait.span.trace]
        count = bisect_right(models, wait.span.end, key=_start)
        latest = models[max(0, count - _REPORTS_OF_ONE_CALL) : count][::-1]
        same_call = (model for model in latest if model.span.end >= latest[0].span.end)
        return max(same_call, key=lambda model: bool(model.said.output), default=None)

    def _held_back(self, wait: SpanNode) -> list[ToolCall]:
        if not (model := self._last_model(wait)):
            return []
        calls = model.said.of_output(chat.calls)
        return [call for call in calls if not self._ran(call, model.span.start, wait.span.end)]

    def _ran(self, call: ToolCall, first: int, last: int) -> bool:
        starts = (self._runs.get(key, []) for key in (call.id, call.name) if key)
        return any(bisect_left(times, first) < bisect_right(times, last) for times in starts)


def _start(node: SpanNode) -> int:
    return node.span.start
