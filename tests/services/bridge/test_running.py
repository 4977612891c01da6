"""The receiver, the bridge and `deedlog review`, as real processes."""

import gzip
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from deedlog.errors import NotFound
from deedlog_models.episodes.assembly import Episodes
from tests.services.bridge.test_batches import ASKED, job
from tests.support.harness import ROOT, Running, clean_env, data_folder, eventually, python_for
from tests.support.traces import OPERATION, REFUND, Trace, outline, protobuf, refund, request, told

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
EXAMPLES = ROOT / "examples" / "frameworks"


def post(running, body, headers=JSON):
    content = body if isinstance(body, bytes) else json.dumps(request(body))
    url = f"{running.url}/v1/traces"
    return httpx.post(url, content=content, headers=headers, trust_env=False, timeout=90)


def export(running, body, headers=JSON):
    """As an exporter does, it tries again after a 503."""
    answers = (post(running, body, headers) for _ in range(20))
    answer = next(each for each in answers if each.status_code != 503)
    assert answer.status_code == 200, answer.text
    return answer


def episode_of(running, trace):
    running.client.settle()
    return Episodes(running.client.log).get(f"trace-{trace.id}")


def stored(running, trace_id):
    return list(running.client.pages(f"/v1/traces/{trace_id}", "spans", limit=4))


def test_spans_are_recorded_once_whatever_their_encoding(bridged):
    trace = refund()
    answer = export(
        bridged, gzip.compress(protobuf(trace.spans)), PROTOBUF | {"Content-Encoding": "gzip"}
    )
    assert (answer.content, answer.headers["content-type"]) == (b"", PROTOBUF["Content-Type"])
    spans = stored(bridged, trace.id)
    assert len(spans) == len(trace.spans)
    assert export(bridged, trace.spans).json() == {}
    assert stored(bridged, trace.id) == spans
    record = bridged.client.verified_record(spans[0]["index"], bridged.client.key())
    assert (record.header.source, bool(record.header.signature)) == ("http", True)
    assert b"support" not in record.leaf

    episode = episode_of(bridged, trace)
    assert outline(episode) == REFUND
    assert {step.party.role for step in episode.steps} == {None, "executor"}


