"""What a span or a log record says of a step, and how several such reports become one step."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import as_text, command_failure_in, failure_in
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.tokens import amount

Attributes = Mapping[str, Any]
SECOND = 10**9
_CLOCKS_DIFFER = SECOND // 100  # those of logs and of spans, in one process
_MAX_RIVALS = 64
_MESSAGES = ("gen_ai.input.messages", "gen_ai.output.messages")


@dataclass(eq=False)
class CallReport:
    """One account of a step. `said.agent` is None for the session's main agent."""

    span: Span  # that gives it
    said: Reading
    start: int
    end: int
    event: str  # the name of the log event or of the span
    key: str | None = None  # an id that every report of the step has
    suffix: str = ""  # keeps it apart from the span's own report, if it is another
    error: str = ""
    error_type: str | None = None
    is_unfinished: bool = False  # it shows only that the call began
    is_aside: bool = False  # it adds to another report, and its times are not the step's

    @property
    def is_logged(self) -> bool:
        return bool(self.span.get(LOGGED))

    def fail(
        self, error: Any = None, error_type: Any = None, halt: str | None = None
    ) -> "CallReport":
        """Mark the step as failed, or as declined or stopped, and return this report."""
        self.said.failed, self.said.halt = True, halt
        self.error, self.error_type = as_text(error), as_name(error_type, 100)
        return self

    def read_result(self) -> None:
        """Mark a call that its program calls a success as failed, if its result shows that."""
        said = self.said
        shown = failure_in(said.output, said.name, is_called_a_success=True)
        said.failed = bool(shown)
        if shown == "guessed" and not command_failure_in(said.output):
            said.is_failure_guessed = True


def report(span: Span, said: Reading, key: str | None = None) -> CallReport:
    """A span's own report. A log record is written at the end, and says how long the step took."""
    if not span.get(LOGGED):
        return CallReport(span, said, span.start, span.end, span.name, key)
    return CallReport(span, said, *times_in(span.attributes, span.end), span.name, key)


def times_in(attributes: Attributes, end: int) -> tuple[int, int]:
    """The start and end of the step that an event reports. Its own stamp serves if `end` is 0."""
    with contextlib.suppress(ValueError, OverflowError):
        stamp = attributes.get("event.timestamp")
        end = end or round(datetime.fromisoformat(str(stamp)).timestamp() * 1000) * 10**6
    duration = min(amount(attributes.get("duration_ms")) or 0, 1e12)
    return max(end - round(duration * 10**6), 0), max(end, 0)


def prompt(span: Span, text: Any, key: str | None = None) -> CallReport:
    """The report of what the person asked, at the start of `span`."""
    text = text if isinstance(text, str) else None
    said = Reading(Kind.MESSAGE, agent="user", is_person=True, goal=text, output=text)
    found = report(span, said, key)
    return found if found.is_logged else replace(found, end=found.start, suffix="prompt")


def wait(call: CallReport) -> CallReport:
    """The report that a call waited until a person answered."""
    said = Reading(Kind.TOOL, call.said.name, call.said.agent, paused=True)
    key = call.key and f"wait {call.key}"
    return CallReport(call.span, said, call.start, call.end, call.event, key, "wait")


def is_false(value: Any) -> bool:
    """Whether a flag is false. These programs write some flags as text."""
    return str(value).lower() == "false"


def by_key(reports: Iterable[CallReport]) -> list[list[CallReport]]:
    """Group the reports that share a key. One with no key stays alone."""
    groups: dict[object, list[CallReport]] = defaultdict(list)
    for found in reports:
        groups[(found.said.kind, found.key) if found.key else found].append(found)
    return list(groups.values())


def by_time(
    groups: list[list[CallReport]], is_guest: Callable[[list[CallReport]], bool], slack: int
) -> list[list[CallReport]]:
    """Join each guest to the first other group that says the same at about that time.

    This pairs the reports that share no id. No group takes two guests, and one with no match stays.
    `slack` is how long after a step's end its guest may begin, in nanoseconds.
    """
    hosts: dict[Hashable, deque[tuple[list[CallReport], Reading]]] = defaultdict(deque)
    guests, joined = [], []
    for group in sorted(groups, key=lambda group: group[0].end):
        if is_guest(group):
            guests.append(group)
        else:
            joined.append(group)
            hosts[_signature(said := _joint_reading(group))].append((group, said))
    for guest in guests:
        waiting = hosts[_signature(said := _joint_reading(guest))]
        while waiting and waiting[0][0][0].end < guest[0].start - slack:
            waiting.popleft()
        for place, (host, known) in enumerate(islice(waiting, _MAX_RIVALS)):
            is_in_time = host[0].start <= guest[0].end + _CLOCKS_DIFFER
            if is_in_time and not (host[0].key and guest[0].key) and _may_be_one(known, said):
                host.extend(guest)
                del waiting[place]
                break
        else:
            joined.append(guest)
    return joined


def _signature(said: Reading) -> Hashable:
    return said.kind, said.name if said.kind is Kind.TOOL else None, bool(said.paused)


def _may_be_one(host: Reading, guest: Reading) -> bool:
    """Whether nothing in two readings shows that they are of different steps."""
    if host.kind is Kind.MODEL:
        tokens = [said.usage.get("input_tokens") for said in (host, guest)]
        if all(tokens):
            return tokens[0] == tokens[1]
        return not any(tokens) or not (guest if tokens[0] else host).failed
    if guest.halt == DECLINED and host.failed is False:  # the host ran
        return False
    if not (isinstance(host.input, dict) and isinstance(guest.input, dict)):
        return True
    return all(host.input[key] == guest.input[key] for key in host.input.keys() & guest.input)


def _joint_reading(group: list[CallReport]) -> Reading:
    """Merge what the reports say. Log records come first, since they say more than spans."""
    first, *others = sorted(group, key=lambda found: (found.is_unfinished, not found.is_logged))
    said = copy(first.said)
    for other in others:
        said.fill(other.said)
    said.failed = any(found.said.failed for found in group) or said.failed
    return said


def as_span(group: list[CallReport], agent: str) -> Span:
    """One span for a step, which names the records of all its reports. `agent` is the main one."""
    said = _joint_reading(group)
    said.agent, said.is_in_session = said.agent or agent, True
    timed = [found for found in group if not found.is_aside] or group
    timed = [found for found in timed if not found.is_logged] or timed
    host = timed[0]
    attributes = {key: value for found in group for key, value in found.span.attributes.items()}
    for key in _MESSAGES if said.kind is not Kind.MODEL else ():
        attributes.pop(key, None)  # no other dialect is to take them for a call's arguments
    errors = sorted(group, key=lambda found: not found.is_logged)
    attributes["error.type"] = next(filter(None, (found.error_type for found in errors)), None)
    attributes[LOGGED] = host.is_logged
    is_beside = host.is_logged or not host.suffix
    return replace(
        host.span,
        id=f"{host.span.id}-{host.suffix}" if host.suffix else host.span.id,
        parent=host.span.parent if is_beside else host.span.id,
        start=min(found.start for found in timed),
        end=max(found.end for found in timed),
        is_error=bool(said.failed),
        message=next(filter(None, (found.error for found in errors)), ""),
        attributes=attributes,
        events=() if host.suffix else host.span.events,
        dropped=host.span.dropped
        + (not said.failed and all(found.is_unfinished for found in group)),
        logs=tuple({found.span.index for found in group} - {host.span.index}),
        joint_reading=said,
    )
