"""One small trace as each tracing tool exports it: `clerk` calls a model, and its `book` fails."""

import base64
import json

import pytest

from deedlog_models.episodes.assembly import Episodes
from deedlog_services.importer import read_log
from tests.support.traces import Trace, outline, request

TRACE, START, ASKED = "ab" * 16, 1_780_000_000, "Book a courier"
# Each span's id, parent, name and second, and what it is.
SPANS = [
    ("a" * 16, None, "clerk", 0, "agent"),
    ("b" * 16, "a" * 16, "m", 1, "model"),
    ("c" * 16, "a" * 16, "book", 3, "tool"),
]
OPENINFERENCE = {
    "agent": {"openinference.span.kind": "AGENT", "input.value": ASKED},
    "model": {"openinference.span.kind": "LLM", "llm.token_count.prompt": 70},
    "tool": {"openinference.span.kind": "TOOL"},
}


def clock(second):
    return f"2026-05-28T20:26:{40 + second}.250000Z"


def length(kind):
    return 9 if kind == "agent" else 1


def jaeger(id, parent, name, at, kind):
    tags = OPENINFERENCE[kind] | {"error": kind == "tool"}
    references = [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": parent}] * bool(parent)
    span = {"traceID": TRACE, "spanID": id, "operationName": name, "references": references}
    span |= {"startTime": (START + at) * 10**6, "duration": length(kind) * 10**6}
    return span | {"tags": [{"key": key, "value": value} for key, value in tags.items()]}


def zipkin(id, parent, name, at, kind):
    tags = {key: str(it) for key, it in OPENINFERENCE[kind].items()} | (
        {"error": "no van"} if kind == "tool" else {}
    )
    span = {"traceId": TRACE, "id": id, "parentId": parent, "name": name, "tags": tags}
    return span | {"timestamp": (START + at) * 10**6, "duration": length(kind) * 10**6}


def phoenix(id, parent, name, at, kind):
    span = {"context.trace_id": TRACE, "context.span_id": id, "parent_id": parent, "name": name}
    span |= {"start_time": (START + at) * 1000, "end_time": (START + at + length(kind)) * 1000}
    columns = {f"attributes.{key}": value for key, value in OPENINFERENCE[kind].items()}
    return span | columns | {"status_code": "ERROR" if kind == "tool" else "OK"}


def console(id, parent, name, at, kind):
    span = {"context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{id}"}, "name": name}
    span |= {
        "parent_id": parent and f"0x{parent}",
        "start_time": clock(at),
        "end_time": clock(at + length(kind)),
    }
    return span | {
        "attributes": OPENINFERENCE[kind],
        "status": {"status_code": "ERROR" if kind == "tool" else "UNSET"},
    }


def mlflow(id, parent, name, at, kind):
    ids = {"trace_id": TRACE, "span_id": id, "parent_span_id": parent}
    span = {key: it and base64.b64encode(bytes.fromhex(it)).decode() for key, it in ids.items()}
    said = {"spanType": {"model": "LLM"}.get(kind, kind.upper()), "spanInputs": ASKED}
    said |= {"chat.tokenUsage": {"input_tokens": 70}} if kind == "model" else {}
    span |= {
        "name": name,
        "attributes": {f"mlflow.{key}": json.dumps(it) for key, it in said.items()},
    }
    span |= {
        "start_time_unix_nano": (START + at) * 10**9,
        "end_time_unix_nano": (START + at + length(kind)) * 10**9,
    }
    return span | {"status": {"code": f"STATUS_CODE_{'ERROR' if kind == 'tool' else 'OK'}"}}


def langfuse(id, parent, name, at, kind):
    span = {
        "id": f"o-{id}",
        "trace_id": "checkout",
        "parent_observation_id": parent and f"o-{parent}",
        "name": name,
    }
    span |= {"type": {"model": "GENERATION"}.get(kind, kind.upper()), "input": json.dumps(ASKED)}
    span |= {
        "start_time": clock(at),
        "end_time": clock(at + length(kind)),
        "level": "ERROR" if kind == "tool" else "DEFAULT",
    }
    return span | {
        "usage_details": {"input": 30, "input_cached_tokens": 40} if kind == "model" else {}
    }


def langsmith(id, parent, name, at, kind):
    run = {"id": id, "name": name, "run_type": {"agent": "chain", "model": "llm"}.get(kind, kind)}
    run |= {
        "start_time": clock(at)[:-1],
        "end_time": clock(at + length(kind))[:-1],
        "inputs": {"input": ASKED},
    }
    return run | {"prompt_tokens": 70, "error": "no van" if kind == "tool" else None}


def tempo():
    trace = Trace()
    clerk = trace.agent("clerk", 0, 9, attrs={"gen_ai.input.messages": ASKED})
    trace.model(1, 2, clerk, tokens=70)
    trace.tool("book", 3, 4, clerk, error="no van")
    return {"trace": request(trace.spans)}


def spans(make):
    return [make(*each) for each in SPANS]


EXPORTS = {
    "jaeger": {"data": [{"traceID": TRACE, "spans": spans(jaeger)}]},
    "zipkin": [spans(zipkin)],
    "phoenix": spans(phoenix),
    "console": spans(console),
    "mlflow": {"info": {}, "data": {"spans": spans(mlflow)}},
    "langfuse": {"data": spans(langfuse)},
    "langsmith": spans(langsmith)[0] | {"child_runs": spans(langsmith)[1:]},
    "tempo": tempo(),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_tells_the_same_run(tmp_path, name, indent):
    (path := tmp_path / "export.json").write_text(json.dumps(EXPORTS[name], indent=indent))
    episodes = Episodes(read_log(path))
    [episode] = map(episodes.get, episodes.names())
    assert outline(episode) == [("model", "clerk", "m"), ("tool", "clerk", "book")]
    assert [step.failed for step in episode.steps] == [False, True]
    assert (episode.start.data["goal"], episode.usage) == (ASKED, {"input_tokens": 70})
    assert episode.start.event.time.startswith("2026-05-28T20:26:40")