def test_a_bad_span_is_a_partial_success_and_an_oversized_one_is_cut(bridged):
    trace = Trace()
    parts = [
        {"type": "text", "content": "What is this?"},
        {"type": "blob", "content": "x" * (5 << 20)},
    ]
    trace.model(0, 1, attrs={"gen_ai.input.messages": [{"role": "user", "parts": parts}]})
    trace.span("no id", 0, 1, spanId="0" * 16)
    answer = export(bridged, protobuf(trace.spans), PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(answer.content).partial_success
    assert (partial.rejected_spans, "all zeros" in partial.error_message) == (1, True)
    assert export(bridged, trace.spans).json()["partialSuccess"]["rejectedSpans"] == "1"
    [step] = (episode := episode_of(bridged, trace)).steps
    assert (episode.start.data["goal"], step.event.usage.input_tokens) == ("What is this?", 10)
    assert step.event.dropped == 1 and "[cut: 5,242,880 bytes" in str(step.data)


def test_a_bad_request_is_answered_with_a_status_in_its_own_type(bridged):
    assert export(bridged, b"", PROTOBUF).content == b""
    broken = post(bridged, b"\x0a\xff", PROTOBUF)
    assert broken.status_code == 400
    assert "protobuf" in ExportTracePartialSuccess.FromString(broken.content).error_message
    for body in (b"{", b"[]", b'{"resourceSpans": 3}'):
        answer = post(bridged, body)
        assert (answer.status_code, answer.json()["code"]) == (400, 3)
    assert post(bridged, b"{}", {"Content-Type": "text/plain"}).status_code == 415
    bomb = gzip.compress(b" " * (65 << 20), 1)
    assert post(bridged, bomb, JSON | {"Content-Encoding": "gzip"}).status_code == 413


def test_a_killed_bridge_finishes_the_run(bridged):
    trace = refund()
    export(bridged, trace.spans[3:])
    episode_of(bridged, trace)
    export(bridged, trace.spans[:3])
    os.kill(bridged.children()["bridge"], signal.SIGKILL)
    eventually(lambda: episode_of(bridged, trace).start.data)
    assert outline(episode_of(bridged, trace)) == REFUND


def test_a_review_gives_the_outcome(bridged):
    export(bridged, (trace := refund()).spans)
    episode = episode_of(bridged, trace)
    bridged.cli("review", episode.name, "--status", "error", "--event", episode.steps[0].id)
    assert episode_of(bridged, trace).outcome == "unknown"
    receipt = bridged.json(
        "review", episode.name, "--status", "ok", "--by", "qa", "--reason", "Paid"
    )
    verdict = episode_of(bridged, trace).verdict
    assert (verdict.index, verdict.event.agent) == (receipt["index"], "qa")
    assert (verdict.event.status, verdict.data) == ("ok", {"reason": "Paid"})
    for name, parents in (("no such episode", []), (episode.name, ["no such event"])):
        with pytest.raises(NotFound):
            bridged.client.post(
                f"/v1/episodes/{name}/reviews", {"status": "ok", "parents": parents}
            )


def test_erasing_an_episode_erases_its_spans_and_forgets_its_conversation(bridged):
    export(bridged, (trace := refund("erased")).spans)
    name = episode_of(bridged, trace).name
    bridged.cli("erase", "--episode", name, "--reason", "asked", "--yes")
    assert is_erased(bridged, trace)
    export(bridged, [trace.span("late", 1, 2, trace.spans[0], {"v": "private"})])
    export(bridged, (again := refund("erased", at=500)).spans)
    assert outline(episode_of(bridged, trace)) == outline(episode_of(bridged, again)) == REFUND
    assert is_erased(bridged, trace)


def creation(agent, at, **options):
    trace = Trace(**options)
    said = {OPERATION: "create_agent", "gen_ai.agent.name": agent}
    trace.span(f"create_agent {agent}", at, at, attrs=said | {"gen_ai.system_instructions": "Ann"})
    return trace


def is_erased(running, trace):
    return not any("data" in span for span in stored(running, trace.id))


def test_erasing_an_episode_erases_the_traces_that_created_its_agents(bridged):
    app = {"resource": {"service.name": "per-customer"}}
    earlier, own, later = (creation("billing", at, **app) for at in (-20, -10, 200))
    elsewhere, run = creation("billing", -5), refund(**app)
    traces = (earlier, own, later, elsewhere, run)
    export(bridged, [span for trace in traces for span in trace.spans])
    episode = episode_of(bridged, run)
    assert episode.start.event.time == told(run).start.event.time
    bridged.client.post("/v1/erasures", {"episode": episode.name, "reason": "asked"})
    assert [is_erased(bridged, trace) for trace in traces] == [False, True, False, False, True]


def test_erasing_a_subject_erases_a_trace_that_names_it_and_has_no_episode(bridged):
    trace = Trace()
    trace.span("SELECT", 0, 1, attrs={"deedlog.subjects": "customer-9, customer-8"})
    export(bridged, trace.spans)
    bridged.client.post("/v1/erasures", {"subject": "customer-8", "reason": "asked"})
    assert is_erased(bridged, trace)


def test_import_names_the_episodes_in_input_order_and_analyze_agrees(bridged, tmp_path):
    one, other = refund(), refund()
    (tmp_path / "a.pb").write_bytes(protobuf(one.spans))
    (tmp_path / "b.json").write_text('{"episode": "between", "id": "s", "type": "episode.started"}')
    lines = (json.dumps(request([span])) for span in other.spans)
    (tmp_path / "c.jsonl").write_text("\n".join(lines))
    roster = tmp_path / ".roster.json"
    roster.write_text('{"triage": {"role": "router", "team": "desk"}}')
    names = [f"trace-{one.id}", "between", f"trace-{other.id}"]
    count = 2 * len(one.spans) + 1
    assert bridged.json("import", tmp_path, "--roster", roster) == {
        "episodes": names,
        "recorded": count,
        "duplicate": 0,
        "rejected": 0,
    }
    assert bridged.json("import", tmp_path, "--roster", roster)["duplicate"] == count
    assert episode_of(bridged, one).steps[0].party == ("triage", "router", "desk")
    assert [each["episode"] for each in bridged.json("analyze", tmp_path)] == names


def test_awkward_values_are_stored_exactly_and_can_be_shown(bridged):
    path = data_folder("otlp") / "edge-values.otlp.pb"
    start = bridged.client.log.size()
    [name] = bridged.json("import", path)["episodes"]
    spans = (bridged.client.record(start + n).data for n in range(10))
    values = {span["name"]: span.get("attributes", {}).get("v") for span in spans}
    assert (values["nul"], values["int53"]) == ("a\x00b", 2**53 + 1)
    assert (values["nan"], values["bytes_"]) == ({"doubleValue": "NaN"}, {"bytesValue": "/wA="})
    assert values["nested"] == {"a": [1, {"b": None}]}
    assert "GenericFakeChatModel" in bridged.cli("show", name).stdout


@pytest.mark.parametrize(
    ("script", "handoff", "tokens"),
    [("langgraph_team.py", "transfer", 500), ("pydantic_ai_team.py", "delegate", 600)],
)
def test_the_example_teams_through_the_stock_exporter(bridged, script, handoff, tokens):
    python = python_for("EXAMPLES")
    bridged.client.settle()
    start = bridged.client.log.size()
    env = clean_env(
        OTEL_EXPORTER_OTLP_ENDPOINT=bridged.url,
        OTEL_EXPORTER_OTLP_TIMEOUT=90,
        LANGSMITH_TRACING="false",
        NO_PROXY="127.0.0.1",
    )
    subprocess.run([python, EXAMPLES / script], env=env, check=True, timeout=300)
    bridged.client.settle()
    episodes = Episodes(bridged.client.log)
    [episode] = map(episodes.get, episodes.names(start))
    assert [each for each in outline(episode) if each[0] != "model"] == [
        ("tool", "triage", "find_order"),
        ("delegation", "triage", handoff),
        ("tool", "billing", "refund"),
        ("tool", "billing", "refund"),
    ]
    assert (len(episode.failures), len(episode.recoveries)) == (1, 1)
    assert (episode.usage["input_tokens"], episode.steps[0].party.team) == (tokens, "support")


def test_the_position_waits_for_the_run_and_no_receipt_means_503(tmp_path):
    env = {"DEEDLOG_RUN_ENDED_AFTER": 900, "DEEDLOG_RUN_QUIET_AFTER": 900}
    env |= {"DEEDLOG_RUN_HELD_AT_MOST": 900, "DEEDLOG_RECEIPT_TIMEOUT": 2}
    with Running(tmp_path / "data", only="ledger,gateway,bridge,summaries", env=env) as running:
        export(running, (trace := refund()).spans)
        first = stored(running, trace.id)[0]["index"]
        eventually(lambda: running.client.status()["followers"]["bridge"] == first)
        assert list(running.client.episodes()) == []
        asked = running.client.post("/v1/traces/episodes", {"traces": [trace.id]})
        assert asked["episodes"] == {trace.id: episode_of(running, trace).name}

        ledger = running.children()["ledger"]
        os.kill(ledger, signal.SIGSTOP)
        try:
            answer = post(running, refund().spans)
        finally:
            os.kill(ledger, signal.SIGCONT)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")


def test_a_full_or_dead_bus_means_503(tmp_path):
    env = {"DEEDLOG_STREAM_BYTES": 100, "DEEDLOG_RECEIPT_TIMEOUT": 1}
    with Running(tmp_path / "data", env=env) as running:
        full = post(running, refund().spans)
        bus = running.children()["nats-server"]
        os.kill(running.process.pid, signal.SIGSTOP)  # or it would start the bus again
        try:
            os.kill(bus, signal.SIGKILL)
            dead = post(running, refund().spans)
        finally:
            os.kill(running.process.pid, signal.SIGCONT)
    for answer in (full, dead):
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")


def test_a_locked_side_table_is_waited_for_and_costs_no_span(bridged):
    trace, tables = refund(), bridged.dir / "projections" / "bridge" / "runs.db"
    before = bridged.client.settle()["failures"]
    with closing(sqlite3.connect(tables, timeout=60)) as other:
        other.execute("BEGIN EXCLUSIVE")
        export(bridged, trace.spans)
        eventually(lambda: "database is locked" in bridged.output.read_text())
    assert outline(episode_of(bridged, trace)) == REFUND
    assert bridged.client.status()["failures"] == before


def test_runs_that_a_link_joins_are_found_by_either_trace(bridged):
    first, second = refund(), Trace({"service.name": "mailer"})
    link = {"traceId": first.id, "spanId": "0" * 15 + "1"}
    second.tool("mail", 210, 220, second.agent("mailer", 200, 230, links=[link]))
    export(bridged, [*first.spans, *second.spans])
    name = episode_of(bridged, first).name
    for asked in (f"trace-{second.id}", second.id):
        assert bridged.client.episode(asked)["episode"] == name


def test_scores_that_decide_no_outcome_show_in_the_status(bridged):
    before = (bridged.client.settle()["undecided"] or {"scores": 0})["scores"]
    trace = refund()
    for name, value in (("stars", 1), ("correct", 0)):
        score = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value}
        trace.span("gen_ai.evaluation.result", 300, 301, attrs=score)
    export(bridged, trace.spans)
    episode_of(bridged, trace)
    undecided = bridged.client.settle()["undecided"]
    assert (undecided["scores"], undecided["trace"]) == (before + 1, trace.id)
    assert "No outcome follows from" in bridged.cli("status").stdout
    assert "No outcome follows from" in httpx.get(bridged.url, trust_env=False).text


