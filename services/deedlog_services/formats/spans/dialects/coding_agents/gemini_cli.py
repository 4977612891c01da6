"""Reads Gemini CLI's log events and spans.

A model call has a span and two log records, one of them under OpenTelemetry's name, and a tool
call has a span and a record. They share no id, so they are paired by what they say and when.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.messages.message import REFUSAL, Fields, member, objects
from deedlog_services.formats.messages.programs.gemini_cli import GENERATED_PREFIXES, results_of
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import (
    as_list,
    as_text,
    exit_code_in,
    parsed,
)
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.dialects.coding_agents import reports
from deedlog_services.formats.spans.dialects.coding_agents.reports import Attributes, CallReport
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.tokens import usage_in

NAME = "gemini-cli"
DETAILS = "gen_ai.client.inference.operation.details"
_REPLIES = ("gemini_cli.api_response", "gemini_cli.api_error")
_AGENT_START = "gemini_cli.agent.start"
_KEPT = ("gemini_cli.user_prompt", "gemini_cli.tool_call", _AGENT_START, *_REPLIES)
_OPERATIONS = ("llm_call", "tool_call", "schedule_tool_calls", "agent_call", "user_prompt")
_TOKENS = {
    "input_tokens": ("input_token_count", "gen_ai.usage.input_tokens"),
    "output_tokens": ("output_token_count", "gen_ai.usage.output_tokens"),
    "cached_tokens": ("cached_content_token_count",),
    "thoughts_token_count": ("thoughts_token_count",),
    "total_tokens": ("total_token_count",),
}
_BLOCKED = ("content_filter", "SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "RECITATION", "SPII")
_STATUS = re.compile(r'\{"status":"(\w+)"')  # of a call whose record is cut short


def keeps(event: str, attributes: Attributes, scope: str) -> bool:
    """Whether a log event of this name reports work."""
    return event in _KEPT or (event == DETAILS and scope == NAME and "session.id" in attributes)


def wrote(span: Span) -> bool:
    """Whether the span or log record is this program's."""
    if span.get(LOGGED):
        return span.name.startswith("gemini_cli.") or keeps(span.name, span.attributes, span.scope)
    is_named_so = NAME in (span.scope, span.get("gen_ai.agent.name"))
    return is_named_so and _operation(span) in (*_OPERATIONS, "system_prompt")


def session_of(span: Span) -> str | None:
    """The id of the session, if the span gives it."""
    return span.named("session.id", "gen_ai.conversation.id")


def _operation(span: Span) -> str:
    return span.name if span.get(LOGGED) else span.named("gen_ai.operation.name") or span.name


def reports_in(span: Span) -> list[CallReport]:
    """What the span or log record says of steps."""
    given, made = (parsed(span.get(f"gen_ai.{side}.messages")) for side in ("input", "output"))
    match _operation(span):
        case "gemini_cli.user_prompt":
            return [reports.prompt(span, span.get("prompt"))]
        case "user_prompt":
            parts = (member(part).get("text", part) for part in as_list(given))
            return [reports.prompt(span, "".join(map(as_text, parts)) or None)]
        case "gemini_cli.tool_call":
            return [_logged_call(span)]
        case "tool_call":
            stated = {
                "name": span.get("gen_ai.tool.name"),
                "callId": span.get("gen_ai.tool.call_id"),
            }
            cut = _STATUS.match(made) if isinstance(made, str) else None
            call = member(made) | ({"status": cut[1]} if cut else {})
            return [_traced_call(span, call | {"request": stated | member(given)})]
        case "schedule_tool_calls":  # it also lists the calls that never ran
            calls = objects(made) or [{"request": request} for request in objects(given)]
            listed = (_traced_call(span, call) for call in calls)
            return [
                replace(report, suffix=f"call{n}", is_aside=True) for n, report in enumerate(listed)
            ]
        case name if name in ("llm_call", DETAILS, *_REPLIES):
            return [_model_call(span, given, made)]
    return []


def _model_call(span: Span, given: Any, made: Any) -> CallReport:
    said = Reading(Kind.MODEL, span.named("model", "model_name", "gen_ai.request.model"))
    said.usage = usage_in({name: span.get(*keys) for name, keys in _TOKENS.items()})
    said.is_housekeeping = str(span.get("role")).startswith("utility") or None
    said.input, said.goal = given, _question(given)
    text = parsed(span.get("response_text"))
    replies = [
        member(reply, "content")
        for chunk in as_list(text)
        for reply in objects(member(chunk).get("candidates"))
    ]
    said.output = _as_one_reply(replies or objects(made)) or (
        text if isinstance(text, str) else None
    )
    found = reports.report(span, said)
    found.is_aside = span.name == DETAILS
    reasons = as_list(parsed(span.get("finish_reasons", "gen_ai.response.finish_reasons")))
    if span.name.endswith("api_error") or span.is_error:
        kind = span.get("error.type", "error_type")
        found.fail(span.get("error", "error.message") or span.message, kind)
    elif any(reason in _BLOCKED for reason in reasons):
        found.fail(error_type=REFUSAL)
    return found


