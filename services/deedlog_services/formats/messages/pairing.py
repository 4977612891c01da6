"""Matches tool results to their calls, with no guess that could mark the wrong call as failed."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from deedlog_services.formats.halts import WAITING, halt_in
from deedlog_services.formats.messages.message import Message, ToolCall, ToolResult
from deedlog_services.formats.payloads import failure_in

Spot = tuple[int, int]  # a message's number, and a place among its calls or among its results
_MOST_RIVALS = 64


def pair(messages: Sequence[Message | None]) -> dict[Spot, Spot | list[Spot]]:
    """Map each result's position to the position of its call.

    If the call is uncertain or missing, the result maps to the list of candidates, which may be
    empty.
    """
    matches: dict[Spot, Spot | list[Spot]] = {}
    waiting = _OpenCalls()
    results: list[tuple[Spot, ToolResult]] = []
    caller = None  # the speaker of the latest calls, if nothing has come since
    for number, message in enumerate(messages):
        if not message:
            continue
        if message.calls or not message.results:
            matches |= waiting.answer(results)
            results = []
            waiting.add(number, message.calls, goes_on=caller == message.speaker)
        caller = message.speaker if message.calls and not message.results else None
        results += (((number, position), result) for position, result in enumerate(message.results))
    return matches | waiting.answer(results)


def has_failed(result: ToolResult, tool: str | None = None) -> bool:
    """Whether a result is no success, by its flag or by what its output says."""
    if result.failed or halt_of(result):
        return True
    is_success = result.failed is False
    return bool(failure_in(result.output, tool or result.name, is_called_a_success=is_success))


def halt_of(result: ToolResult) -> str | None:
    """DECLINED, STOPPED or WAITING if that is why the call has no real result, or else None."""
    return result.halt or halt_in(result.output, is_error=bool(result.failed))


def _precedence(result: ToolResult) -> tuple[bool, bool, bool]:
    """A request for approval is matched before the result that closes its call."""
    return not result.id, not result.approval, not result.name


class _OpenCalls:
    """The calls that await a result.

    Ids get reused, so a result answers the latest message that has a matching call.
    """

    def __init__(self) -> None:
        self._calls: dict[Spot, ToolCall] = {}
        self._groups: dict[object, list[deque[Spot]]] = defaultdict(list)
        self._latest: dict[object, deque[Spot]] = {}

    def add(self, number: int, calls: list[ToolCall], goes_on: bool) -> None:
        """Register a message's calls.

        `goes_on` says that they continue the previous message's reply, since some programs save
        each call of one reply as a message.
        """
        is_reused = any(call.id and (call.id, ...) in self._latest for call in calls)
        groups = self._latest = self._latest if goes_on and not is_reused else {}
        for position, call in enumerate(calls):
            self._calls[number, position] = call
            for key in {(call.id, call.name), (call.id, ...), (..., call.name), (..., ...)}:
                if key not in groups:
                    self._groups[key].append(groups.setdefault(key, deque()))
                groups[key].append((number, position))

    def answer(self, results: list[tuple[Spot, ToolResult]]) -> dict[Spot, Spot | list[Spot]]:
        """Match results that arrived together, starting with those that give an id or a name."""
        alike: dict[object, list[tuple[Spot, ToolResult]]] = defaultdict(list)
        for placed in sorted(results, key=lambda item: _precedence(item[1])):
            alike[placed[1].id, placed[1].name].append(placed)
        matches: dict[Spot, Spot | list[Spot]] = {}
        for rivals in alike.values():
            calls = list(islice(self._open_for(rivals[0][1]), len(rivals) + _MOST_RIVALS))
            if self._is_safe(calls, [result for _, result in rivals]):
                for spot, result in rivals:
                    call = next(self._open_for(result), None)
                    matches[spot] = call or []
                    if call and halt_of(result) != WAITING:  # its real result is yet to come
                        del self._calls[call]
            else:
                matches |= dict.fromkeys((spot for spot, _ in rivals), calls[:_MOST_RIVALS])
                for call in calls:
                    del self._calls[call]
        return matches

    def _is_safe(self, calls: list[Spot], results: list[ToolResult]) -> bool:
        """Whether pairing in order gives each call its true status, whatever the true pairing."""
        kinds = [(self._calls[spot].name, self._calls[spot].input) for spot in calls]
        failures, is_whole = sum(map(has_failed, results)), len(results) == len(calls)
        if not failures or all(kind == kinds[0] for kind in kinds):
            return True
        return is_whole and (failures == len(results) or results[0].in_order)

    def _open_for(self, result: ToolResult) -> Iterator[Spot]:
        id, name = result.id, result.name
        # An id that no call has can only be for a call that has none.
        keys = [(id, name), (id, ...), (None, name)] if id else [(..., name)]
        for key in keys if name else [(id or ..., ...), (None, ...)]:
            groups = self._groups.get(key, [])
            while groups:
                while groups[-1] and groups[-1][0] not in self._calls:
                    groups[-1].popleft()
                if groups[-1]:
                    return (spot for spot in groups[-1] if spot in self._calls)
                groups.pop()
        return iter(())