def test_a_trace_that_makes_no_episode_shows_in_the_status_until_it_makes_one(bridged):
    def unplaced():
        bridged.client.settle()
        return [idle for idle in bridged.client.status()["unplaced"] if idle["trace"] == trace.id]

    trace = Trace()
    root = trace.span("ask", 0, 9, attrs={"acme.tool_name": "refund"})
    export(bridged, trace.spans)
    [idle] = eventually(unplaced)
    assert idle["looks_like_work"] and "`mapping`" in idle["reason"]
    assert "made no episode. Spans look like" in bridged.cli("status").stdout
    assert "made no episode" in httpx.get(bridged.url, trust_env=False).text
    export(bridged, [trace.tool("refund", 1, 2, root)])
    eventually(lambda: not unplaced())


def test_erasing_one_request_of_a_job_leaves_the_others(bridged):
    trace = job()
    export(bridged, trace.spans)
    placed = bridged.client.post("/v1/traces/episodes", {"traces": [trace.id]})
    second, third = placed["requests"][trace.id]
    bridged.cli("erase", "--episode", second, "--reason", "asked", "--yes")
    export(bridged, [trace.span("flush", 990, 999, trace.spans[0])])
    bridged.client.settle()
    episodes = Episodes(bridged.client.log)
    runs = [episodes.get(name) for name in (placed["episodes"][trace.id], second, third)]
    assert [run.start.data.get("goal") for run in runs] == [ASKED[0], None, ASKED[2]]
    assert [len(run.steps) for run in runs] == [2, 2, 2]
    assert "8820" not in json.dumps(stored(bridged, trace.id))
