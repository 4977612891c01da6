"""Small OTLP traces, and the bridge's logic on a log in memory."""

import base64
import copy
import json
import secrets
from itertools import count

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from deedlog.format.statements import parse_submission
from deedlog.log import Selection
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.bridge.assembly import events_for, with_neighbours
from deedlog_services.formats.spans import otlp
from deedlog_services.grouping.runs import RunGrouper
from deedlog_services.importer.memory import ScratchLedger

NOON = 1_780_000_000 * 10**9
OPERATION = "gen_ai.operation.name"


def value(given):
    match given:
        case bool():
            return {"boolValue": given}
        case int():
            return {"intValue": str(given)}
        case float():
            return {"doubleValue": given}
        case tuple():
            return {"arrayValue": {"values": [value(each) for each in given]}}
    return {"stringValue": given if isinstance(given, str) else json.dumps(given)}


def attributes(given):
    return [{"key": key, "value": value(each)} for key, each in given.items() if each is not None]


class Trace:
    """Times are in milliseconds. Each method returns the span, to be another's `parent`."""

    def __init__(self, resource=None, scope="test"):
        self.id = secrets.token_hex(16)
        self.spans = []
        self._resource = {"attributes": attributes({"service.name": "app"} | (resource or {}))}
        self._scope = scope
        self._ids = count(1)

    def span(self, name, start, end, parent=None, attrs=None, error=None, scope=None, **fields):
        span = {
            "traceId": self.id,
            "spanId": f"{next(self._ids):016x}",
            "parentSpanId": inner(parent)["spanId"] if parent else "",
            "name": name,
            "startTimeUnixNano": str(NOON + start * 10**6),
            "endTimeUnixNano": str(NOON + end * 10**6),
            "attributes": attributes(attrs or {}),
            "status": {"code": 2, "message": error} if error else {},
        }
        scoped = {"scope": {"name": scope or self._scope}, "spans": [span | fields]}
        self.spans.append({"resource": self._resource, "scopeSpans": [scoped]})
        return self.spans[-1]

    def _operation(self, operation, key, name, start, end, parent, attrs, more):
        said = {OPERATION: operation, key: name} | (attrs or {})
        return self.span(f"{operation} {name}", start, end, parent, said, **more)

    def workflow(self, name, start, end, parent=None, attrs=None, **more):
        key = "gen_ai.workflow.name"
        return self._operation("invoke_workflow", key, name, start, end, parent, attrs, more)

    def agent(self, name, start, end, parent=None, attrs=None, **more):
        key = "gen_ai.agent.name"
        return self._operation("invoke_agent", key, name, start, end, parent, attrs, more)

    def tool(self, name, start, end, parent=None, attrs=None, **more):
        key = "gen_ai.tool.name"
        return self._operation("execute_tool", key, name, start, end, parent, attrs, more)

    def model(self, start, end, parent=None, attrs=None, tokens=10, **more):
        attrs = {"gen_ai.usage.input_tokens": tokens} | (attrs or {})
        return self._operation("chat", "gen_ai.request.model", "m", start, end, parent, attrs, more)


def refund(conversation=None, at=0, **options):
    """Triage looks up and transfers; billing's first refund fails."""
    trace = Trace(**options)
    asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Refund 17"}]
    said = {"gen_ai.conversation.id": conversation, "gen_ai.input.messages": asked}
    root = trace.workflow("support", at, at + 100, attrs=said)
    triage = trace.agent("triage", at + 1, at + 40, root)
    trace.model(at + 2, at + 5, trace.model(at + 2, at + 6, triage))
    trace.tool("lookup", at + 10, at + 20, triage, {"gen_ai.tool.call.result": "a kettle"})
    trace.tool("transfer_to_billing", at + 30, at + 35, triage)
    billing = trace.agent("billing", at + 50, at + 90, root)
    order = {"gen_ai.tool.call.arguments": {"order": 17}}
    trace.tool("refund", at + 55, at + 60, billing, order, error="TimeoutError: no bank")
    trace.span(
        "POST /bank", at + 66, at + 69, trace.tool("refund", at + 65, at + 70, billing, order)
    )
    return trace


REFUND = [
    ("model", "triage", "m"),
    ("tool", "triage", "lookup"),
    ("delegation", "triage", "transfer"),
    ("tool", "billing", "refund"),
    ("tool", "billing", "refund"),
]


def inner(entry):
    return entry["scopeSpans"][0]["spans"][0]


def request(spans):
    return {"resourceSpans": list(spans)}


def protobuf(spans):
    spans = copy.deepcopy(list(spans))
    for span in map(inner, spans):
        for key in ("traceId", "spanId", "parentSpanId"):
            span[key] = base64.b64encode(bytes.fromhex(span.get(key, ""))).decode()
    return ParseDict(request(spans), ExportTraceServiceRequest()).SerializeToString()


def outline(episode):
    return [(step.event.type, step.event.agent, step.event.name) for step in episode.steps]


class Bench:
    def __init__(self, *batches, roster=None):
        self.scratch, self.runs, self.roster = ScratchLedger(), RunGrouper(), roster or {}
        self.log = self.scratch.log
        self._read = 0
        for spans in batches:
            self.send(spans)

    def send(self, spans, keep=None, source="http"):
        """Record spans and publish what they make; with `keep`, crash after so many events."""
        for span in spans:
            self.scratch.append(parse_submission(otlp.span_event(span)), source)
        self._catch_up()
        while waiting := self.runs.waiting():
            run = self.runs.run_of(next(iter(waiting)))
            self._publish(run, keep)
            if keep is not None:
                return
            for neighbour in with_neighbours(run, self.runs):
                self._publish(neighbour, None)
            self.runs.settle(run.traces)

    def rebuild(self):
        self.runs, self._read = RunGrouper(), 0
        self.send([])

    @property
    def episodes(self):
        episodes = Episodes(self.log)
        return [episodes.get(name) for name in episodes.names()]

    @property
    def episode(self):
        [episode] = self.episodes
        return episode

    def _publish(self, run, keep):
        for event in events_for(run, self.runs, self.log, self.roster)[:keep]:
            assert self.scratch.append(parse_submission(event), "bridge").status == "recorded"
        self._catch_up()

    def _catch_up(self):
        self.runs.take(self.log.scan(Selection(self._read)))
        self._read = self.log.size()


def told(*traces, **options):
    return Bench([span for trace in traces for span in trace.spans], **options).episode
