"""OTLP over gRPC, logs and metrics, with stock exporters against a locked ledger."""

import json
import socket
import subprocess

import grpc
import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from deedlog import Client, Misconfigured
from deedlog_services.gateway import settings as gateway_settings
from deedlog_services.gateway.otlp.replies import status_in
from deedlog_services.runtime.sockets import free_port
from tests.services.bridge.conftest import QUICK
from tests.support.harness import ROOT, Running, clean_env, python_for
from tests.support.model_server import model_server
from tests.support.tokens import token_for
from tests.support.traces import attributes, protobuf, refund

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("otlp") / "data", f"127.0.0.1:{free_port()}"
    tokens = {role: token_for(folder, role, role) for role in ("admin", "publisher", "viewer")}
    with Running(
        folder, "ledger,gateway,bridge,summaries", QUICK | {"DEEDLOG_GRPC": address}
    ) as running:
        running.client, running.tokens = Client(running.url, tokens["admin"]), tokens
        running.grpc = address
        yield running


def post(ledger, path, role="publisher", **options):
    headers = options.pop("headers", {}) | {
        "Authorization": f"Bearer {ledger.tokens.get(role, role)}"
    }
    return httpx.post(ledger.url + path, headers=headers, trust_env=False, timeout=90, **options)


def latest(ledger):
    ledger.client.settle()
    return ledger.client.episode(next(ledger.client.episodes(reverse=True))["episode"])


def standing(found, type):
    superseded = {each.get("supersedes") for each in found["events"]}
    return [it for it in found["events"] if it["type"] == type and it["id"] not in superseded]


def scripted(text):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "look_up_order", "arguments": "{}"},
    }
    said = {"tool_calls": [call]} if text.startswith("Where") else {"content": "On its way."}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | said}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return 200, json.dumps({"id": "r", "model": "m", "choices": [choice], "usage": usage}).encode()


@pytest.mark.parametrize("content", [False, True])
def test_openais_instrumentation_and_the_stock_grpc_exporters(ledger, content):
    with model_server(scripted) as model:
        env = clean_env(
            OPENAI_BASE_URL=model.url,
            OPENAI_API_KEY="none",
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{ledger.grpc}",
            OTEL_EXPORTER_OTLP_HEADERS=f"authorization=Bearer%20{ledger.tokens['publisher']}",
            OTEL_EXPORTER_OTLP_TIMEOUT=90,
            no_proxy="127.0.0.1",
            **({CAPTURE: "true"} if content else {}),
        )
        script = ROOT / "examples" / "frameworks" / "openai_loop.py"
        subprocess.run([python_for("EXAMPLES"), script], env=env, check=True)
    found = latest(ledger)
    assert (found["steps"], found["usage"]["input_tokens"], found["unread"]) == (3, 200, [])
    assert found["agents"] == found["inferred_agents"] == ["help-desk"]
    [call], [start], [end] = (
        standing(found, it) for it in ("tool", "episode.started", "episode.ended")
    )
    said = [
        it.get("data", {}).get(key)
        for it, key in ((start, "goal"), (call, "output"), (end, "output"))
    ]
    assert call["name"] == "look_up_order"
    assert said == (
        ["Where is order 17?", "It has shipped.", "On its way."] if content else [None] * 3
    )
    if content:  # an erasure reaches the log records too
        ledger.client.erase(episode=found["episode"], reason="asked")
        assert not list(ledger.client.find("It has shipped"))


@pytest.mark.parametrize(
    ("role", "code"), [("nobody", "UNAUTHENTICATED"), ("viewer", "PERMISSION_DENIED")]
)
def test_a_refusal_is_a_status_in_the_requests_encoding(ledger, role, code):
    body, number = protobuf(refund().spans), grpc.StatusCode[code].value[0]
    with grpc.insecure_channel(ledger.grpc) as channel, pytest.raises(grpc.RpcError) as raised:
        token = [("authorization", f"Bearer {ledger.tokens.get(role, role)}")]
        TraceServiceStub(channel).Export(ExportTraceServiceRequest.FromString(body), metadata=token)
    assert raised.value.code().name == code
    for path in ("/v1/traces", "/v1/logs", "/v1/metrics"):
        binary = post(
            ledger, path, role, content=body, headers={"Content-Type": "application/x-protobuf"}
        )
        said = (number, raised.value.details())
        assert (
            status_in(binary.content)
            == tuple(post(ledger, path, role, json={}).json().values())
            == said
        )


def test_logs_of_a_coding_agent_make_an_episode_and_no_others_are_kept(ledger):
    def record(at, name, **said):
        given = attributes({"session.id": "s"} | said)
        return {
            "timeUnixNano": str(10**18 + at * 10**9),
            "body": {"stringValue": name},
            "attributes": given,
        }

    records = [
        record(1, "claude_code.user_prompt", prompt="Fix the build"),
        record(2, "claude_code.api_request", model="m", input_tokens="5", cache_read_tokens="95"),
        record(3, "claude_code.tool_result", tool_name="Bash", success="false", error="exit 2"),
        record(4, "GET /health 200"),
    ]
    answer = post(
        ledger, "/v1/logs", json={"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    )
    assert answer.json()["partialSuccess"]["rejectedLogRecords"] == "1"
    found = latest(ledger)
    assert (found["steps"], found["failures"], found["usage"]) == (3, 1, {"input_tokens": 100})
    assert not list(ledger.client.find("/health"))


def test_metrics_are_said_not_to_be_kept(ledger):
    metric = {"name": "tokens", "sum": {"dataPoints": [{"asInt": "1"}] * 2}}
    answer = post(
        ledger, "/v1/metrics", json={"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}
    )
    said = answer.json()["partialSuccess"]
    assert (said["rejectedDataPoints"], "keeps no metrics" in said["errorMessage"]) == ("2", True)


def test_a_taken_default_port_is_a_warning_and_a_taken_chosen_one_an_error(monkeypatch):
    make, warnings = gateway_settings.GatewaySettings, []
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        monkeypatch.setattr(gateway_settings, "DEFAULT_GRPC", address)
        assert make().free_grpc(warnings.append) is None and "is taken" in warnings[0]
        with pytest.raises(Misconfigured, match="--grpc"):
            make(grpc=address).free_grpc(warnings.append)
    assert make().free_grpc(warnings.append) == address
    assert make(http="127.0.0.1:9").free_grpc(warnings.append) is None
    assert make(grpc="0.0.0.0:4317").exposed and not make().exposed
