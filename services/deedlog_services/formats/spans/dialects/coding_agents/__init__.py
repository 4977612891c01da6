"""Reads the telemetry of Claude Code, Codex and Gemini CLI, with one module for each.

These programs report a step several times over: in log records, in spans, or in both. So a module
turns each span or record into reports, and then says which reports are of one step. `merged` makes
one span of each step, and leaves the rest as plumbing. A session's id joins its logs and its traces
in report run.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from types import ModuleType

from deedlog_services.formats.spans.dialects.coding_agents import claude_code, codex, gemini_cli
from deedlog_services.formats.spans.dialects.coding_agents.reports import Attributes, as_span
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span

_PROGRAMS: tuple[ModuleType, ...] = (claude_code, codex, gemini_cli)
_DELEGATING_TOOLS = ("Agent", "Task", "invoke_agent", "delegate_to_agent")


def keeps(event: str, attributes: Attributes, scope: str) -> bool:
    """Whether a log event of this name is one of these programs' and reports work."""
    return any(program.keeps(event, attributes, scope) for program in _PROGRAMS)


def read(span: Span) -> Reading | None:
    """Read a span that `merged` made. Of another, say only its session and whether it is work."""
    if span.joint_reading or not (program := _writer(span)):
        return span.joint_reading
    kind = next((found.said.kind for found in program.reports_in(span)), Kind.PLUMBING)
    session = program.session_of(span)
    return Reading(kind, run=session and f"{program.NAME} {session}", is_known=True)


def merged(spans: list[Span]) -> list[Span]:
    """The spans of one run, with those of these programs replaced by one for each step."""
    by_writer: dict[ModuleType, list[Span]] = defaultdict(list)
    result: list[Span] = []
    for span in spans:
        (by_writer[program] if (program := _writer(span)) else result).append(span)
    for program, own in by_writer.items():
        own.sort(key=lambda span: (span.end, span.index))
        agent = program.NAME if own[0].service.startswith("unknown_service") else own[0].service
        found = [report for span in own for report in program.reports_in(span)]
        steps = [as_span(group, agent) for group in program.steps_in(found, own)]
        taken = {(step.trace, step.id) for step in steps}
        rest = (span for span in own if not (span.get(LOGGED) or (span.trace, span.id) in taken))
        result += (replace(span, joint_reading=Reading(Kind.PLUMBING)) for span in rest)
        result += _nested(steps, agent)
    return result


def _writer(span: Span) -> ModuleType | None:
    return next((program for program in _PROGRAMS if program.wrote(span)), None)


def _nested(steps: list[Span], main_agent: str) -> list[Span]:
    """Put each logged step of a sub-agent inside the call that started it, if only one can have."""

    def is_delegating(step: Span) -> bool:
        said = step.joint_reading
        return bool(said and said.kind is Kind.TOOL and said.name in _DELEGATING_TOOLS)

    calls = sorted(filter(is_delegating, steps), key=lambda call: call.end)
    placed = []
    for step in steps:
        said, first = step.joint_reading, bisect_left(calls, step.end, key=lambda call: call.end)
        is_helpers = said and said.agent != main_agent and not (said.is_person or step.parent)
        nearby = calls[first : first + 32] if is_helpers else []
        around = [call for call in nearby if call is not step and call.start <= step.end]
        is_sure = len(around) == 1 and around[0].trace == step.trace
        placed.append(replace(step, parent=around[0].id) if is_sure else step)
    return placed