def _as_one_reply(pieces: list[Fields]) -> list[Fields]:
    """Join the pieces in which a reply was streamed."""
    parts: list[Fields] = []
    for part in (part for piece in pieces for part in objects(piece.get("parts"))):
        if parts and part.keys() == parts[-1].keys() == {"text"}:
            parts[-1] = {"text": as_text(parts[-1]["text"]) + as_text(part["text"])}
        else:
            parts.append(part)
    return [{"role": "model", "parts": parts}] if parts else []


def _question(prompt: Any) -> str | None:
    """The person's request, which follows the context that the program gives in the user's name."""
    asked = (message for message in objects(prompt)[:4] if message.get("role") == "user")
    parts = (part for message in asked for part in objects(message.get("parts")))
    texts = (chat.question({"role": "user", "parts": [part]}) for part in parts)
    return next((text for text in texts if text and not text.startswith(GENERATED_PREFIXES)), None)


def _logged_call(span: Span) -> CallReport:
    said = Reading(Kind.TOOL, span.named("function_name"), input=parsed(span.get("function_args")))
    found = reports.report(span, said)
    error, kind = span.get("error", "error.message"), span.get("error_type", "error.type")
    if span.get("decision") == "reject" or kind == "policy_violation":
        return found.fail(error, halt=DECLINED)
    if reports.is_false(span.get("success")):
        said.is_failure_guessed = not (error or kind)  # only a cancelled call has no error
        return found.fail(error, kind, STOPPED if said.is_failure_guessed else None)
    if code := exit_code_in(span.get("metadata")):
        return found.fail(f"Exit code: {code}", "exit code")
    said.failed = False
    return found


def _traced_call(span: Span, call: Fields) -> CallReport:
    request, response = member(call, "request"), member(call, "response")
    said = Reading(Kind.TOOL, as_name(request.get("name")), input=request.get("args"))
    found = reports.report(span, said, id := as_name(request.get("callId")))
    record = {"id": id, "status": call.get("status"), "result": response.get("responseParts")}
    result = next(results_of(record), None)
    said.output = result and result.output
    found.is_unfinished = result is None and not span.is_error
    if response.get("errorType") == "policy_violation":
        found.fail(said.output, halt=DECLINED)
    elif result and result.failed:
        found.fail(said.output, response.get("errorType"), result.halt)
    elif span.is_error and _operation(span) == "tool_call":
        found.fail(span.message)
    else:
        found.read_result()
    return found


def steps_in(found: list[CallReport], spans: list[Span]) -> list[list[CallReport]]:
    """Group the reports of each step."""
    helpers = dict(_helpers(spans))
    for report in found:
        prompt_id = report.span.named("prompt_id") or ""
        places = (prompt_id.partition("#")[0], report.span.id)
        report.said.agent = report.said.agent or next(filter(None, map(helpers.get, places)), None)
        if report.said.agent and not report.said.is_person:
            report.said.goal = None
    groups = reports.by_key(sorted(found, key=lambda report: report.is_aside))
    details = [group for group in groups if group[0].event == DETAILS]
    groups = [group for group in groups if group[0].event != DETAILS]
    groups = reports.by_time(groups, _is_logged_of(Kind.TOOL), 600 * reports.SECOND)
    groups = reports.by_time(groups, _is_logged_of(Kind.MODEL, Kind.MESSAGE), reports.SECOND)
    # The details are also logged without a reply: when a request is sent, and when it fails.
    replies = [group for group in details if group[0].said.usage or group[0].said.output]
    groups = reports.by_time([*groups, *replies], _is_only_details, reports.SECOND)
    failed = [group for group in groups if _lacks_details(group)]
    bare = [group for group in details if not (group[0].said.usage or group[0].said.output)]
    reports.by_time([*failed, *bare], _is_only_details, reports.SECOND // 10)
    return groups


def _is_only_details(group: list[CallReport]) -> bool:
    return group[0].event == DETAILS


def _lacks_details(group: list[CallReport]) -> bool:
    events = {report.event for report in group}
    return "gemini_cli.api_error" in events and DETAILS not in events


def _is_logged_of(*kinds: Kind) -> Callable[[list[CallReport]], bool]:
    return lambda group: group[0].is_logged and group[0].said.kind in kinds


def _helpers(spans: list[Span]) -> Iterator[tuple[str, str]]:
    """Yield sub-agents' names, each with the agent's id or with the id of a span of its work."""
    inside: dict[str | None, str] = {}
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.name == _AGENT_START:
            yield span.named("agent_id") or "?", span.named("agent_name") or "subagent"
        elif _operation(span) == "agent_call":
            asked = member(parsed(span.get("gen_ai.input.messages"))).get("agent_name")
            stated = span.named("gen_ai.agent.name")
            inside[span.id] = as_name(asked) or (stated if stated != NAME else None) or "subagent"
        elif span.parent in inside:
            inside[span.id] = inside[span.parent]
            yield span.id, inside[span.id]
