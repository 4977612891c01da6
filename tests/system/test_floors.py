"""The whole system, with the oldest version of each dependency that pyproject.toml allows."""

import os

import httpx
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from deedlog_services.launcher.private_nats import find_server
from deedlog_services.runtime.sockets import free_port
from tests.prov_models.packets.runs import sound
from tests.support.harness import Running, eventually
from tests.support.receiver import receiver
from tests.support.traces import attributes, protobuf, refund


@pytest.mark.skipif("DEEDLOG_FLOORS_PYTHON" not in os.environ, reason="`make test-floors` runs it")
def test_an_episode_is_recorded_and_every_service_answers(database, tmp_path):

    python, binary = os.environ["DEEDLOG_FLOORS_PYTHON"], {"Content-Type": "application/x-protobuf"}
    logged = {"eventName": "codex.user_prompt", "timeUnixNano": str(10**18)}
    logged["attributes"] = attributes({"conversation.id": "c", "prompt": "Tidy the module"})
    logs = ParseDict(
        {"resourceLogs": [{"scopeLogs": [{"logRecords": [logged]}]}]}, ExportLogsServiceRequest()
    )
    with receiver() as hook:
        env = {"DEEDLOG_NOTIFY": hook.url, "DEEDLOG_NOTIFY_AFTER": 0.1}
        env |= {"DEEDLOG_STORE": database.url, "DEEDLOG_REDACT": "email,iban,phone"}
        env["DEEDLOG_GRPC"] = f"127.0.0.1:{free_port()}"
        env["DEEDLOG_NATS_SERVER"] = find_server()
        with Running(tmp_path / "data", None, env, python=python) as ledger:
            client, trace = ledger.client, refund()
            ledger.publish(sound("good") + sound("bad", status="error", pay={"status": "error"}))
            client.request("POST", "/v1/traces", content=protobuf(trace.spans), headers=binary)
            client.request("POST", "/v1/logs", content=logs.SerializeToString(), headers=binary)
            assert client.settle()["failures"] == {}
            assert len(list(client.episodes())) == 4
            assert client.evaluation("good")["certified"]
            assert client.attribution("bad")["fault"]["event"] == "pay"
            assert client.explain(context="Refund order 17")["precedents"]
            assert client.sparql("ASK { ?step a dl:ToolCall }")["boolean"]
            for path in ("/", "/episodes/bad", "/openapi.json", "/asyncapi.json", "/metrics"):
                assert httpx.get(ledger.url + path, trust_env=False, timeout=90).is_success
            for format in ("turtle", "provjson", "provxml"):
                client.request("GET", "/v1/episodes/good/prov", params={"format": format})
            eventually(lambda: hook.unsigned)  # signed with the ledger's own secret
