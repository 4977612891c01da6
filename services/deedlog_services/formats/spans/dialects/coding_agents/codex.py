"""Reads Codex's log events, and the copies of them that its spans carry without content.

One model call is a series of events with no common id: a request, the end of its stream, and then
its tokens or its error. A sub-agent has a conversation of its own, in its parent's trace.
"""

from collections.abc import Iterator
from dataclasses import replace

from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.dialects.coding_agents import reports
from deedlog_services.formats.spans.dialects.coding_agents.reports import Attributes, CallReport
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import LOGGED, Span
from deedlog_services.formats.tokens import count, under, usage, usage_in
from deedlog_services.formats.tools import mcp_name

NAME = "codex"
_REQUESTS = ("codex.api_request", "codex.websocket_request")
_STREAMS = ("codex.sse_event", "codex.websocket_event")
_OTHERS = ("codex.user_prompt", "codex.agent_response", "codex.tool_result", "codex.tool_decision")
_COMPLETED = "response.completed"
_HALTS = {"denied": DECLINED, "timed": DECLINED, "timedout": DECLINED, "abort": STOPPED}
_ONLY_IN_LOGS = "exit codes, refusals and failed streams, which Codex gives only in its logs"
_TOKEN_SPAN = "handle_responses"


def keeps(event: str, attributes: Attributes, scope: str) -> bool:
    """Whether a log event of this name reports work."""
    if event in _STREAMS:
        return attributes.get("event.kind") == _COMPLETED or bool(attributes.get("error.message"))
    if event in _REQUESTS:  # it also asks for the list of models
        return not str(attributes.get("endpoint")).endswith("models")
    return event in _OTHERS


def wrote(span: Span) -> bool:
    """Whether the span or log record is this program's."""
    if span.get(LOGGED):
        return span.name.startswith("codex.")
    is_named_so = span.scope.lower().startswith("codex") or span.service.lower().startswith("codex")
    is_rust = span.resource.get("telemetry.sdk.language") == "rust"
    return (is_named_so and is_rust) or any(_events(span))


def session_of(span: Span) -> str | None:
    """The id of the conversation, if the span gives it."""
    ids = (
        given.get("conversation.id") for given in (span.attributes, *dict(_events(span)).values())
    )
    return next(filter(None, map(as_name, ids)), None)


def _events(span: Span) -> Iterator[tuple[str, Attributes]]:
    names = ((str(given.get("event.name")), given) for _, given in span.events)
    return ((name, given) for name, given in names if name.startswith("codex."))


def reports_in(span: Span) -> list[CallReport]:
    """What the span or log record says of steps."""
    if span.get(LOGGED):
        return _read_event(span) if keeps(span.name, span.attributes, "") else []
    found = []
    for number, (name, given) in enumerate(_events(span)):
        end = reports.times_in(given, 0)[1] or span.end
        event = replace(span, name=name, start=end, end=end, attributes={**given, LOGGED: True})
        for report in reports_in(event):
            report.span = replace(span, attributes={**span.attributes, **given})
            report.suffix = f"event{number}"
            found.append(report)
    if span.get("aborted") is True and (call := span.named("call_id")):
        said = Reading(Kind.TOOL, span.named("tool_name"), call=call)
        found.append(reports.report(span, said, call).fail(halt=STOPPED))
    if span.name == _TOKEN_SPAN and (
        spent := usage_in(under(span.attributes, "gen_ai.usage."), includes_cache=True)
    ):
        found.append(reports.report(span, Reading(Kind.MODEL, usage=spent)))
    return found


def _read_event(span: Span) -> list[CallReport]:
    if span.name == "codex.user_prompt":
        return [reports.prompt(span, span.get("prompt"))]
    if span.name == "codex.agent_response":
        return [reports.report(span, Reading(Kind.MESSAGE, output=span.get("response")))]
    return [_model_call(span)] if span.name in (*_REQUESTS, *_STREAMS) else _tool_call(span)


def _model_call(span: Span) -> CallReport:
    spent = map(span.get, ("input_token_count", "output_token_count"))  # thinking is counted in
    said = Reading(Kind.MODEL, span.named("model"))
    said.usage = usage(next(spent), next(spent), cached=span.get("cached_token_count"))
    found = reports.report(span, said)
    found.is_unfinished = span.name in _REQUESTS
    found.start = found.start if found.is_unfinished else found.end
    status = count(span.get("http.response.status_code")) or 0
    if (error := span.get("error.message")) or status >= 400:
        kind = member(parsed(error), "response", "error") or member(parsed(error))
        found.fail(error, status if status >= 400 else kind.get("code"))
    return found


