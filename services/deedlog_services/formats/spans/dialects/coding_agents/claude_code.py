"""Reads Claude Code's log events and spans.

A tool call has up to three spans (the call, its permission check and its execution) and two log
records, which share its `tool_use_id`. A model call's span and records share its `request_id`.
"""

from dataclasses import replace
from itertools import filterfalse
from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.messages.message import REFUSAL, member
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.dialects.coding_agents import reports
from deedlog_services.formats.spans.dialects.coding_agents.reports import Attributes, CallReport
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.tokens import count, usage
from deedlog_services.formats.tools import mcp_name

NAME = "claude-code"
_PREFIX = "claude_code."
_AGENTS_OWN = ("repl_main_thread", "sdk", "main", "agent", "subagent")  # purposes of model calls
_OF_MODELS = ("llm_request", "api_request", "api_error", "api_refusal", "assistant_response")
_OF_TOOLS = ("tool", "tool.execution", "tool.blocked_on_user", "tool_result", "tool_decision")


def keeps(event: str, attributes: Attributes, scope: str) -> bool:
    """Whether a log event of this name reports work."""
    name = event.removeprefix(_PREFIX)
    return event.startswith(_PREFIX) and name in ("user_prompt", *_OF_MODELS, *_OF_TOOLS)


def wrote(span: Span) -> bool:
    """Whether the span or log record is this program's."""
    return span.name.startswith(_PREFIX)


def session_of(span: Span) -> str | None:
    """The id of the session, if the span gives it."""
    return span.named("session.id")


def reports_in(span: Span) -> list[CallReport]:
    """What the span or log record says of steps."""
    name = span.name.removeprefix(_PREFIX)
    if name in ("user_prompt", "interaction"):
        return [reports.prompt(span, span.get("prompt", "user_prompt"))]
    if name in _OF_MODELS:
        return [_model_call(span, name)]
    return _tool_call(span, name) if name in _OF_TOOLS else []


def steps_in(found: list[CallReport], spans: list[Span]) -> list[list[CallReport]]:
    """Group the reports of each step. Older releases give spans and decisions no ids."""
    calls = {
        (report.span.trace, report.span.id): report
        for report in found
        if report.event == f"{_PREFIX}tool"
    }
    parts: dict[CallReport, list[CallReport]] = {call: [] for call in calls.values()}
    rest = []
    for report in found:
        call = calls.get((report.span.trace, report.span.parent or ""))
        if call and report.said.kind is Kind.TOOL and report.event.startswith(f"{_PREFIX}tool."):
            report.said.name, report.said.agent = call.said.name, call.said.agent
            if report.said.paused:  # the wait comes before the call, and is no part of it
                report.span, report.suffix = replace(report.span, parent=call.span.parent), ""
                call.start = min(report.end, call.end)
            else:
                report.is_aside = True
                parts[call].append(report)
                continue
        rest.append(report)
    groups = [
        [*group, *(part for report in group for part in parts.get(report, ()))]
        for group in reports.by_key(rest)
    ]
    calls_only = [group for group in groups if not (_is_remark(group) or _is_lone_decision(group))]
    # A decision without an id adds something only if it is a refusal that nothing else reports.
    refusals = [group for group in groups if _is_lone_decision(group) and _is_halted(group)]
    halted = [*filter(_is_halted, calls_only), *refusals]
    halted = reports.by_time(halted, _is_lone_decision, reports.SECOND)
    others = filterfalse(_is_halted, calls_only)
    steps = reports.by_time([*others, *halted], _is_only_logged, reports.SECOND)
    for group in filter(_is_remark, groups):
        if not any(report.said.failed for report in group):
            group[0].said.kind = Kind.MESSAGE
        steps.append(group)
    return steps


def _is_lone_decision(group: list[CallReport]) -> bool:
    return group[0].event.endswith("tool_decision") and not (group[0].key or group[0].said.paused)


def _is_halted(group: list[CallReport]) -> bool:
    return any(report.said.halt for report in group)


def _is_remark(group: list[CallReport]) -> bool:
    """Whether these are an answer or a refusal that no id ties to a model call."""
    return all(report.is_aside and report.said.kind is Kind.MODEL for report in group)


def _is_only_logged(group: list[CallReport]) -> bool:
    return all(report.is_logged for report in group)


def _agent(span: Span) -> str | None:
    """A sub-agent has the name that a session's file gives it, if its id is known."""
    return (id := span.named("agent_id")) and f"subagent-{id[:64]}"


def _model_call(span: Span, name: str) -> CallReport:
    fresh, read, written = (
        count(span.get(f"{part}_tokens")) for part in ("input", "cache_read", "cache_creation")
    )
    tokens_in = None if fresh is None else fresh + (read or 0) + (written or 0)
    said = Reading(Kind.MODEL, span.named("model"), _agent(span))
    said.usage = usage(tokens_in, span.get("output_tokens"), span.get("cost_usd"), read)
    purpose = span.named("query_source", "query_source_safe")
    said.is_housekeeping = not purpose.startswith(_AGENTS_OWN) if purpose else None
    said.output = span.get("response", "response.model_output")
    found = reports.report(span, said, span.named("request_id"))
    found.is_aside = name in ("api_refusal", "assistant_response")
    if name == "api_refusal" or span.get("stop_reason") == "refusal":
        found.fail(span.get("category"), REFUSAL)
    elif name == "api_error" or span.is_error or reports.is_false(span.get("success")):
        kind = span.get("error.type", "error_type", "status_code")
        found.fail(span.get("error") or span.message, kind)
    return found


def _tool_call(span: Span, name: str) -> list[CallReport]:
    details = member(parsed(span.get("tool_parameters")))
    tool = span.named("tool_name", "gen_ai.tool.name")
    if details.get("mcp_tool_name"):  # the record itself calls every such tool `mcp_tool`
        server = details.get("mcp_server_name")
        tool = mcp_name(server and f"mcp__{server}", details["mcp_tool_name"])
    said = Reading(Kind.TOOL, tool, _agent(span), call=span.named("tool_use_id"))
    said.input = parsed(span.get("tool_input")) or details or _arguments(span)
    said.output = next(
        (_output(given) for event, given in span.events if event == "tool.output"), None
    )
    found = reports.report(span, said, said.call)
    decision = span.get("decision", "decision_type")
    source = str(span.get("source", "decision_source"))
    if decision == "reject":
        halt = STOPPED if source == "user_abort" else DECLINED
        found.fail(f"The call was not allowed; the decision's source is {source}.", halt=halt)
    elif span.is_error or reports.is_false(span.get("success")):
        kind = span.get("error_type", "error_class", "error.type")
        found.fail(span.get("error") or span.message, kind)
    elif span.get("success") is not None:
        said.failed = False
    if name not in ("tool_decision", "tool.blocked_on_user"):
        return [found]
    found.is_unfinished = found.is_aside = True
    # A standing answer, `user_permanent`, is also given as the source of the calls that follow it.
    was_asked = source in ("user_temporary", "user_reject", "user_abort") or (
        source == "user_permanent" and found.end - found.start > reports.SECOND
    )
    return [found, reports.wait(found)] if was_asked else [found]


def _arguments(span: Span) -> dict[str, Any] | None:
    """The few arguments that a span has."""
    keys = {"command": "full_command", "file_path": "file_path", "subagent_type": "subagent_type"}
    given = {name: span.get(key) for name, key in keys.items() if span.get(key)}
    return None if span.get(LOGGED) else given or None


def _output(event: Attributes) -> Any:
    return event.get("output", event.get("content", dict(event)))
