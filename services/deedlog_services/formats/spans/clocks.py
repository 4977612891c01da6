"""Brings the spans of processes whose clocks differ onto one time line, before any is put in order.

Within one process the clock is trusted. Where a span's parent is in another process, the span and
all under it are moved, if they must be, to where the surer evidence puts them:

1. The tree. Work cannot begin before its parent, and lies within a call that waited for it.
2. Call ids and values. Among its parent's other children, it follows the one that first gave what
   it was asked with, and precedes the one that first used what it answered.
3. Durations, which no offset changes. It lies where its caller was idle for long enough.

Work that a queue set off may really outlast its parent, so it is moved only if it seems to precede
it. A moved span keeps its `skew`, and its events keep the times that the sender gave.

Example: a lead asks a model at 0-1 s, and pays 425.00 at 10-12 s. A helper's span under the lead's
says 240-248 s, and its answer holds 425.00. The helper is moved to between the lead's two calls.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from deedlog_models.episodes.content import text_of
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import FRAME_KINDS, Kind
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.tree import SpanNode, arrange

_ROUNDING = 2_000_000  # nanoseconds; some libraries keep only milliseconds
_SURELY_EARLIER = 10**9
_SPANS_READ, _CHARACTERS_READ, _GAPS_TRIED = 200, 4000, 64
_VALUE = re.compile(r"\w+(?:[.,-]\w+)*")
Children = dict[SpanNode | None, list[SpanNode]]


def align(nodes: Sequence[SpanNode]) -> None:
    """Move the spans whose clock disagrees with their parent's."""
    spans = {(node.span.trace, node.span.id): node.span for node in nodes}
    parents = (spans.get((node.span.trace, node.span.parent or "")) for node in nodes)
    crossing = {
        node
        for node, parent in zip(nodes, parents, strict=True)
        if parent and _has_own_clock(node, parent)
    }
    if not crossing:
        return
    forest = arrange(nodes)
    below: Children = defaultdict(list)
    for node in forest:
        below[node.parent].append(node)
    callers: dict[SpanNode, _Caller] = {}
    for node in forest:
        if not (parent := node.parent):
            continue
        skew = parent.span.skew
        if node in crossing:
            if parent not in callers:
                own = [child for child in below[parent] if child not in crossing]
                callers[parent] = _Caller(parent, own, below)
            skew = callers[parent].skew_of(node)
        if skew:
            span, replies = node.span, node.said.replies
            node.span = replace(span, start=span.start - skew, end=span.end - skew, skew=skew)
            node.said.replies = [reply._replace(time=reply.time - skew) for reply in replies]


def _has_own_clock(node: SpanNode, parent: Span) -> bool:
    span = node.span
    if not (span.start and parent.start):
        return False
    is_elsewhere = span.has_remote_parent or span.role == "server" or span.source != parent.source
    # An export may name no process, but an agent cannot end before its caller began.
    is_impossible = node.kind is Kind.AGENT and span.end < parent.start - _SURELY_EARLIER
    return is_elsewhere or is_impossible or span.resource != parent.resource


class _Caller:
    """A span with children in other processes, and the times at which it had nothing else to do."""

    def __init__(self, node: SpanNode, own: list[SpanNode], below: Children) -> None:
        self._span, self._below = node.span, below
        self._node = node
        self._own = own if node.kind in FRAME_KINDS else []
        # Gap n lies just before the n-th child, and the last one after them all.
        self._gaps, idle_since = [], node.span.start
        for child in self._own:
            skew = node.span.skew - child.span.skew  # it may not have been moved yet
            self._gaps.append((idle_since, child.span.start - skew))
            idle_since = max(idle_since, child.span.end - skew)
        self._gaps.append((idle_since, node.span.end))
        self._skews: dict[tuple[str, str], int] = {}  # the latest of each source's service

    def skew_of(self, child: SpanNode) -> int:
        """By how much the child's clock is ahead of this time line."""
        span, clock = child.span, (child.source, child.span.service)
        first, last = self._bounds(child)
        earliest, latest = self._gaps[first][0] - _ROUNDING, self._gaps[last][1] + _ROUNDING
        for skew in (self._skews.get(clock, 0), self._span.skew, 0):
            if earliest <= span.start - skew and span.end - skew <= latest:
                return skew
        length, gaps = span.end - span.start, self._gaps[first : last + 1][:_GAPS_TRIED]
        fitting = [gap for gap in gaps if gap[1] - gap[0] + _ROUNDING >= length]
        is_early = span.start < self._span.start - _ROUNDING
        if not is_early and (not fitting or _is_queued(span) or _is_queued(self._span)):
            return 0
        begin, end = min(fitting, key=_length) if fitting else max(gaps, key=_length)
        skew = self._skews[clock] = span.start - begin - max(0, end - begin - length) // 2
        return skew

    def _bounds(self, child: SpanNode) -> tuple[int, int]:
        """The first and the last gap in which call ids and values let the child lie."""
        if not self._own:
            return 0, 0
        given, used = self._first_mentions
        asked, answered = self._values_under(child)
        first = max((given[value] + 1 for value in asked if value in given), default=0)
        uses = (used[value] for value in answered - asked if used.get(value, -1) >= first)
        return first, min(uses, default=len(self._own))

    @cached_property
    def _first_mentions(self) -> tuple[dict[str, int], dict[str, int]]:
        """Where each value first shows among the children: as an output, or else as an input."""
        seen = _values_in(self._node.said.input)
        given, used = dict[str, int](), dict[str, int]()
        for position, child in enumerate(self._own):
            inputs, outputs = self._values_under(child)
            if position or child.kind is not Kind.MODEL:  # its first prompt holds the request
                used |= dict.fromkeys(inputs - seen, position)
            given |= dict.fromkeys(outputs - inputs - seen, position)
            seen |= inputs | outputs
        return given, used

    def _values_under(self, top: SpanNode) -> tuple[set[str], set[str]]:
        """The values that the work under a span was given, and those that began within it."""
        inputs, outputs = set[str](), set[str]()
        for said in (node.said for node in islice(self._descend(top), _SPANS_READ)):
            inputs |= _values_in(said.input) - outputs
            outputs |= _values_in(said.output) if said.kind not in FRAME_KINDS else set()
            if said.call:
                inputs |= {f"call {said.call}"} - outputs
                outputs.add(f"result {said.call}")
            if said.kind is Kind.MODEL:
                results = said.of_input(chat.latest_results)[1]
                inputs |= {f"result {result.id}" for result in results} - outputs
                outputs |= {f"call {call.id}" for call in said.of_output(chat.calls)}
        return inputs, outputs | _values_in(top.said.output)

    def _descend(self, top: SpanNode) -> Iterator[SpanNode]:
        waiting = [top]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(self._below.get(node, ()))


def _values_in(content: Any) -> set[str]:
    """The figures and codes in a call's content; of a long prompt, those in its last messages."""
    text = text_of(content[-4:] if isinstance(content, list) else content)[-_CHARACTERS_READ:]
    values = (word for word in _VALUE.findall(text) if len(word) > 2 and not word.isalpha())
    figures = (value for value in values if any(map(str.isdigit, value)))
    return {value.rstrip("0").rstrip(".") if "." in value else value for value in figures}


def _is_queued(span: Span) -> bool:
    return span.role in ("producer", "consumer") or "messaging.system" in span.attributes


def _length(gap: tuple[int, int]) -> int:
    return gap[1] - gap[0]