def _tool_call(span: Span) -> list[CallReport]:
    server = span.named("mcp_server")
    tool = mcp_name(
        span.get("tool_namespace") or (server and f"mcp__{server}"), span.get("tool_name")
    )
    said = Reading(Kind.TOOL, tool, call=span.named("call_id"))
    said.input, said.output = parsed(span.get("arguments")), span.get("output")
    found = reports.report(span, said, said.call)
    if span.name == "codex.tool_result":
        said.failed = reports.is_false(span.get("success"))
        if not said.failed:  # `success` says only that the command could be started
            found.read_result()
        return [found]
    found.is_unfinished = found.is_aside = True
    if halt := _HALTS.get((decision := str(span.get("decision")).lower()).partition("_")[0]):
        found.fail(f"The call was not allowed; the decision is {decision}.", halt=halt)
    return [found, reports.wait(found)] if str(span.get("source")).lower() == "user" else [found]


def steps_in(found: list[CallReport], spans: list[Span]) -> list[list[CallReport]]:
    """Group the reports of each step. Where there are logs, spans add only to their tool calls."""
    if any(report.is_logged for report in found):
        found = [report for report in found if report.is_logged or report.said.kind is Kind.TOOL]
    elif found:
        found[0].said.hides_work, found[0].said.lacks = True, _ONLY_IN_LOGS
    conversations = _conversations(found, spans)
    children = (given.get("child_thread_id") for span in spans for _, given in _events(span))
    helpers = dict.fromkeys(filter(None, map(as_name, children)), "subagent")
    helpers |= _helpers(found, conversations)
    for report in found:
        if helper := helpers.get(conversations[report] or ""):
            # Its parent wrote the prompt.
            report.said.agent = None if report.said.is_person else helper
            report.said.is_person = report.said.goal = None
    others = reports.by_key(report for report in found if report.said.kind is not Kind.MODEL)
    return [*_model_calls(found, conversations), *others]


def _model_calls(
    found: list[CallReport], conversations: dict[CallReport, str | None]
) -> list[list[CallReport]]:
    calls: list[list[CallReport]] = []
    latest: dict[str | None, list[CallReport]] = {}
    events = [report for report in found if report.said.kind is Kind.MODEL]
    if any(report.said.usage and report.event in _STREAMS for report in events):
        events = [
            report for report in events if report.event != _TOKEN_SPAN
        ]  # these repeat the tokens
    for event in sorted(events, key=lambda event: (event.end, event.span.index)):
        call = latest.get(conversations[event])
        if not (call and _continues(call[-1], event)):
            calls.append(call := [])
            latest[conversations[event]] = call
        call.append(event)
    return calls


def _continues(last: CallReport, event: CallReport) -> bool:
    """Whether an event belongs to the same model call as the one before it."""
    if event.event in _REQUESTS or last.said.usage:
        return False
    if last.said.failed:  # a stream's failure is reported again as its end
        is_end = event.span.get("event.kind") == _COMPLETED and bool(event.said.failed)
        return is_end and last.event in _STREAMS and last.span.get("event.kind") != _COMPLETED
    return last.event in _REQUESTS or bool(event.said.usage or event.said.failed)


def _conversations(found: list[CallReport], spans: list[Span]) -> dict[CallReport, str | None]:
    """Each report's conversation. A span may leave that to a span above it."""
    by_id = {(span.trace, span.id): span for span in spans}

    def conversation(span: Span | None) -> str | None:
        for _ in range(32):
            if span is None:
                break
            if id := session_of(span):
                return id
            span = by_id.get((span.trace, span.parent or ""))
        return None

    stated = {report: conversation(report.span) for report in found}
    known = set(filter(None, stated.values()))
    only = known.pop() if len(known) == 1 else None
    return {report: id or only for report, id in stated.items()}


def _helpers(
    found: list[CallReport], conversations: dict[CallReport, str | None]
) -> dict[str, str]:
    """The name of each sub-agent, by its conversation."""
    names: dict[str, str] = {}
    for report in found:
        conversation = conversations[report] or "?"
        name, started = report.span.named("agent_name"), member(parsed(report.said.output))
        if name and name != "/root":
            names[conversation] = name
        elif report.span.get("agent.type") == "subagent":
            names.setdefault(conversation, "subagent")
        if report.said.name == "spawn_agent" and (id := as_name(started.get("agent_id"))):
            names[id] = as_name(started.get("nickname")) or "subagent"
    return names
